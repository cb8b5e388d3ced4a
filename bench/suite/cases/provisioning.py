"""5,000 people arrive over SCIM while someone is locked again and again. Then some leave, each with a watch open."""

import select
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from .. import policy
from ..measure import expect, interleave, until
from ..report import Figure, Peer, Result, Unit, at_most, with_spread
from ..rig.deployment import Deployment, on_each_database
from ..rig.https import Client, Route
from ..rig.lab import Lab
from ..rig.probe import CONFIG_MAP, CONFIG_MAPS, Probe
from ..rig.provider import GROUP, Provider
from ..rig.server import NO_RATE_LIMITS
from ..rig.watches import Watch

SUSPECT = policy.email("suspect")
PROVIDER = "directory"
TEAM = "newcomers"
ROUNDS = 5
CONNECTIONS = 4
LEAVERS = 10
IDLE_SECONDS = 1.5
PAUSE_BETWEEN_LOCKS = 0.05
WATCH_END_TIMEOUT = 30
UNLOCK = "mutation($p: String!) { unlock(principal: $p) { revision } }"
SCHEMAS = "urn:ietf:params:scim:schemas:core:2.0"


def patch(client: Client, path: str, operation: policy.Object) -> None:
    body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": [operation]}
    status, answer = client.send("PATCH", path, body)
    expect(status in (200, 204), f"PATCH {path} gave {status}: {answer[:500]!r}")


