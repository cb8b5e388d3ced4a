"""What the gateway costs, with sign-in, decision and audit on; then again with ten times the policy and audit log."""

import filecmp
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

from .. import policy
from ..measure import expect, interleave, timed, until
from ..report import MB, Figure, Peer, Unit, at_least, at_most
from ..rig import peers, wrk
from ..rig.cluster import Cluster
from ..rig.https import Client, Route
from ..rig.lab import Lab
from ..rig.process import Process
from ..rig.server import NO_RATE_LIMITS, Server
from ..rig.watches import Watches

CPU = "CPU a request"
THROUGHPUT = "requests a second"
COPY = "kubectl cp"

ANA = policy.email("ana")
PROBE = [*policy.places(["probe"]), policy.binding("ana", "keelward-builtin/apps-operator", "probe", {"people": [ANA]})]
GROWTH = 10
DRIFT = 0.2
# Longer than the audit log keeps a record queued, so that writing it is charged to its request.
AUDIT_LAG = 0.25


@dataclass(frozen=True)
class Round:
    per_second: float
    cpu: float


class Bench:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.has_pod = not os.environ.get("KEELWARD_LAB_NO_NODE")
        self.cluster = Cluster(lab, node=self.has_pod)
        self.cluster.create_namespaces(["probe"])
        self.config_map = self.cluster.create_config_map("probe")
        if self.has_pod:
            self.cluster.run_pod("probe", "store")
        else:
            print("  pods cannot run here, so kubectl cp is NOT MEASURED", file=sys.stderr)
        self.namespaces: set[str] = set()

        self.server = Server(lab, self.cluster, variables=NO_RATE_LIMITS)
        token = self.server.token(ANA)
        self.route = self.server.gateway(token)
        self.kubeconfig = peers.kubeconfig(lab, "gateway", self.route.url, self.server.ca, {"token": token})
        self.direct = peers.Direct(lab, self.cluster, ANA, "ana")
        self.nginx = peers.nginx(lab, self.cluster, self.direct)
        self.kubectl_proxy = peers.kubectl_proxy(lab, self.direct)

    def grow(self, bindings: int, audit_rows: int) -> None:
        company = policy.Company(bindings)
        self.cluster.create_namespaces(set(company.local_namespaces) - self.namespaces)
        self.namespaces.update(company.local_namespaces)
        self.server.apply(company.objects)
        self.server.settle(self.server.apply(PROBE))
        pods = policy.names("pod", self.lab.scaled(100_000))
        self.server.fill_audit(
            audit_rows, [self.route.raw_get(f"/api/v1/namespaces/default/pods/{pod}") for pod in pods]
        )

    def figures(self) -> Iterator[Figure]:
        yield from self.idle()
        if self.has_pod:
            yield from self.copies()
        yield from self.requests()
        yield from self.watches()

    def idle(self) -> Iterator[Figure]:
        """A fresh process, since one that has just taken in a policy and a flood is not idle."""
        self.server.restart()
        until("the gateway to serve again", lambda: Client(self.route).send("GET", self.config_map)[0] == 200)
        time.sleep(2)
        yield Figure("memory, idle", self.server.process.resident(), Unit.BYTES, target=at_most(50 * MB))

    def requests(self) -> Iterator[Figure]:
        marker = self.cluster.admin.call("GET", self.config_map)["metadata"]["uid"]
        answered: Counter[int] = Counter()

        def load(route: Route, process: Process | None) -> Round:
            spent = process.cpu_seconds if process else lambda: 0.0
            before = spent()
            done = wrk.get(self.lab, route, self.config_map, self.lab.scaled(2), containing=marker)
            time.sleep(AUDIT_LAG if route is self.route else 0)
            answered[route.port] += done.answers
            return Round(done.answers / done.seconds, (spent() - before) / done.answers)

        contenders = {
            "Keelward": partial(load, self.route, self.server.process),
            "direct": partial(load, self.direct.route, None),
            "nginx": partial(load, self.nginx.route, self.nginx.process),
            "kubectl proxy": partial(load, self.kubectl_proxy.route, self.kubectl_proxy.process),
        }
        rows = self.server.audit_rows()
        # A first round opens the proxies' connections to the cluster, and the median leaves it out.
        rounds = interleave(self.lab.scaled(5, least=3), contenders)
        expect(self.server.audit_rows() - rows >= answered[self.route.port], "some requests were not audited")
        logged = (self.lab.dir / "nginx-access.log").read_bytes().count(b"\n")
        expect(logged >= answered[self.nginx.route.port], "nginx did not log every request")

        cpu = {name: median(each.cpu for each in samples) for name, samples in rounds.items()}
        rate = {name: median(each.per_second for each in samples) for name, samples in rounds.items()}
        for peer, target in [("nginx", at_most(1.5)), ("kubectl proxy", None)]:
            yield Figure(CPU, cpu["Keelward"], Unit.SECONDS, Peer(peer, cpu[peer]), target)
        for peer, target in [("direct", at_least(0.9)), ("nginx", None), ("kubectl proxy", None)]:
            yield Figure(THROUGHPUT, rate["Keelward"], Unit.PER_SECOND, Peer(peer, rate[peer]), target)

    def copies(self) -> Iterator[Figure]:
        size = self.lab.scaled(200_000_000)
        sent, returned = self.lab.dir / "sent", self.lab.dir / "returned"

        def there_and_back(kubeconfig: Path) -> float:
            # New bytes each time, so that the file of an earlier round cannot pass for this one's.
            with sent.open("r+b") as file:
                file.write(os.urandom(16))
            copy = partial(self.lab.run, "kubectl", "cp", "--kubeconfig", kubeconfig)
            seconds = timed(copy, sent, "probe/store:/tmp/file") + timed(copy, "probe/store:/tmp/file", returned)
            filecmp.clear_cache()
            expect(filecmp.cmp(sent, returned, shallow=False), f"the file came back changed through {kubeconfig.stem}")
            returned.unlink()
            return 2 * size / seconds

        sent.write_bytes(os.urandom(size))
        self.server.process.reset_peak()
        before = self.server.process.resident()
        ways = {"Keelward": self.kubeconfig, "direct": self.direct.kubeconfig}
        rounds = interleave(self.lab.scaled(3), {name: partial(there_and_back, way) for name, way in ways.items()})
        direct = Peer("direct", median(rounds["direct"]))
        yield Figure(COPY, median(rounds["Keelward"]), Unit.BYTES_PER_SECOND, direct, at_least(0.9))
        gained = self.server.process.peak() - before
        yield Figure(
            f"memory gained at the peak of {size / MB:.0f} MB copies", gained, Unit.BYTES, None, at_most(20 * MB)
        )

    def watches(self) -> Iterator[Figure]:
        watches = Watches(self.cluster, self.config_map)
        self.lab.cleanup.callback(watches.close)
        watches.open([self.route] * self.lab.scaled(5_000))
        live = watches.prove_live()
        resident = self.server.process.resident()
        watches.close()
        yield Figure(f"memory with {live:,} watches, all live", resident, Unit.BYTES, target=at_most(300 * MB))


