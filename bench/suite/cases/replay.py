"""`keelward diff --replay` over a million recorded requests, and over a tenth of them to see its memory grow."""

import random
from collections.abc import Iterator

from .. import policy
from ..measure import expect, timed, until
from ..report import Figure, Peer, Unit, at_least, at_most
from ..rig import terminal
from ..rig.cluster import Cluster
from ..rig.https import Client
from ..rig.lab import Lab
from ..rig.server import NO_RATE_LIMITS, Server

ROBOT = policy.email("robot")
# Its requests are the log's first and last, so a replay that skips either end miscounts them.
ROBOT_REQUESTS = (20, 21)
STRANGERS = 100
DISTINCT_REQUESTS = 50_000


def robots_binding(holder: str) -> policy.Object:
    return policy.binding("robot", "keelward-builtin/reader", "probe", {"people": [holder]})


def refusals(server: Server, namespaces: list[str], count: int) -> list[str]:
    """Varied, so that a replay cannot get by on remembering a few answers."""
    dice = random.Random(1)
    routes = [server.gateway(server.token(person)) for person in policy.people("stranger", STRANGERS)]
    paths = (
        f"/api/v1/namespaces/{dice.choice(namespaces)}/{dice.choice(['pods', 'services', 'configmaps'])}/web-{index}"
        for index in range(count)
    )
    return [dice.choice(routes).raw_get(path) for path in paths]


def run(lab: Lab) -> Iterator[Figure]:
    records = lab.scaled(1_000_000)
    company = policy.Company(lab.scaled(1_000))
    cluster = Cluster(lab)
    cluster.create_namespaces(["probe", *company.local_namespaces])
    path = cluster.create_config_map("probe")
    server = Server(lab, cluster, variables=NO_RATE_LIMITS)
    server.apply(company.objects)
    server.settle(server.apply([*policy.places(["probe"]), robots_binding(ROBOT)]))
    proposal = lab.write("proposal/robot.json", policy.text([robots_binding(policy.email("successor"))])).parent
    robot = server.gateway(server.token(ROBOT))
    requests = refusals(server, company.local_namespaces, lab.scaled(DISTINCT_REQUESTS))

    def work(count: int) -> None:
        client = Client(robot)
        expect(all(client.allowed(path) for _ in range(count)), "the robot was refused")

    def replay(lost: int) -> tuple[terminal.Session, int]:
        """Also gives the peak memory of the command and of a fresh server, together."""
        server.restart()
        until("the server", lambda: server.admin.send("GET", "/readyz")[0] == 200)
        command = ["diff", "-f", str(proposal), "--replay", "7d"]
        session = terminal.run(lab, lab.keelward, *command, environment=server.environment, statuses=(0, 1))
        finding = f"{ROBOT} would have been refused {lost} times"
        expect(finding in session.output, f"{finding!r} is not in: {session.output}")
        return session, session.peak_memory + server.process.peak()

    first, last = ROBOT_REQUESTS
    work(first)
    server.fill_audit(records // 10, requests)
    _, few_memory = replay(first)
    server.fill_audit(records, requests)
    work(last)
    session, memory = replay(first + last)

    verify = Peer("audit verify", timed(server.cli, "audit", "verify"))
    yield Figure(f"replay of {records:,} records", session.seconds, Unit.SECONDS, target=at_most(10))
    yield Figure(f"replay of {records:,} records", session.seconds, Unit.SECONDS, verify)
    fewer = Peer(f"{records // 10:,} records", few_memory)
    yield Figure("peak memory, command and server", memory, Unit.BYTES, fewer, at_most(1.5))
    yield Figure("redraws of the progress bar", session.redraws, Unit.COUNT, target=at_least(1))
