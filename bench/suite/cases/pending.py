"""What a change costs among 100 clusters: a pending request, which touches none, and a binding that touches one."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median

from .. import policy
from ..measure import expect, until
from ..report import Figure, NotOffered, Result, Unit, at_most
from ..rig.deployment import Deployment, on_each_database
from ..rig.lab import Lab
from ..rig.simulator import Simulator

ANA = policy.email("ana")
REQUEST = 'mutation { requestAccess(policy: "on-request", reason: "bench") { state } }'
ROUNDS = 5
# The work on a change counts as over once the replicas have used less than QUIET_CORES for QUIET_SECONDS.
QUIET_CORES = 0.15
QUIET_SECONDS = 0.5


@dataclass(frozen=True)
class Cost:
    cpu: float
    clusters_written: int
    projections: float | None


def await_quiet(deployment: Deployment) -> None:
    def is_quiet() -> bool:
        before = deployment.cpu_seconds()
        time.sleep(QUIET_SECONDS)
        return deployment.cpu_seconds() - before < QUIET_CORES * QUIET_SECONDS

    until("the replicas to be quiet", is_quiet, every=0)


def projections(deployment: Deployment) -> float | None:
    total = 0.0
    for replica in deployment.replicas:
        count = replica.metric("keelward_projections_total")
        if count is None:
            return None
        total += count
    return total


def cost_of(deployment: Deployment, simulator: Simulator, change: Callable[[], object]) -> Cost:
    writes_before = simulator.rbac_writes()
    projections_before = projections(deployment)
    cpu_before = deployment.cpu_seconds()
    change()
    await_quiet(deployment)
    cpu = deployment.cpu_seconds() - cpu_before

    written = sum(count != writes_before[name] for name, count in simulator.rbac_writes().items())
    projections_after = projections(deployment)
    if projections_before is None or projections_after is None:
        return Cost(cpu, written, None)
    return Cost(cpu, written, projections_after - projections_before)


def figures(change: str, costs: list[Cost], touches: int) -> Iterator[Result]:
    yield Figure(f"{change}: CPU", median(cost.cpu for cost in costs), Unit.SECONDS)
    written = max(cost.clusters_written for cost in costs)
    yield Figure(f"{change}: clusters written to", written, Unit.COUNT, target=at_most(touches))
    counts = [cost.projections for cost in costs if cost.projections is not None]
    if counts:
        yield Figure(f"{change}: clusters projected", median(counts), Unit.COUNT, target=at_most(touches))
    else:
        yield NotOffered(f"{change}: clusters projected")


def measure(lab: Lab, deployment: Deployment) -> Iterator[Result]:
    server = deployment.first
    bindings = lab.scaled(10_000)
    company = policy.Company(bindings)
    names = policy.names("cluster", lab.scaled(100, least=2))
    clusters = {name: company.namespaces[index :: len(names)] for index, name in enumerate(names)}
    clusters[names[0]].append("probe")
    ana = server.api(server.token(ANA))
    simulator = Simulator(lab)
    simulator.register(server, clusters)

    people = {"eligible": {"people": [ANA]}, "approvers": {"people": [policy.email("approver")]}}
    offer = policy.make(
        "AccessPolicy", "on-request", role="keelward-builtin/reader", scope="/acme", maxDuration="1h", **people
    )
    in_one = policy.make("ResourceGroup", "in-one", boundary="acme", clusters=names[:1], namespaces=["probe"])
    objects = [*company.objects, policy.resource_group("in-any", "probe"), in_one, offer]
    server.settle(server.apply(objects))
    deployment.await_shared(len(names))
    await_quiet(deployment)

    def request() -> None:
        expect(ana.graphql(REQUEST)["state"] == "Pending", "the request is not pending")

    def bind_in(group: str) -> list[Cost]:
        costs = []
        for person in policy.people(f"reader-{group}", ROUNDS):
            binding = policy.binding(group, "keelward-builtin/reader", group, {"people": [person]})
            costs.append(cost_of(deployment, simulator, partial(server.apply, [binding])))
            is_done = simulator.clusters_binding(f"oidc:{person}") == 1
            expect(is_done, "the replicas were quiet before their work was done")
        return costs

    idle = [cost_of(deployment, simulator, lambda: None) for _ in range(ROUNDS)]
    requests = [cost_of(deployment, simulator, request) for _ in range(ROUNDS)]
    edits_in_one, edits_in_any = bind_in("in-one"), bind_in("in-any")
    simulator.expect_all_served()

    label = f"no change, {len(names)} clusters and {bindings:,} bindings: CPU"
    yield Figure(label, median(cost.cpu for cost in idle), Unit.SECONDS)
    yield from figures("a pending request", requests, touches=0)
    yield from figures("a binding in one cluster", edits_in_one, touches=1)
    yield from figures("a binding in a group of any cluster", edits_in_any, touches=len(names))


def run(lab: Lab) -> Iterator[Result]:
    return on_each_database(lab, measure)
