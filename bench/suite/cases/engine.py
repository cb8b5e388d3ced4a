"""The policy engine beside Cedar and Casbin. The program in bench/engine measures, and this judges."""

import json
import subprocess
from collections.abc import Iterator
from statistics import median

from ..report import MB, Figure, Peer, Unit, at_most
from ..rig.lab import ROOT, Lab

# Not --locked: the policy crate's own dependencies may have moved since this lock file was written.
PACKAGE = ["--release", "--manifest-path", str(ROOT / "bench/engine/Cargo.toml")]


def run(lab: Lab) -> Iterator[Figure]:
    built = subprocess.check_output(["cargo", "build", "--message-format", "json-render-diagnostics", *PACKAGE])
    [program] = filter(None, (json.loads(line).get("executable") for line in built.splitlines()))

    def measure(task: str, *sizes: int, **environment: str) -> dict[str, float]:
        samples = json.loads(lab.run(program, task, *map(str, sizes), environment=environment))
        return {name: median(rounds) for name, rounds in samples.items()}

    few, usual, many = lab.scaled(1_000), lab.scaled(10_000), lab.scaled(100_000)

    decision = measure("decide", usual)
    label, ours = f"a decision, {usual:,} bindings", decision["keelward"]
    yield Figure(label, ours, Unit.SECONDS, Peer("pre-sliced Cedar", decision["cedar_sliced"]), at_most(1 / 100))
    yield Figure(label, ours, Unit.SECONDS, Peer("Cedar", decision["cedar"]))
    yield Figure(label, ours, Unit.SECONDS, Peer("Casbin", decision["casbin"]))

    growth = measure("grow", few, many)
    smaller = Peer(f"{few:,} bindings", growth["few"])
    yield Figure(f"a decision, {many:,} bindings", growth["many"], Unit.SECONDS, smaller, at_most(2))

    load = measure("load", many)
    yield Figure(f"loading {many:,} bindings", load["keelward"], Unit.SECONDS, Peer("Cedar", load["cedar"]), at_most(1))

    # Otherwise the allocator would still be holding what the parser has freed.
    memory = measure("memory", many, MIMALLOC_PURGE_DELAY="0")
    yield Figure("memory of that policy, compiled", memory["resident"], Unit.BYTES, target=at_most(200 * MB))
    yield Figure("peak memory while loading it", memory["peak"], Unit.BYTES)
