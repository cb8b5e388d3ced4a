"""50,000 open watches: the memory that they take, and how soon one person's close after their lock."""

import json
import re
import time
from collections.abc import Iterator
from statistics import median

from .. import policy
from ..measure import expect, until
from ..report import MB, Figure, Result, Unit, at_most
from ..rig.deployment import Deployment, on_each_database
from ..rig.lab import ROOT, Lab
from ..rig.probe import CONFIG_MAP, CONFIG_MAPS, Probe
from ..rig.process import Process
from ..rig.server import CLUSTER, NO_RATE_LIMITS, Server

WATCHES_EACH = 100
LOCKS = 5


def open_watches(lab: Lab, server: Server, tokens: dict[str, str]) -> Process:
    plan = {
        "origin": server.url,
        "caFile": str(server.ca),
        "path": f"/k8s/{CLUSTER}{CONFIG_MAPS}?watch=true&resourceVersion=0&timeoutSeconds=3600",
        "watchesEach": WATCHES_EACH,
        "tokens": tokens,
    }
    plan_file = lab.write("watches.json", json.dumps(plan))
    return lab.start("watcher", "node-bench", ROOT / "bench/node/watcher.ts", plan_file, ready=r"heard first \d+\n")


def prove_live(probe: Probe, watcher: Process, expected: int) -> None:
    """Changes the ConfigMap. So many watches must deliver the change."""
    value = f"live-{expected}"
    probe.simulator.set_config_map(CLUSTER, CONFIG_MAP, value)
    heard = until("the watches to deliver a change", lambda: watcher.logged(rf"heard {value} (\d+)\n"), patience=60)
    expect(int(heard[1]) == expected, f"{heard[1]} watches are live, and {expected} should be")


def lock(server: Server, watcher: Process, person: str) -> float:
    asked = time.time()
    server.lock(person)
    line = rf"closed {re.escape(person)} (\S+) (\S+)\n"
    closed = until(f"the watches of {person} to close", lambda: watcher.logged(line), patience=30)
    # The watcher's clock counts whole milliseconds.
    expect(float(closed[1]) >= asked - 0.001, f"a watch of {person} ended before their lock")
    return float(closed[2]) - asked


def measure(lab: Lab, deployment: Deployment) -> Iterator[Result]:
    people = policy.people("watcher", lab.scaled(500, least=2 * LOCKS))
    total = len(people) * WATCHES_EACH
    probe = Probe(lab, deployment, people)
    # With two replicas, the one that holds the watches hears of each lock from the other.
    holder = deployment.replicas[-1]
    watcher = open_watches(lab, holder, {person: probe.tokens[person] for person in people})
    prove_live(probe, watcher, total)
    memory = holder.process.resident()
    yield Figure(f"memory with {total:,} watches, all live", memory, Unit.BYTES, target=at_most(1000 * MB))

    delays = [lock(deployment.first, watcher, person) for person in people[:LOCKS]]
    prove_live(probe, watcher, total - LOCKS * WATCHES_EACH)
    probe.simulator.expect_all_served()
    label = f"a person's {WATCHES_EACH} close after their lock"
    yield Figure(label, median(delays), Unit.SECONDS, target=at_most(0.1))
    yield Figure(f"the slowest of {LOCKS}", max(delays), Unit.SECONDS, target=at_most(0.1))
    watcher.stop()


def run(lab: Lab) -> Iterator[Result]:
    return on_each_database(lab, measure, NO_RATE_LIMITS)
