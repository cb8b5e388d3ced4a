"""A list across all namespaces for someone who may see 20 of 1,000, beside those 20 lists made directly and at once."""

import json
from collections.abc import Iterator
from statistics import median
from time import perf_counter

from .. import policy
from ..measure import expect, interleave
from ..report import Figure, Peer, Unit, at_most
from ..rig.cluster import Cluster
from ..rig.https import Client
from ..rig.lab import Lab
from ..rig.peers import Direct
from ..rig.server import Server

ANA = policy.email("ana")
VISIBLE = 20
OBJECTS_EACH = 25
ROUNDS = 41


def run(lab: Lab) -> Iterator[Figure]:
    own = policy.names("own", VISIBLE)
    namespaces = [*own, *policy.names("other", max(lab.scaled(1_000) - VISIBLE, 1))]
    cluster = Cluster(lab)
    cluster.create_namespaces(namespaces)
    cluster.create(
        (f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": name}, "data": {"text": "x" * 2000}})
        for namespace in namespaces
        for name in policy.names("map", OBJECTS_EACH if namespace in own else 2)
    )
    server = Server(lab)
    server.add_cluster(cluster)
    binding = policy.binding("own", "keelward-builtin/reader", "own", {"people": [ANA]})
    server.settle(server.apply([*policy.places([]), policy.resource_group("own", "own-*"), binding]))

    through_gateway = Client(server.gateway(server.token(ANA)))
    route = Direct(lab, cluster, ANA, "own").route
    connections = [Client(route) for _ in own]

    def count(bodies: list[bytes]) -> None:
        found = sum(len(json.loads(body)["items"]) for body in bodies)
        expect(found == VISIBLE * OBJECTS_EACH, f"the lists held {found} objects")

    def across() -> float:
        began = perf_counter()
        _, body = through_gateway.send("GET", "/api/v1/configmaps")
        seconds = perf_counter() - began
        count([body])
        return seconds

    def direct() -> float:
        began = perf_counter()
        for connection, namespace in zip(connections, own, strict=True):
            connection.begin("GET", f"/api/v1/namespaces/{namespace}/configmaps")
        bodies = [connection.finish().body for connection in connections]
        seconds = perf_counter() - began
        count(bodies)
        return seconds

    # For five seconds after a change, the gateway asks the cluster before each request.
    warm_until = perf_counter() + 6
    while perf_counter() < warm_until:
        interleave(1, {"across": across, "direct": direct})
    rounds = interleave(ROUNDS, {"across": across, "direct": direct})
    peer = Peer(f"{VISIBLE} direct lists at once", median(rounds["direct"]))
    label = f"-A over {VISIBLE} of {len(namespaces):,} namespaces"
    yield Figure(label, median(rounds["across"]), Unit.SECONDS, peer, at_most(1.5))
