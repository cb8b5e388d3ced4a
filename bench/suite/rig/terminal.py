"""A command run as a person runs it, with a terminal for its progress bar."""

import os
import pty
import select
import subprocess
import termios
import time
from dataclasses import dataclass

from ..measure import expect
from .lab import Environment, Lab, Word
from .process import memory


@dataclass(frozen=True)
class Session:
    output: str
    seconds: float
    peak_memory: int
    redraws: int


def run(lab: Lab, *command: Word, environment: Environment, statuses: tuple[int, ...] = (0,)) -> Session:
    screen, terminal = pty.openpty()
    for end in (screen, terminal):
        lab.cleanup.callback(os.close, end)
    termios.tcsetwinsize(terminal, (24, 120))
    log, shown, peak = lab.dir / "session.log", b"", 0
    began = time.perf_counter()
    with log.open("w") as output:
        child = lab.spawn(command, environment | {"TERM": "xterm"}, subprocess.DEVNULL, output.fileno(), terminal)
    while child.poll() is None:
        # Polled, because the peak that wait(2) reports is never less than the size of the parent.
        peak = max(peak, memory(child.pid, "VmHWM"))
        if select.select([screen], [], [], 0.01)[0]:
            shown += os.read(screen, 1 << 16)
    seconds = time.perf_counter() - began
    expect(child.returncode in statuses, f"{command} ended with {child.returncode}: {shown[-2000:]!r}")
    return Session(log.read_text(), seconds, peak, redraws=shown.count(b"\x1b[2K"))
