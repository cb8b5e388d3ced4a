"""A projector is frozen in mid-write, another revokes what it was writing, and then it wakes."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from .. import policy
from ..measure import Failure, expect, until
from ..report import Figure, Unit, at_most
from ..rig.cluster import RBAC, Cluster
from ..rig.databases import Row
from ..rig.deployment import on_postgres
from ..rig.lab import Lab
from ..rig.server import APPLY, Server
from ..rig.watches import Watch

BINDINGS = f"{RBAC}/rolebindings?labelSelector=app.kubernetes.io/managed-by=keelward"
DELETE = 'mutation { deleteObject(kind: "RoleBinding", name: "readers") { revision } }'
ANA, BEN, CY = policy.email("ana"), policy.email("ben"), policy.email("cy")
# No scale shrinks this, or the writes would be over before the freeze.
NAMESPACES = 100
ATTEMPTS = 4
BLOCKED_SECONDS = 20
AWAKE_SECONDS = 3


@dataclass(frozen=True)
class Scenario:
    """Whom the binding names at each stage. The frozen writes add or remove Cy, and the revocation removes Ana."""

    at_first: list[str]
    being_written: list[str]
    revoked_to: list[str]


SCENARIOS = {
    "frozen while it revokes another": Scenario([ANA, BEN, CY], [ANA, BEN], [BEN]),
    "frozen while it grants": Scenario([], [ANA, CY], []),
}


@dataclass(frozen=True)
class Round:
    written_back: int
    revocation_seconds: float


def readers(people: list[str]) -> policy.Object:
    return policy.binding("readers", "keelward-builtin/reader", "shared", {"people": people})


def names(binding: policy.Object, person: str) -> bool:
    return any(subject["name"] == f"oidc:{person}" for subject in binding.get("subjects") or [])


class Bench:
    def __init__(self, lab: Lab) -> None:
        self.namespaces = policy.names("ns", NAMESPACES)
        self.cluster = Cluster(lab)
        self.cluster.create_namespaces(self.namespaces)
        self.deployment = on_postgres(lab)
        server = self.deployment.first
        server.add_cluster(self.cluster)
        server.settle(server.apply([*policy.places([]), policy.resource_group("shared", "ns-*")]))
        # For a binary that does not say who projects: the first to start, until it is frozen for long enough.
        self.presumed_projector = 0

    def projector_and_other(self) -> tuple[Server, Server]:
        self.deployment.await_shared(1)
        counts = self.deployment.projected_clusters()
        index = counts.index(1) if counts else self.presumed_projector
        return self.deployment.replicas[index], self.deployment.replicas[1 - index]

    def bind(self, server: Server, people: list[str]) -> tuple[int, str]:
        """Deletes the binding if there are no people. Gives the revision, or else what went wrong."""
        admin = server.api(server.admin_token, BLOCKED_SECONDS)
        if people:
            applied, error = admin.try_graphql(APPLY, text=policy.text([readers(people)]))
        else:
            applied, error = admin.try_graphql(DELETE)
        return (0, error) if error else (applied["revision"], "")

    def reset(self, people: list[str]) -> None:
        server = self.deployment.first
        server.apply([readers([BEN])])
        revision, error = self.bind(server, people)
        expect(not error, error)
        server.settle(revision)

    def bindings_naming(self, person: str) -> int:
        return sum(names(item, person) for item in self.cluster.admin.call("GET", BINDINGS)["items"])

    def is_stuck_midway(self) -> bool:
        counts = []
        for _ in range(2):
            time.sleep(0.5)
            counts.append(self.bindings_naming(CY))
        return counts[0] == counts[1] and 0 < counts[0] < len(self.namespaces)

    def stall_leases(self, pool: ThreadPoolExecutor) -> Future[list[Row]]:
        """For a second. On loopback, a replica would otherwise hear of its lost lease before its next write."""
        database = self.deployment.database
        stall = pool.submit(database.run, "LOCK TABLE notes; SELECT pg_sleep(1)")
        sleeping = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        until("the leases to be locked", lambda: database.run(sleeping), every=0.01, patience=10)
        return stall

    def version(self) -> str:
        return str(self.cluster.admin.call("GET", f"{BINDINGS}&limit=1")["metadata"]["resourceVersion"])

    def writes_naming_ana(self, since: str) -> int:
        """Each one counts, even if the other replica undoes it at once."""
        path = f"{BINDINGS}&watch=true&resourceVersion={since}&timeoutSeconds={AWAKE_SECONDS}"
        status, lines = self.cluster.admin.send("GET", path)
        events = [json.loads(line) for line in lines.splitlines()]
        expect(
            status == 200 and all(event["type"] != "ERROR" for event in events), f"the watch failed: {lines[-500:]!r}"
        )
        return sum(event["type"] != "DELETED" and names(event["object"], ANA) for event in events)

    def attempt(self, scenario: Scenario) -> Round | str:
        """Gives the reason if the freeze came at a moment that shows nothing."""
        self.reset(scenario.at_first)
        projector, other = self.projector_and_other()
        watch = Watch(self.cluster.admin_route, f"{BINDINGS}&watch=true&resourceVersion={self.version()}")

        def is_writing() -> bool:
            watch.read()
            return ANA.encode() in watch.heard

        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.bind, other, scenario.being_written)
            until("the first write", is_writing, every=0.001, patience=30)
            with projector.process.frozen():
                watch.socket.close()
                if not self.is_stuck_midway():
                    return "every write was made before the freeze, or by the other replica"
                began = time.perf_counter()
                revision, error = self.bind(other, scenario.revoked_to)
                expect(not error, f"the frozen replica blocked the revocation: {error}")
                until("the other replica to revoke", lambda: self.bindings_naming(ANA) == 0, every=0.2, patience=40)
                seconds = time.perf_counter() - began
                self.presumed_projector = self.deployment.replicas.index(other)
                other.settle(revision)
                woken_at = self.version()
                stall = self.stall_leases(pool)
            stall.result()
        written_back = self.writes_naming_ana(woken_at)
        projector.await_ready()
        return Round(written_back, seconds)

    def round(self, scenario: Scenario) -> Round:
        reasons = []
        for _ in range(ATTEMPTS):
            outcome = self.attempt(scenario)
            if isinstance(outcome, Round):
                return outcome
            print(f"  trying again: {outcome}", flush=True)
            reasons.append(outcome)
        raise Failure(f"no freeze came in mid-write: {reasons}")


def run(lab: Lab) -> Iterator[Figure]:
    bench = Bench(lab)
    for name, scenario in SCENARIOS.items():
        rounds = [bench.round(scenario) for _ in range(lab.scaled(2))]
        written_back = sum(each.written_back for each in rounds)
        label = f"{name}: stale writes that landed, all rounds"
        yield Figure(label, written_back, Unit.COUNT, target=at_most(0))
        slowest = max(each.revocation_seconds for each in rounds)
        yield Figure(f"{name}: the other replica's revocation", slowest, Unit.SECONDS)
