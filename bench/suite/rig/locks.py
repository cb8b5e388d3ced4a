"""Locks made under load, each timed from its request until every replica refuses the person."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..measure import expect
from ..report import Figure, Unit, at_most
from .probe import Probe
from .server import LOCK, Server

PATIENCE = 40
POLL_INTERVAL = 0.005


class Locks:
    def __init__(self, server: Server, probe: Probe, people: Sequence[str]) -> None:
        self._admin = server.api(server.admin_token, PATIENCE)
        self._admin.graphql("{ me { principal } }")
        self._waiting = [(person, probe.reads(person)) for person in people]
        for person, reads in self._waiting:
            expect(all(read() == 200 for read in reads), f"{person} has nothing to lose")
        self._delays: list[float] = []
        self._replies: list[float] = []
        self._failures = 0

    def remain(self) -> bool:
        return bool(self._waiting)

    def lock_next(self) -> None:
        person, reads = self._waiting.pop()
        with ThreadPoolExecutor(1) as pool:
            began = time.perf_counter()
            reply = pool.submit(self._admin.try_graphql, LOCK, p=person)
            # A 503 does not count as the lock being in force, since the next answer may be a 200 again.
            while reads := [read for read in reads if read() != 403]:
                if reply.done() and reply.result()[1]:
                    break
                expect(time.perf_counter() - began < PATIENCE + 5, f"the lock of {person} never came into force")
                time.sleep(POLL_INTERVAL)
            seconds = time.perf_counter() - began
        _, error = reply.result()
        self._replies.append(time.perf_counter() - began)
        if error:
            self._failures += 1
        else:
            self._delays.append(seconds)

    def figures(self) -> Iterator[Figure]:
        tried = len(self._replies)
        expect(tried, "no lock was made during the load")
        yield Figure(f"locks that failed, of {tried}", self._failures, Unit.COUNT, target=at_most(0))
        if self._delays:
            label = f"a lock in force on every replica, slowest of {len(self._delays)}"
            yield Figure(label, max(self._delays), Unit.SECONDS, target=at_most(0.25))
        yield Figure("the slowest reply to a lock", max(self._replies), Unit.SECONDS)