def drift(small: Figure, large: Figure) -> Figure:
    """Compares ratios where there is a peer, which takes out whatever the machine did between the two runs."""
    assert small.target
    target = at_most(1 + DRIFT) if small.target.side == "at most" else at_least(1 - DRIFT)
    label = f"tenfold: {large.label}" + (f" / {large.peer.name}" if large.peer else "")
    return Figure(label, large.score, Unit.RATIO if large.peer else large.unit, Peer("before", small.score), target)


def run(lab: Lab) -> Iterator[Figure]:
    bench = Bench(lab)
    bindings = lab.scaled(1_000)
    bench.grow(bindings, audit_rows=0)
    small = list(bench.figures())
    yield from small

    rows = bench.server.audit_rows()
    bench.grow(GROWTH * bindings, GROWTH * rows)
    yield Figure("tenfold: bindings", GROWTH * bindings, Unit.COUNT, Peer("before", bindings))
    yield Figure("tenfold: audit rows", bench.server.audit_rows(), Unit.COUNT, Peer("before", rows))
    for before, after in zip(small, bench.figures(), strict=True):
        if before.label.startswith("memory gained"):
            # Next to nothing both times, so a ratio of the two would be noise.
            yield replace(after, label=f"tenfold: {after.label}")
        elif before.target:
            yield drift(before, after)
