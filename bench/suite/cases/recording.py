"""What recording costs a shell: a keystroke's echo and 200 MB of output, beside a shell that is not recorded."""

import hashlib
import json
import os
import string
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from statistics import median, quantiles

from .. import policy
from ..measure import expect, interleave, until
from ..report import MB, Figure, Peer, Unit, at_most, with_spread
from ..rig.cluster import Cluster
from ..rig.lab import Lab
from ..rig.server import Server
from ..rig.shell import Shell

ANA = policy.email("ana")
PROBE = [*policy.places(["probe"]), policy.binding("ana", "keelward-builtin/apps-operator", "probe", {"people": [ANA]})]
POD = "shell"
RECORDED, UNRECORDED = MODES = ("recorded", "unrecorded")
# The RecordingPolicy is moved on and off one cluster with one pod, because two pods differ by as much as a tenth.
SELECTORS = {RECORDED: "env=prod", UNRECORDED: "env=elsewhere"}
# What a shell prints before the measured part. Base64 has no such character.
PROMPT = "ready>"
PAUSE_BETWEEN_KEYS = 0.002
MEMORY_SAMPLES = 20


@dataclass(frozen=True)
class Flood:
    bytes_per_second: float
    # The server's resident memory before the output, and after each twentieth of it.
    memory: list[int]
    peak_memory: int


