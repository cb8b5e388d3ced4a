"""Timing, waiting and checking."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")


class Failure(Exception):
    """The work was not really done, so its figure would mean nothing."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def until(what: str, probe: Callable[[], T | None], *, every: float = 0.05, patience: float = 120) -> T:
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + patience
    while not (found := probe()):
        expect(time.monotonic() < deadline, f"waited {patience:g} s for {what}")
        time.sleep(every)
    return found


def interleave(rounds: int, contenders: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Runs each contender once a round. Each round begins with another, so that drift favours nobody."""
    names = list(contenders)
    samples: dict[str, list[T]] = {name: [] for name in names}
    for index in range(rounds):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return samples
