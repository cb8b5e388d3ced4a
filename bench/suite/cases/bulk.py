"""`check` in bulk: 15 MiB of small objects from a token with no rights, and real batches while others read."""

import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from .. import policy
from ..measure import expect
from ..report import MB, Figure, Unit, at_most
from ..rig import bystanders
from ..rig.deployment import on_sqlite
from ..rig.https import BROKEN, NO_ANSWER
from ..rig.lab import Lab
from ..rig.probe import BYSTANDER, Probe
from ..rig.server import CLUSTER, NO_RATE_LIMITS, Server

CHECK = "query($questions: [JSON!]!) { check(questions: $questions) { allowed error } }"
SMALL_OBJECT = {"a": 1}
# As many as `keelward check --batch` sends in one request.
BATCH = 1_000
ASKERS = 8


def request_body(questions: list[policy.Object]) -> bytes:
    return json.dumps({"query": CHECK, "variables": {"questions": questions}}, separators=(",", ":")).encode()


def small_objects(lab: Lab, server: Server, probe: Probe) -> Iterator[Figure]:
    count = lab.scaled(15 << 20) // len('{"a":1},')
    body = request_body([SMALL_OBJECT] * count)
    stranger = server.api(server.token(policy.email("stranger")))
    stranger.graphql("{ me { principal } }")

    server.process.reset_peak()
    before = server.process.resident()
    with bystanders.reading(probe.reads(BYSTANDER)) as reads:
        began = time.perf_counter()
        status, answer = NO_ANSWER, b""
        # A server that refuses a body for its size may hang up before all of it is sent.
        with suppress(*BROKEN):
            status, answer = stranger.send("POST", "/graphql", body)
        seconds = time.perf_counter() - began
    server.await_ready()
    gained = server.process.peak() - before

    expect(status < 500, f"the request broke the server: {status} {answer[:500]!r}")
    is_refused = status != 200 or b'"errors":' in answer
    yield Figure(
        f"{len(body) / 2**20:.1f} MiB of small objects: until the answer", seconds, Unit.SECONDS, None, at_most(1)
    )
    yield Figure("memory gained at the peak", gained, Unit.BYTES, target=at_most(100 * MB))
    yield Figure("requests that were served and not refused, of 1", int(not is_refused), Unit.COUNT, target=at_most(0))
    yield from reads.figures()


def batches(lab: Lab, server: Server, probe: Probe, company: policy.Company) -> Iterator[Figure]:
    dice = random.Random(1)
    questions: list[policy.Object] = []
    for _ in range(BATCH):
        resource = {"type": "kubernetes", "cluster": CLUSTER, "namespace": dice.choice(company.namespaces)}
        # With its labels given, a namespace is not looked up in the cluster.
        resource_with_labels = {**resource, "namespaceLabels": {"bench": "true"}}
        questions.append(
            {"as": dice.choice(company.people), "action": "k8s/pods/read", "resource": resource_with_labels}
        )
    body = request_body(questions)

    def ask_until(deadline: float) -> int:
        admin = server.api(server.admin_token)
        answered = 0
        while time.perf_counter() < deadline:
            status, answer = admin.send("POST", "/graphql", body)
            # Counted and not parsed, so that this process has time for the bystander.
            expect(status == 200 and answer.count(b'"error":null') == BATCH, f"check gave {status}: {answer[:500]!r}")
            answered += BATCH
        return answered

    with bystanders.reading(probe.reads(BYSTANDER)) as reads, ThreadPoolExecutor(ASKERS) as pool:
        began = time.perf_counter()
        answered = sum(pool.map(ask_until, [began + lab.scaled(8, least=2)] * ASKERS))
        seconds = time.perf_counter() - began
    yield Figure(f"{ASKERS} clients asking in batches of {BATCH:,}: decisions", answered / seconds, Unit.PER_SECOND)
    yield from reads.figures("during the batches, bystanders'")


def run(lab: Lab) -> Iterator[Figure]:
    deployment = on_sqlite(lab, NO_RATE_LIMITS)
    server = deployment.first
    probe = Probe(lab, deployment)
    # Before the policy is applied, which would leave free memory for the request to reuse.
    yield from small_objects(lab, server, probe)
    company = policy.Company(lab.scaled(10_000))
    server.settle(server.apply(company.objects))
    yield from batches(lab, server, probe, company)
