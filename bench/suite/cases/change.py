"""How long one changed binding takes to be in force at the gateway, among 10,000."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from time import perf_counter

from .. import policy
from ..measure import expect, until
from ..report import Figure, Unit, at_most
from ..rig.cluster import Cluster
from ..rig.https import Client
from ..rig.lab import Lab
from ..rig.server import NO_RATE_LIMITS, Server

ANA, BEN = policy.email("ana"), policy.email("ben")


def readers(*people: str) -> policy.Object:
    return policy.binding("readers", "keelward-builtin/reader", "probe", {"people": list(people)})


def run(lab: Lab) -> Iterator[Figure]:
    bindings = lab.scaled(10_000)
    company = policy.Company(bindings)
    cluster = Cluster(lab)
    cluster.create_namespaces(["probe", *company.local_namespaces])
    path = cluster.create_config_map("probe")
    server = Server(lab, cluster, variables=NO_RATE_LIMITS)
    server.apply(company.objects)
    server.settle(server.apply([*policy.places(["probe"]), readers(BEN)]))
    ana = Client(server.gateway(server.token(ANA)))

    replies = []

    def apply(allow: bool, began: float) -> int:
        revision = server.apply([readers(ANA, BEN) if allow else readers(BEN)])
        replies.append(perf_counter() - began)
        return revision

    def change(allow: bool) -> float:
        expect(ana.allowed(path) != allow, "the change would change nothing")
        with ThreadPoolExecutor() as threads:
            began = perf_counter()
            revision = threads.submit(apply, allow, began)
            until("the gateway to follow the change", lambda: ana.allowed(path) == allow, every=0.001)
            seconds = perf_counter() - began
        server.settle(revision.result())
        return seconds

    grants, revocations = zip(*((change(True), change(False)) for _ in range(lab.scaled(15, least=3))), strict=True)
    yield Figure(f"a grant, among {bindings:,} bindings", median(grants), Unit.SECONDS, target=at_most(0.1))
    yield Figure("a revocation", median(revocations), Unit.SECONDS, target=at_most(0.1))
    yield Figure(f"the slowest of {2 * len(grants)}", max(grants + revocations), Unit.SECONDS, target=at_most(0.1))
    yield Figure("the reply to apply, with its warnings", median(replies), Unit.SECONDS)
