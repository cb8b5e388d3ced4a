"""Real agents of simulated clusters, behind nginx: how soon a fault is over, and a thousand that reconnect at once."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .. import policy
from ..measure import expect, until
from ..report import Figure, Result, Unit, at_most, prefixed
from ..rig import bystanders
from ..rig.balancer import Balancer
from ..rig.deployment import Deployment, on_each_database, on_postgres
from ..rig.https import Client, Route
from ..rig.lab import Lab
from ..rig.server import CLUSTER
from ..rig.simulator import Simulator

ANA = policy.email("ana")
READERS = [*policy.places(["probe"]), policy.binding("readers", "keelward-builtin/reader", "probe", {"people": [ANA]})]
READ = "/api/v1/namespaces/probe/configmaps"
# Longer than the target, so that a miss is measured too.
FAULT_SECONDS = 8
READ_TIMEOUT = 0.2
BATCH = 100


def outage(route: Route) -> float:
    """From now until the first read after which none fails. A read that hangs has failed."""
    client = Client(route, READ_TIMEOUT)
    began = last_failure = time.perf_counter()
    while time.perf_counter() < last_failure + FAULT_SECONDS:
        if client.status(READ) != 200:
            last_failure = time.perf_counter()
            expect(last_failure < began + 60, "requests never worked again")
        time.sleep(0.01)
    return last_failure - began


def connected(deployment: Deployment) -> float:
    return sum(replica.metric("keelward_connected_agents") or 0 for replica in deployment.replicas)


def faults(lab: Lab) -> Iterator[Figure]:
    deployment, simulator = on_postgres(lab), Simulator(lab)
    server = deployment.first
    balancer = Balancer(lab, deployment.replicas, simulator.certificate, simulator.key)
    simulator.register_for_agents(server, {CLUSTER: ["probe"]}, balancer.url, simulator.certificate)
    first, second = (simulator.start_agent(CLUSTER, number) for number in range(2))
    server.settle(server.apply(READERS))
    token = server.token(ANA)

    def figure(fault: str, seconds: float) -> Figure:
        return Figure(f"requests work again after {fault}", seconds, Unit.SECONDS, target=at_most(5))

    def holder_and_other() -> tuple[int, int]:
        until("one agent", lambda: connected(deployment) == 1)
        return (0, 1) if server.metric("keelward_connected_agents") else (1, 0)

    def either_replica() -> float:
        with ThreadPoolExecutor() as pool:
            return max(pool.map(outage, [replica.gateway(token) for replica in deployment.replicas]))

    until("both agents", lambda: connected(deployment) == 2)
    with first.frozen():
        yield figure("one of two agents freezes", either_replica())
    until("both agents", lambda: connected(deployment) == 2)
    second.kill()
    yield figure("one of two agents is killed", either_replica())

    holder, other = (deployment.replicas[index] for index in holder_and_other())
    with holder.process.frozen():
        yield figure("the only agent's replica freezes", outage(other.gateway(token)))
    holder.await_ready()
    holder, other = (deployment.replicas[index] for index in holder_and_other())
    holder.process.kill()
    yield figure("the only agent's replica is killed", outage(other.gateway(token)))


def storm(lab: Lab, deployment: Deployment) -> Iterator[Result]:
    server, simulator = deployment.first, Simulator(lab)
    balancer = Balancer(lab, deployment.replicas, simulator.certificate, simulator.key)
    names = policy.names("cluster", lab.scaled(1_000))
    # The bystanders' clusters: one is reached directly, and the agent of the other does not go through nginx.
    simulator.register(server, {"direct": ["probe"]})
    simulator.register_for_agents(server, {"steady": ["probe"]}, server.url, server.ca)
    simulator.start_agent("steady")
    simulator.register_for_agents(server, dict.fromkeys(names, ["probe"]), balancer.url, simulator.certificate)
    for count, name in enumerate(names, start=1):
        simulator.start_agent(name)
        if count % BATCH == 0 or count == len(names):
            until("the agents to enrol", partial(lambda wanted: connected(deployment) == wanted, count + 1), every=0.5)
    server.settle(server.apply(READERS))
    deployment.await_shared(len(names) + 2)
    time.sleep(10)

    cores = deployment.cpu_seconds()
    time.sleep(10)
    cores = (deployment.cpu_seconds() - cores) / 10 / len(deployment.replicas)
    memory = max(replica.process.resident() for replica in deployment.replicas)
    yield Figure(f"{len(names):,} idle agents: memory, largest replica", memory, Unit.BYTES)
    yield Figure(f"{len(names):,} idle agents: CPU a replica", cores, Unit.CORES)

    token = server.token(ANA)
    routes = [replica.gateway(token, name) for replica in deployment.replicas for name in ("direct", "steady")]
    with bystanders.reading([partial(Client(route).status, READ) for route in routes]) as reads:
        began = time.perf_counter()
        balancer.restart()
        until("the agents to be cut off", lambda: connected(deployment) < len(names))
        until("the agents to reconnect", lambda: connected(deployment) > len(names), every=0.25)
        reconnected = time.perf_counter() - began
        server.settle(
            server.apply([policy.binding("more", "keelward-builtin/reader", "probe", {"people": ["x@x.example"]})])
        )
        settled = time.perf_counter() - began
    simulator.expect_all_served()
    yield Figure("all have reconnected", reconnected, Unit.SECONDS)
    yield Figure("all enforce a new binding", settled, Unit.SECONDS)
    yield from reads.figures(slowest=None)


def run(lab: Lab) -> Iterator[Result]:
    with Lab(lab.scale) as own_lab:
        yield from prefixed("PostgreSQL", faults(own_lab))
    yield from on_each_database(lab, storm)
