"""People who go on reading while a load runs, and what they notice of it."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..measure import expect
from ..report import Figure, Target, Unit, at_most

PAUSE = 0.01
# As long as a lock may take.
UNNOTICED = at_most(0.25)

# Makes one request, and gives its HTTP status.
Read = Callable[[], int]


@dataclass
class Reads:
    statuses: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def figures(self, whose: str = "bystanders'", slowest: Target | None = UNNOTICED) -> Iterator[Figure]:
        failures = Counter(status for status in self.statuses if status != 200)
        label = f"{whose} reads that failed, of {len(self.statuses):,}"
        if failures:
            label += f" (status {', '.join(map(str, sorted(failures)))})"
        yield Figure(label, failures.total(), Unit.COUNT, target=at_most(0))
        yield Figure(f"{whose} slowest read", max(self.seconds), Unit.SECONDS, target=slowest)


@contextmanager
def reading(readers: Sequence[Read]) -> Iterator[Reads]:
    """Repeats each read in a thread of its own, for as long as the block runs."""
    for read in readers:
        status = read()
        expect(status == 200, f"a bystander got {status} before there was any load")
    reads = Reads()
    over = threading.Event()

    def repeat(read: Read) -> None:
        while True:
            began = time.perf_counter()
            reads.statuses.append(read())
            reads.seconds.append(time.perf_counter() - began)
            if over.wait(PAUSE):
                return

    with ThreadPoolExecutor(len(readers)) as pool:
        threads = [pool.submit(repeat, read) for read in readers]
        try:
            yield reads
        finally:
            over.set()
        for thread in threads:
            thread.result()
