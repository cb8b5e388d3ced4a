"""250 people sign in for the first time at once, among 10,000 bindings, while others read and are locked."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle
from math import ceil

from .. import policy
from ..measure import expect
from ..report import Figure, Result, Unit, at_most
from ..rig import bystanders
from ..rig.deployment import Deployment, on_each_database
from ..rig.https import BROKEN, Client
from ..rig.lab import Lab
from ..rig.locks import Locks
from ..rig.probe import BYSTANDER, Probe
from ..rig.provider import MOST_SIGN_INS, Callback, Provider, cookies_set
from ..rig.server import Server

LEAVERS = policy.people("leaver", 20)
PAUSE_BETWEEN_LOCKS = 0.02
TEAM = "team-0"


def browser(server: Server, cookie: str) -> Client:
    return Client(replace(server.anonymous, headers=[("Cookie", cookie)]), timeout=60)


def await_sessions(browsers: list[Client]) -> tuple[list[str], float]:
    """The cookies of the sign-ins that succeeded, and when the last answer came."""
    sessions = []
    for client in browsers:
        try:
            answer = client.finish()
        except BROKEN:
            continue
        if answer.status == 303:
            sessions.append("; ".join(cookies_set(answer).values()))
    return sessions, time.perf_counter()


def send_at_once(deployment: Deployment, callbacks: list[Callback]) -> tuple[list[Client], float]:
    """Spreads them over the replicas. Also gives when the first was sent."""
    replicas = deployment.replicas
    browsers = [browser(replicas[index % len(replicas)], each.cookie) for index, each in enumerate(callbacks)]
    for client in browsers:
        client.connect()
    began = time.perf_counter()
    for client, callback in zip(browsers, callbacks, strict=True):
        client.begin("GET", callback.path)
    return browsers, began


def measure(lab: Lab, deployment: Deployment) -> Iterator[Result]:
    server = deployment.first
    probe = Probe(lab, deployment, LEAVERS)
    logins = policy.names("newcomer", lab.scaled(250))
    providers = [Provider(lab, server, name) for name in policy.names("provider", ceil(len(logins) / MOST_SIGN_INS))]
    bindings = lab.scaled(10_000)
    identity_providers = [provider.identity_provider(TEAM) for provider in providers]
    server.settle(server.apply([*policy.Company(bindings).objects, *identity_providers]))
    callbacks = [provider.sign_in_until_callback(login) for login, provider in zip(logins, cycle(providers))]
    locks = Locks(server, probe, LEAVERS)

    with bystanders.reading(probe.reads(BYSTANDER)) as reads, ThreadPoolExecutor(1) as pool:
        browsers, began = send_at_once(deployment, callbacks)
        answers = pool.submit(await_sessions, browsers)
        locks.lock_next()
        time.sleep(PAUSE_BETWEEN_LOCKS)
        while locks.remain() and not answers.done():
            locks.lock_next()
            time.sleep(PAUSE_BETWEEN_LOCKS)
        sessions, ended = answers.result()

    server.await_ready()
    for cookie in sessions:
        status, description = browser(server, cookie).send("GET", "/auth/session")
        expect(status == 200 and json.loads(description), f"a new session gave {status}: {description!r}")
    members = [person for person in server.admin.graphql("{ people { mappedTeams } }") if TEAM in person["mappedTeams"]]
    expect(len(members) >= len(sessions), f"{len(sessions)} signed in, and only {len(members)} joined their team")

    label = f"sign-ins that failed, of {len(callbacks)} among {bindings:,} bindings"
    yield Figure(label, len(callbacks) - len(sessions), Unit.COUNT, target=at_most(0))
    yield Figure("until the last was answered", ended - began, Unit.SECONDS)
    yield from reads.figures()
    yield from locks.figures()


def run(lab: Lab) -> Iterator[Result]:
    return on_each_database(lab, measure)
