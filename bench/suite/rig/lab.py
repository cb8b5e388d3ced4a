"""What one benchmark runs in: a scratch folder, a clean environment, and processes that end with it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Self

from ..measure import expect, until
from .process import Process, stop

ROOT = Path(__file__).resolve().parents[3]

# No handler sees SIGKILL, but the kernel can tell the children.
LAUNCHER = ["setpriv", "--pdeathsig", "TERM"] if shutil.which("setpriv") else []

Word = str | Path
Environment = dict[str, str]


class Lab:
    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.keelward = Path(os.environ["KEELWARD_BIN"]).resolve()
        self.dir = Path(tempfile.mkdtemp(prefix="keelward-bench-"))
        self.cleanup = ExitStack()
        # The caller's own servers, clusters and proxies must be out of reach.
        foreign = re.compile("KEELWARD_.*|KUBE.*|.*_PROXY", re.IGNORECASE)
        self._environment = {name: value for name, value in os.environ.items() if not foreign.fullmatch(name)} | {
            "KUBECONFIG": os.devnull,
            "KUBERC": "off",
            "KUBECACHEDIR": str(self.dir / "kube-cache"),
            "KEELWARD_CONFIG_DIR": str(self.dir / "config"),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.cleanup.close()
        if isinstance(error, Exception):
            print(f"The logs are kept in {self.dir}", file=sys.stderr)
        else:
            shutil.rmtree(self.dir)

    def scaled(self, full: int, least: int = 1) -> int:
        return max(round(full * self.scale), least)

    def write(self, name: str, text: str) -> Path:
        path = self.dir / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *command: Word, environment: Environment | None = None, statuses: tuple[int, ...] = (0,)) -> str:
        """Runs a command to its end, and gives its output."""
        done = subprocess.run(
            [*LAUNCHER, *command],
            env=self._environment | (environment or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        shown = " ".join(map(str, command))
        expect(done.returncode in statuses, f"`{shown}` ended with {done.returncode}: {done.stderr[-2000:]}")
        return done.stdout

    def spawn(
        self, command: Sequence[Word], environment: Environment, stdin: int, stdout: int, stderr: int
    ) -> subprocess.Popen[bytes]:
        """In a session of its own, so that Ctrl-C reaches only the suite, which then stops each child in order."""
        child = subprocess.Popen(
            [*LAUNCHER, *command],
            env=self._environment | environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        self.cleanup.callback(stop, child)
        return child

    def start(self, name: str, *command: Word, ready: str, environment: Environment | None = None) -> Process:
        """Starts a server, and waits for the pattern `ready` in its log."""
        log = self.dir / f"{name}.log"
        with log.open("w") as output:
            # A cluster lives for as long as its stdin is open.
            child = self.spawn(command, environment or {}, subprocess.PIPE, output.fileno(), output.fileno())
        process = Process(child, log)
        until(name, lambda: process.logged(ready))
        return process
