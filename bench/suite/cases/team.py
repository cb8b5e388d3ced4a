"""What one lock and one leaver in a team of 5,000 do to a real cluster's RBAC, and to the rest of the team."""

import base64
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .. import policy
from ..measure import expect
from ..report import KB, Figure, Result, Unit, at_least, at_most, prefixed
from ..rig import bystanders
from ..rig.cluster import RBAC, Cluster
from ..rig.https import Client
from ..rig.lab import Lab
from ..rig.server import CLUSTER, NO_RATE_LIMITS, Server

READER = "keelward-builtin/reader"
RESOURCES = ["roles", "rolebindings", "clusterroles", "clusterrolebindings"]
HUGE_TEAM = 22_000
GRANT_PATIENCE = 15


@dataclass(frozen=True)
class Stored:
    version: str
    size: int


@dataclass(frozen=True)
class Member:
    """With the groups that the cluster would read from a direct token of theirs."""

    id: str
    token: str
    groups: list[str]


def stored(cluster: Cluster) -> dict[str, Stored]:
    """The objects that Keelward projects, by UID. Sizes are of compact JSON, as the API server returns it."""
    found = {}
    for resource in RESOURCES:
        path = f"{RBAC}/{resource}?labelSelector=app.kubernetes.io/managed-by=keelward"
        for item in cluster.admin.call("GET", path)["items"]:
            metadata = item["metadata"]
            if metadata["name"].startswith("keelward:"):
                size = len(json.dumps(item, separators=(",", ":")))
                found[metadata["uid"]] = Stored(metadata["resourceVersion"], size)
    return found


def sign_in(server: Server, person: str) -> Member:
    token = server.token(person)
    direct = server.api(token).graphql("mutation($c: String!) { directToken(cluster: $c) { token } }", c=CLUSTER)
    claims = json.loads(base64.urlsafe_b64decode(direct["token"].split(".")[1] + "=="))
    return Member(person, token, [f"team:{group}" for group in claims["groups"]])


def pair_with_same_groups(server: Server, people: list[str]) -> tuple[Member, Member]:
    """Takes people from the list until two have the same groups. Revoking the first puts the second at risk."""
    seen: dict[tuple[str, ...], Member] = {}
    while True:
        expect(people, "no two members have the same groups")
        member = sign_in(server, people.pop())
        groups = tuple(sorted(member.groups))
        if groups in seen:
            return seen[groups], member
        seen[groups] = member


class Bench:
    def __init__(self, lab: Lab) -> None:
        self.namespaces = policy.names("ns", lab.scaled(100, least=2))
        self.cluster = Cluster(lab)
        self.cluster.create_namespaces(["huge", "unrelated", *self.namespaces])
        self.config_map = self.cluster.create_config_map(self.namespaces[0])
        self.server = Server(lab, self.cluster, variables=NO_RATE_LIMITS)
        self.members = policy.people("member", lab.scaled(5_000, least=250))
        self.unused_members = list(self.members)
        places = [*policy.places(["huge", "unrelated"]), policy.resource_group("shared", "ns-*")]
        binding = policy.binding("large", READER, "shared", {"teams": ["large"]})
        self.server.settle(self.server.apply([*places, policy.make("Team", "large", members=self.members), binding]))

    def remove_from_team(self, person: str) -> int:
        self.members.remove(person)
        return self.server.apply([policy.make("Team", "large", members=self.members)])

    def may_read_directly(self, member: Member, namespace: str) -> bool:
        return self.cluster.may_read_pods(namespace, f"oidc:{member.id}", member.groups)

    def lose_one(self, take_away: Callable[[str], int]) -> Iterator[Figure]:
        lost, teammate = pair_with_same_groups(self.server, self.unused_members)
        expect(self.may_read_directly(lost, self.namespaces[0]), f"{lost.id} has nothing to lose")
        before = stored(self.cluster)
        through_gateway = partial(Client(self.server.gateway(teammate.token)).status, self.config_map)

        def directly() -> int:
            return 200 if self.may_read_directly(teammate, self.namespaces[0]) else 403

        with bystanders.reading([through_gateway]) as gateway_reads, bystanders.reading([directly]) as direct_reads:
            began = time.perf_counter()
            self.server.settle(take_away(lost.id))
            seconds = time.perf_counter() - began
            # The cluster's authorizer follows its objects by a moment.
            time.sleep(0.5)
        for namespace in self.namespaces:
            expect(not self.may_read_directly(lost, namespace), f"{lost.id} can still read in {namespace}")
            expect(self.may_read_directly(teammate, namespace), f"{teammate.id} can no longer read in {namespace}")

        after = stored(self.cluster)
        written = [item.size for uid, item in after.items() if before.get(uid) != item]
        yield Figure("until the cluster enforces it", seconds, Unit.SECONDS)
        yield Figure(f"written, in {len(written):,} objects", sum(written), Unit.BYTES)
        yield from self.sizes(after)
        yield from gateway_reads.figures("a teammate's gateway", slowest=None)
        yield from direct_reads.figures("a teammate's direct", slowest=None)

    def sizes(self, objects: dict[str, Stored]) -> Iterator[Figure]:
        sizes = [item.size for item in objects.values()]
        yield Figure(f"all RBAC, in {len(sizes):,} objects", sum(sizes), Unit.BYTES)
        yield Figure("the largest object", max(sizes), Unit.BYTES, target=at_most(40 * KB))
        yield Figure("the API server's memory", self.cluster.api_server_memory(), Unit.BYTES)

    def lock_in_huge_team(self, size: int) -> Iterator[Figure]:
        """Long IDs bring a list of the team past what etcd stores in one object."""
        members = policy.people("a-member-of-the-huge-team-with-a-long-name", size)
        binding = policy.binding("huge", READER, "huge", {"teams": ["huge"]})
        self.server.settle(self.server.apply([policy.make("Team", "huge", members=members), binding]))
        teammate = sign_in(self.server, members[1])
        self.server.lock(members[0])

        newcomer = policy.email("newcomer")
        self.server.apply([policy.binding("unrelated", READER, "unrelated", {"people": [newcomer]})])
        checks = {
            "an unrelated grant": partial(self.cluster.may_read_pods, "unrelated", f"oidc:{newcomer}"),
            "a teammate's direct access": partial(self.may_read_directly, teammate, "huge"),
        }
        deadline = time.monotonic() + GRANT_PATIENCE
        while time.monotonic() < deadline and not all(holds() for holds in checks.values()):
            time.sleep(0.1)
        for what, holds in checks.items():
            yield Figure(
                f"{what} holds within {GRANT_PATIENCE} s (1: yes)", int(holds()), Unit.COUNT, None, at_least(1)
            )


def run(lab: Lab) -> Iterator[Result]:
    bench = Bench(lab)
    yield from prefixed(
        f"{len(bench.members):,} in {len(bench.namespaces)} namespaces", bench.sizes(stored(bench.cluster))
    )
    yield from prefixed("a lock", bench.lose_one(bench.server.lock))
    yield from prefixed("then a leaver", bench.lose_one(bench.remove_from_team))
    size = lab.scaled(HUGE_TEAM)
    yield from prefixed(f"a lock among {size:,}", bench.lock_in_huge_team(size))
