"""A thousand simulated clusters: what they cost while idle, and how soon a lock has reached them all."""

import time
from collections.abc import Iterator

from .. import policy
from ..measure import expect, until
from ..report import MB, Figure, NotOffered, Result, Unit, at_most
from ..rig.deployment import Deployment, on_each_database
from ..rig.lab import Lab
from ..rig.simulator import Simulator

LEAVERS = policy.people("leaver", 3)
# The projector tidies a cluster once, eight seconds after it has connected.
WARM_UP_SECONDS = 9
# Long enough for every cluster to be probed once.
IDLE_SECONDS = 60


def revoke(deployment: Deployment, simulator: Simulator, person: str, clusters: int) -> float:
    """From asking for a lock until no cluster has a binding that names the person."""
    user = f"oidc:{person}"
    expect(simulator.clusters_binding(user) == clusters, f"{person} is not bound in every cluster")
    began = time.perf_counter()
    revision = deployment.first.lock(person)
    until("every cluster to revoke", lambda: simulator.clusters_binding(user) == 0)
    seconds = time.perf_counter() - began
    deployment.first.settle(revision)
    return seconds


def sharing(deployment: Deployment, clusters: int) -> Result:
    label = "clusters on the replica that has most"
    counts = deployment.projected_clusters()
    if counts is None:
        return NotOffered(label)
    return Figure(label, max(counts), Unit.COUNT, target=at_most(2 * clusters / 3))


def measure(lab: Lab, deployment: Deployment) -> Iterator[Result]:
    server = deployment.first
    clusters = lab.scaled(1_000)
    simulator = Simulator(lab)
    readers = policy.binding("readers", "keelward-builtin/reader", "probe", {"people": [*LEAVERS, policy.email("ana")]})
    simulator.register(server, dict.fromkeys(policy.names("cluster", clusters), ["probe"]))
    registered = time.monotonic()
    server.settle(server.apply([*policy.places(["probe"]), readers]))
    deployment.await_shared(clusters)
    time.sleep(max(registered + WARM_UP_SECONDS - time.monotonic(), 0))

    seconds = lab.scaled(IDLE_SECONDS, least=3)
    cpu_before = [replica.process.cpu_seconds() for replica in deployment.replicas]
    time.sleep(seconds)
    cpu_after = [replica.process.cpu_seconds() for replica in deployment.replicas]
    cores = max(after - before for before, after in zip(cpu_before, cpu_after, strict=True)) / seconds
    memory = max(replica.process.resident() for replica in deployment.replicas)
    yield Figure(f"{clusters:,} idle clusters: memory, largest replica", memory, Unit.BYTES, target=at_most(600 * MB))
    yield Figure(f"{clusters:,} idle clusters: CPU, busiest replica", cores, Unit.CORES, target=at_most(0.05))
    if len(deployment.replicas) > 1:
        yield sharing(deployment, clusters)

    slowest = max(revoke(deployment, simulator, person, clusters) for person in LEAVERS)
    simulator.expect_all_served()
    yield Figure(f"revoked everywhere, slowest of {len(LEAVERS)}", slowest, Unit.SECONDS, target=at_most(2))


def run(lab: Lab) -> Iterator[Result]:
    return on_each_database(lab, measure)
