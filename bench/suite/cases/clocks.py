"""A second replica whose clock is ahead: by little, when order must still hold, and by much, when it must stop."""

import re
import time
from collections.abc import Iterator
from datetime import datetime

from .. import policy
from ..measure import expect
from ..report import Figure, NotOffered, Result, Unit, at_least, at_most, prefixed
from ..rig.databases import Postgres
from ..rig.deployment import Deployment
from ..rig.https import Client
from ..rig.lab import Lab
from ..rig.probe import BYSTANDER, CONFIG_MAP, Probe
from ..rig.server import Server

TOLERATED_SECONDS = 2
BAD_SECONDS = 10
CREATE = "mutation($p: String) { createToken(principal: $p) { secret } }"
FORGET = "mutation($p: String!) { forgetPerson(principal: $p) { revision } }"
# Several times as long as a change takes to reach another replica.
SPREAD_SECONDS = 0.6
READS = 20
# Few enough that their dead tokens stay under the limit on failed authentications.
PEOPLE = 4


def works(server: Server, token: str) -> bool:
    """An answer that says nothing of the token fails the benchmark, or a broken server would have no survivors."""
    _, error = server.api(token).try_graphql("{ me { principal } }")
    expect(not error or re.search("gave 401|UNAUTHENTICATED|clock", error), f"a token got no verdict: {error}")
    return not error


def survivors(right: Server, fast: Server, people: list[str]) -> Figure:
    """Each token is made on the fast replica, and its holder is at once forgotten on the other."""
    tokens = []
    for person in people:
        created, error = fast.admin.try_graphql(CREATE, p=person)
        if error:
            expect("clock" in error, f"the fast replica made no token, for another reason than its clock: {error}")
            continue
        expect(works(fast, created["secret"]), "a new token does not work")
        tokens.append(created["secret"])
        right.admin.graphql(FORGET, p=person)
    time.sleep(SPREAD_SECONDS)
    alive = sum(works(right, token) or works(fast, token) for token in tokens)
    return Figure(f"tokens that survive a forget, of {len(tokens)} made", alive, Unit.COUNT, target=at_most(0))


def dead_on_issue(right: Server, fast: Server, people: list[str]) -> Figure:
    """The other way round: forgotten on the fast replica, and then given a token by the other."""
    dead = 0
    for person in people:
        right.token(person)
        fast.admin.graphql(FORGET, p=person)
        time.sleep(SPREAD_SECONDS)
        dead += not works(right, right.token(person))
    return Figure(f"tokens made after a forget that fail, of {len(people)}", dead, Unit.COUNT, target=at_most(0))


def skew(fast: Server) -> Result:
    label = "the skew that it reports"
    seconds = fast.metric("keelward_clock_skew_seconds")
    return NotOffered(label) if seconds is None else Figure(label, abs(seconds), Unit.SECONDS)


def expect_ahead(fast: Server, seconds: int) -> None:
    """By the line that it has just logged. If faketime did nothing, every target would be met."""
    started = fast.process.logged(r"(\d{4}-\S+Z).*serving on")
    assert started
    ahead = datetime.fromisoformat(started[1]).timestamp() - time.time()
    expect(seconds - 1.5 < ahead < seconds + 1, f"the replica's clock is {ahead:.1f} s ahead, and not {seconds}")


def with_tolerated_clock(lab: Lab, right: Server) -> Iterator[Result]:
    fast = Server(lab, replica_of=right, clock_ahead=TOLERATED_SECONDS)
    expect_ahead(fast, TOLERATED_SECONDS)
    fast.await_ready()
    yield survivors(right, fast, policy.people("early", lab.scaled(PEOPLE, least=2)))
    yield dead_on_issue(right, fast, policy.people("returning", lab.scaled(PEOPLE, least=2)))
    yield skew(fast)
    fast.process.stop()


def with_bad_clock(lab: Lab, right: Server, probe: Probe) -> Iterator[Result]:
    fast = Server(lab, replica_of=right, clock_ahead=BAD_SECONDS)
    expect_ahead(fast, BAD_SECONDS)
    gateway = Client(fast.gateway(probe.tokens[BYSTANDER]))
    answers = []
    for _ in range(READS):
        answers.append(gateway.send("GET", CONFIG_MAP))
        time.sleep(0.1)
    allowed = sum(status == 200 for status, _ in answers)
    yield Figure(f"reads that it allows, of {READS}", allowed, Unit.COUNT, target=at_most(0))

    last_answers = [answers[-1], Client(fast.anonymous).send("GET", "/readyz")]
    explained = sum(status == 503 and b"clock" in body for status, body in last_answers)
    yield Figure("of the gateway and /readyz, those that blame the clock", explained, Unit.COUNT, target=at_least(2))
    yield survivors(right, fast, policy.people("late", lab.scaled(PEOPLE, least=2)))
    yield skew(fast)
    [read] = probe.reads(BYSTANDER)
    failed = sum(read() != 200 for _ in range(READS))
    yield Figure(f"reads that the other replica fails, of {READS}", failed, Unit.COUNT, target=at_most(0))


def run(lab: Lab) -> Iterator[Result]:
    database = Postgres(lab)
    right = Server(lab, variables={"KEELWARD_DATABASE_URL": database.url})
    probe = Probe(lab, Deployment(database, [right]))
    yield from prefixed(f"{TOLERATED_SECONDS} s ahead", with_tolerated_clock(lab, right))
    yield from prefixed(f"{BAD_SECONDS} s ahead", with_bad_clock(lab, right, probe))