class Bench:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.cluster = Cluster(lab, node=True)
        self.cluster.create_namespaces(["probe"])
        self.cluster.run_pod("probe", POD)
        self.server = Server(lab)
        self.server.add_cluster(self.cluster, "--label", SELECTORS[RECORDED])
        self.server.settle(self.server.apply(PROBE))
        self.route = self.server.gateway(self.server.token(ANA))
        self.recorded_shells = 0

    def open(self, mode: str, script: str) -> Shell:
        """The terminal is raw, so that it neither echoes nor changes anything itself."""
        recording_policy = policy.make("RecordingPolicy", "production", clusterSelector=SELECTORS[mode])
        self.server.settle(self.server.apply([recording_policy]))
        shell = Shell(self.route, "probe", POD, f"stty raw -echo && printf '{PROMPT}' && {script}")
        shell.read_until(PROMPT.encode())
        if mode == RECORDED:
            self.recorded_shells += 1
        return shell

    def await_recordings(self) -> list[policy.Object]:
        """Waits until the last is stored, so that no work of one round falls in the next. The newest is first."""

        def listed() -> list[policy.Object]:
            return list(self.server.admin.graphql("{ recordings { id endedAt } }"))

        until("the recordings to end", lambda: all(recording["endedAt"] for recording in listed()))
        recordings = listed()
        expect(len(recordings) == self.recorded_shells, f"{len(recordings)} recordings, and not {self.recorded_shells}")
        return recordings

    def echoes(self, mode: str, keys: int) -> list[float]:
        """The round trip of each key, to a program in the pod and back."""
        shell = self.open(mode, f"dd bs=1 count={keys} 2>/dev/null && read -r _")
        seconds = []
        for letter in islice(cycle(string.ascii_lowercase), keys):
            key = letter.encode()
            began = time.perf_counter()
            shell.type(key)
            echo = shell.read()
            seconds.append(time.perf_counter() - began)
            expect(echo == key, f"{key!r} was echoed as {echo!r}")
            time.sleep(PAUSE_BETWEEN_KEYS)
        shell.type(b"\n")
        shell.await_success()
        self.await_recordings()
        return seconds

    def keystrokes(self) -> Iterator[Figure]:
        keys = self.lab.scaled(1_000, least=100)
        rounds = interleave(self.lab.scaled(7, least=3), {name: partial(self.echoes, name, keys) for name in MODES})
        for rank in (50, 99):
            recorded, unrecorded = ([quantiles(each, n=100)[rank - 1] for each in rounds[name]] for name in MODES)
            label = f"a keystroke's echo, p{rank}"
            yield Figure(label, median(recorded), Unit.SECONDS, Peer(UNRECORDED, median(unrecorded)))
            added = [ours - theirs for ours, theirs in zip(recorded, unrecorded, strict=True)]
            yield with_spread(f"added at p{rank}, over {len(added)} rounds", added, Unit.SECONDS, at_most(0.001))

    def write_text(self, size: int) -> str:
        """Puts it in the pod beforehand, so that making it is not timed. Gives its SHA-256."""
        script = f"base64 /dev/urandom | head -c {size} >/tmp/text && sha256sum /tmp/text"
        return self.cluster.kubectl("-n", "probe", "exec", POD, "--", "sh", "-c", script).split()[0]

    def flood(self, mode: str, size: int, sha256: str) -> Flood:
        # It waits at the end too, because a runtime may drop what a terminal holds when its command exits.
        shell = self.open(mode, "read -r _ && cat /tmp/text && read -r _")
        process = self.server.process
        process.reset_peak()
        memory, digest, received = [process.resident()], hashlib.sha256(), 0
        began = time.perf_counter()
        shell.type(b"\n")
        while received < size:
            output = shell.read()
            digest.update(output)
            received += len(output)
            while len(memory) <= MEMORY_SAMPLES * received // size:
                memory.append(process.resident())
        seconds = time.perf_counter() - began
        shell.type(b"\n")
        shell.await_success()
        expect(digest.hexdigest() == sha256, f"the output of the {mode} shell arrived changed")
        self.await_recordings()
        return Flood(size / seconds, memory, process.peak())

    def export(self, sha256: str) -> Iterator[Figure]:
        """Checks that the newest recording holds all that its shell printed."""
        command = [str(self.lab.keelward), "recordings", "export", self.await_recordings()[0]["id"]]
        cast = self.lab.dir / "export.cast"
        self.server.process.reset_peak()
        before, began = self.server.process.resident(), time.perf_counter()
        with cast.open("w") as file:
            child = self.lab.spawn(command, self.server.environment, subprocess.DEVNULL, file.fileno(), 2)
        expect(child.wait(600) == 0, "the export failed")
        seconds = time.perf_counter() - began
        gained = self.server.process.peak() - before

        with cast.open() as lines:
            expect(json.loads(next(lines))["version"] == 2, "the export is not asciicast v2")
            printed = "".join(data for _, kind, data in map(json.loads, lines) if kind == "o")
        _, _, text = printed.partition(PROMPT)
        expect(hashlib.sha256(text.encode()).hexdigest() == sha256, f"the export differs: it has {len(text):,} bytes")
        yield Figure("an export, which holds every byte", seconds, Unit.SECONDS)
        yield Figure("memory gained at the peak of the export", gained, Unit.BYTES)

    def output(self) -> Iterator[Figure]:
        size = self.lab.scaled(200_000_000)
        sha256 = self.write_text(size)
        rounds = interleave(3, {name: partial(self.flood, name, size, sha256) for name in MODES})

        recorded, unrecorded = ([flood.bytes_per_second for flood in rounds[name]] for name in MODES)
        peer = Peer(UNRECORDED, median(unrecorded))
        yield Figure(f"{size / MB:.0f} MB of output", median(recorded), Unit.BYTES_PER_SECOND, peer)
        ratios = [ours / theirs for ours, theirs in zip(recorded, unrecorded, strict=True)]
        yield with_spread(f"that ratio, over {len(ratios)} rounds", ratios, Unit.RATIO)

        # Later rounds could hide their growth in memory that the first has freed.
        floods = rounds[RECORDED]
        for sample in range(0, MEMORY_SAMPLES + 1, MEMORY_SAMPLES // 4):
            label = f"memory after {size * sample / MEMORY_SAMPLES / MB:.0f} MB of the first round"
            yield Figure(label, floods[0].memory[sample], Unit.BYTES)
        half = MEMORY_SAMPLES // 2
        growth = max(max(flood.memory[half:]) - max(flood.memory[:half]) for flood in floods)
        yield Figure(
            "memory in the second half above the first, worst round", growth, Unit.BYTES, None, at_most(10 * MB)
        )
        gained = max(flood.peak_memory for flood in floods) - floods[0].memory[0]
        yield Figure("memory gained at the peak of all rounds", gained, Unit.BYTES)
        yield from self.export(sha256)


def run(lab: Lab) -> Iterator[Figure]:
    if os.environ.get("KEELWARD_LAB_NO_NODE"):
        print("  pods cannot run here, so recording is NOT MEASURED", file=sys.stderr)
        return
    bench = Bench(lab)
    yield from bench.keystrokes()
    yield from bench.output()