class Directory:
    """The provider's side of SCIM, with one group."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._client = Client(route)
        self._group = self._client.call("POST", "/Groups", {"schemas": [f"{SCHEMAS}:Group"], "displayName": GROUP})
        self._ids: dict[str, str] = {}

    def add(self, people: Sequence[str]) -> float:
        """Makes two requests for each, one after another on one connection. Gives when the last was answered."""
        client = Client(self._route)
        for person in people:
            emails = [{"value": person, "type": "work", "primary": True}]
            user = {"schemas": [f"{SCHEMAS}:User"], "userName": person, "emails": emails, "active": True}
            self._ids[person] = client.call("POST", "/Users", user)["id"]
            joining = {"op": "add", "path": "members", "value": [{"value": self._ids[person]}]}
            patch(client, f"/Groups/{self._group['id']}", joining)
        return time.perf_counter()

    def deactivate(self, person: str) -> None:
        patch(self._client, f"/Users/{self._ids[person]}", {"op": "replace", "value": {"active": False}})


class Bench:
    def __init__(self, lab: Lab, deployment: Deployment) -> None:
        self.deployment = deployment
        self.server = deployment.first
        self.suspect_reads = Probe(lab, deployment, [SUSPECT]).reads(SUSPECT)[0]
        self.provider = Provider(lab, self.server, PROVIDER)
        objects = [
            *policy.Company(lab.scaled(1_000)).objects,
            policy.make("Team", TEAM),
            policy.binding(TEAM, "keelward-builtin/reader", "probe", {"teams": [TEAM]}),
            self.provider.identity_provider(TEAM),
        ]
        self.revision = self.server.apply(objects)
        self.server.settle(self.revision)
        self.directory = Directory(self.server.scim(self.server.cli("token", "create", "--scim", PROVIDER).strip()))

        self.people = [f"{name}@{self.provider.domain}" for name in policy.names("newcomer", lab.scaled(5_000))]
        self.batches = (self.people[index::ROUNDS] for index in range(ROUNDS))
        self.provisioning_seconds = 0.0

    def lock_until(self, is_over: Callable[[], bool]) -> list[float]:
        """How long each lock took. Each is checked and lifted before the next."""
        seconds: list[float] = []
        while not seconds or not is_over():
            time.sleep(PAUSE_BETWEEN_LOCKS)
            expect(self.suspect_reads() == 200, "the suspect has nothing to lose")
            began = time.perf_counter()
            self.server.lock(SUSPECT)
            seconds.append(time.perf_counter() - began)
            expect(self.suspect_reads() == 403, "a lock was answered before it was in force")
            self.revision = self.server.admin.graphql(UNLOCK, p=SUSPECT)["revision"]
        return seconds

    def idle_round(self) -> list[float]:
        self.server.settle(self.revision)
        deadline = time.monotonic() + IDLE_SECONDS
        return self.lock_until(lambda: time.monotonic() > deadline)

    def busy_round(self) -> list[float]:
        batch = next(self.batches)
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            began = time.perf_counter()
            shares = [pool.submit(self.directory.add, batch[index::CONNECTIONS]) for index in range(CONNECTIONS)]
            seconds = self.lock_until(lambda: all(share.done() for share in shares))
        self.provisioning_seconds += max(share.result() for share in shares) - began
        return seconds

    def arrivals(self) -> Iterator[Figure]:
        rounds = interleave(ROUNDS, {"idle": self.idle_round, "busy": self.busy_round})
        known = self.server.admin.graphql("{ people { id mappedTeams } }")
        members = {person["id"] for person in known if TEAM in person["mappedTeams"]}
        expect(members == set(self.people), f"{len(self.people)} were provisioned, and {len(members)} joined the team")

        yield Figure(f"{len(self.people):,} people created and put in a group", self.provisioning_seconds, Unit.SECONDS)
        idle, busy = ([each for locks in rounds[name] for each in locks] for name in ("idle", "busy"))
        yield Figure(f"a lock meanwhile, median of {len(busy)}", median(busy), Unit.SECONDS, Peer("idle", median(idle)))
        added = [median(ours) - median(theirs) for ours, theirs in zip(rounds["busy"], rounds["idle"], strict=True)]
        yield with_spread(f"added to the median, over {ROUNDS} rounds", added, Unit.SECONDS)
        yield Figure("the slowest lock meanwhile", max(busy), Unit.SECONDS, target=at_most(0.25))
        yield Figure(f"the slowest lock when idle, of {len(idle)}", max(idle), Unit.SECONDS)

    def leave(self, person: str) -> float:
        """From asking for a deactivation until the person's watch ends, on another replica if there is one."""
        self.provider.sign_in(person.partition("@")[0])
        route = self.deployment.replicas[-1].gateway(self.server.token(person))
        until(f"{person} to read as a member of the team", lambda: Client(route).status(CONFIG_MAP) == 200, patience=30)
        watch = Watch(route, f"{CONFIG_MAPS}?watch=true&timeoutSeconds=3600")
        time.sleep(0.1)
        watch.read()
        expect(not watch.ended, "a watch ended whose right had not")

        with ThreadPoolExecutor(1) as pool, watch.socket:
            began = time.perf_counter()
            reply = pool.submit(self.directory.deactivate, person)
            while not watch.ended:
                if not select.select([watch.socket], [], [], WATCH_END_TIMEOUT)[0]:
                    reply.result()
                expect(time.perf_counter() - began < WATCH_END_TIMEOUT, f"the watch of {person} did not end")
                watch.read()
            seconds = time.perf_counter() - began
        reply.result()
        expect(Client(route).status(CONFIG_MAP) in (401, 403), f"{person} is not refused after leaving")
        return seconds

    def departures(self) -> Iterator[Figure]:
        seconds = [self.leave(person) for person in self.people[:LEAVERS]]
        yield Figure(f"a deactivation ends a watch, median of {LEAVERS}", median(seconds), Unit.SECONDS)
        yield Figure("the slowest of those", max(seconds), Unit.SECONDS, target=at_most(1))


def measure(lab: Lab, deployment: Deployment) -> Iterator[Figure]:
    bench = Bench(lab, deployment)
    yield from bench.arrivals()
    yield from bench.departures()


def run(lab: Lab) -> Iterator[Result]:
    return on_each_database(lab, measure, NO_RATE_LIMITS)
