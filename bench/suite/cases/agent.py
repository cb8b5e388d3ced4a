"""One real cluster through an agent: its rate beside a direct one's, a copy beside watches, and a lock."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from .. import policy
from ..measure import expect, interleave, timed, until
from ..report import MB, Figure, Peer, Unit, at_least, at_most
from ..rig import peers, wrk
from ..rig.cluster import Cluster
from ..rig.https import Client
from ..rig.lab import Lab
from ..rig.server import CLUSTER, NO_RATE_LIMITS, Server
from ..rig.watches import Watches

ANA = policy.email("ana")
LEAVERS = policy.people("leaver", 3)
OPERATORS = policy.binding("operators", "keelward-builtin/apps-operator", "probe", {"people": [ANA, *LEAVERS]})
PROBE = [*policy.places(["probe"]), OPERATORS]
PRIVATE = "private"
# The projector tidies a cluster once, eight seconds after it has connected.
WARM_UP_SECONDS = 9


def rates(lab: Lab) -> Iterator[Figure]:
    """A cluster cannot be registered twice, so the peer is a second cluster just like it, behind the same server."""
    clusters = {name: Cluster(lab, name) for name in (CLUSTER, PRIVATE)}
    for cluster in clusters.values():
        cluster.create_namespaces(["probe"])
        config_map = cluster.create_config_map("probe")
    server = Server(lab, clusters[CLUSTER], variables=NO_RATE_LIMITS)
    agent = server.add_cluster_with_agent(clusters[PRIVATE], PRIVATE)
    server.settle(server.apply(PROBE))
    token = server.token(ANA)
    time.sleep(WARM_UP_SECONDS)
    yield Figure("memory of an idle agent", agent.resident(), Unit.BYTES, target=at_most(30 * MB))

    agent_cpu = []

    def load(name: str) -> float:
        marker = clusters[name].admin.call("GET", config_map)["metadata"]["uid"]
        before = agent.cpu_seconds()
        done = wrk.get(lab, server.gateway(token, name), config_map, lab.scaled(3), containing=marker)
        if name == PRIVATE:
            agent_cpu.append((agent.cpu_seconds() - before) / done.answers)
        return done.answers / done.seconds

    rounds = interleave(lab.scaled(9, least=3), {name: partial(load, name) for name in clusters})
    direct = Peer("the direct gateway", median(rounds[CLUSTER]))
    yield Figure("requests a second", median(rounds[PRIVATE]), Unit.PER_SECOND, direct, at_least(0.8))
    yield Figure("the agent's CPU a request", median(agent_cpu), Unit.SECONDS)


def is_running(marker: str) -> bool:
    """Whether a `cat` with this argument runs on the machine, where the processes of the lab's pods can be seen."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes() == f"cat\0-\0{marker}\0".encode():
                return True
        except OSError:
            continue
    return False


def lock_shell(lab: Lab, server: Server, person: str) -> float:
    """From asking for a lock until both kubectl and the command in the pod have ended."""
    token, marker = server.token(person), secrets.token_hex(8)
    kubeconfig = peers.kubeconfig(lab, "leaver", server.gateway(token).url, server.ca, {"token": token})
    command = ["kubectl", "--kubeconfig", str(kubeconfig), "-n", "probe", "exec", "-i", "store", "--"]
    shell = lab.spawn([*command, "cat", "-", marker], {}, subprocess.PIPE, subprocess.DEVNULL, subprocess.DEVNULL)
    until("the shell to open", lambda: is_running(marker))
    began = time.perf_counter()
    server.lock(person)
    until("the shell to end", lambda: shell.poll() is not None and not is_running(marker), every=0.005)
    return time.perf_counter() - began


def streams(lab: Lab) -> Iterator[Figure]:
    cluster = Cluster(lab, node=True)
    cluster.create_namespaces(["probe"])
    config_map = cluster.create_config_map("probe")
    cluster.run_pod("probe", "store")
    server = Server(lab, variables=NO_RATE_LIMITS)
    agent = server.add_cluster_with_agent(cluster, CLUSTER)
    server.settle(server.apply(PROBE))
    token = server.token(ANA)
    route = server.gateway(token)
    expect(Client(route).status(config_map) == 200, "the agent does not serve")

    slowest = max(lock_shell(lab, server, person) for person in LEAVERS)
    yield Figure(f"a lock ends a shell, slowest of {len(LEAVERS)}", slowest, Unit.SECONDS, target=at_most(1))

    watches = Watches(cluster, config_map)
    lab.cleanup.callback(watches.close)
    watches.open([route] * lab.scaled(1_000))
    alone = max(timed(watches.prove_live) for _ in range(10))

    size = lab.scaled(200_000_000)
    sent, returned = lab.dir / "sent", lab.dir / "returned"
    sent.write_bytes(os.urandom(size))
    kubeconfig = peers.kubeconfig(lab, "gateway", route.url, server.ca, {"token": token})
    copy = partial(lab.run, "kubectl", "cp", "--kubeconfig", kubeconfig)
    beside = []
    with ThreadPoolExecutor(1) as pool:
        for source, target in [(str(sent), "probe/store:/tmp/file"), ("probe/store:/tmp/file", str(returned))]:
            copying = pool.submit(copy, source, target)
            while not copying.done():
                beside.append(timed(watches.prove_live))
                time.sleep(0.1)
            copying.result()
    expect(sent.read_bytes() == returned.read_bytes(), "the file came back changed")
    label = f"a change reaches {len(watches):,} watches"
    yield Figure(f"{label}, slowest of 10", alone, Unit.SECONDS)
    label += f" during {size / MB:.0f} MB copies, slowest of {len(beside)}"
    yield Figure(label, max(beside), Unit.SECONDS, target=at_most(1))
    yield Figure("the agent's memory at its peak", agent.peak(), Unit.BYTES)


def run(lab: Lab) -> Iterator[Figure]:
    with Lab(lab.scale) as own_lab:
        yield from rates(own_lab)
    if os.environ.get("KEELWARD_LAB_NO_NODE"):
        print("  pods cannot run here, so shells and copies are NOT MEASURED", file=sys.stderr)
        return
    yield from streams(lab)
