"""How long a Template of 1,000 teams takes to apply, beside the objects that it stands for."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from ..measure import expect, interleave, timed
from ..report import Figure, Peer, Unit, at_most
from ..rig.lab import ROOT, Lab
from ..rig.server import Server

ROUNDS = 7
OBJECTS_OF_A_TEAM = 7
CREDENTIALS = {"SSO_SECRET": "unused", "SLACK_TOKEN": "unused"}


def company(teams: int) -> str:
    """The example company, with other teams in place of its own."""
    text = re.sub(r"    - \{name: .*, lead: .*\n", "", (ROOT / "examples/company.yaml").read_text())
    entries = "".join(f"    - {{name: team{n}, lead: lead{n}@acme.example}}\n" for n in range(teams))
    return text.replace("  entries:\n", f"  entries:\n{entries}")


class Variant:
    """The policy and the same with one more team, either as a Template or expanded."""

    def __init__(self, lab: Lab, teams: int, *, expanded: bool) -> None:
        self._lab = lab
        self._teams = teams
        self._files = [self._write(count, expanded=expanded) for count in (teams, teams + 1)]

    def _write(self, teams: int, *, expanded: bool) -> Path:
        template = self._lab.write(f"template-{teams}.yaml", company(teams))
        if not expanded:
            return template
        return self._lab.write(f"expanded-{teams}.yaml", self._lab.run(self._lab.keelward, "expand", "-f", template))

    def apply_both(self) -> tuple[float, float]:
        """The seconds of a first apply to a new server, and of the apply that adds a team."""
        server = Server(self._lab)
        first = timed(self._apply, server, self._files[0], OBJECTS_OF_A_TEAM * self._teams)
        second = timed(self._apply, server, self._files[1], OBJECTS_OF_A_TEAM)
        server.process.stop()
        return first, second

    def _apply(self, server: Server, file: Path, least_changes: int) -> None:
        command = (self._lab.keelward, "apply", "-f", file, "-o", "json")
        changes = json.loads(self._lab.run(*command, environment=server.environment | CREDENTIALS))["changes"]
        expect(len(changes) >= least_changes, f"{file.name} changed only {len(changes)} objects")


def run(lab: Lab) -> Iterator[Figure]:
    teams = lab.scaled(1_000, least=20)
    template, expansion = Variant(lab, teams, expanded=False), Variant(lab, teams, expanded=True)
    rounds = interleave(ROUNDS, {"template": template.apply_both, "expansion": expansion.apply_both})
    for index, label in enumerate([f"first apply of {teams:,} teams", "adding one team"]):
        seconds = {name: median(times[index] for times in taken) for name, taken in rounds.items()}
        peer = Peer("its expansion", seconds["expansion"])
        yield Figure(label, seconds["template"], Unit.SECONDS, peer, at_most(1.5))
