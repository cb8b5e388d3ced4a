"""How `lint` and `diff` grow with the policy, and whether the limit on objects holds for what is stored."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from .. import policy
from ..measure import expect, interleave, timed
from ..policy import Object
from ..report import Figure, Peer, Unit, at_most
from ..rig.lab import Lab
from ..rig.server import APPLY, Server

GROWTH = 10
ABOUT_LINEAR = at_most(1.5 * GROWTH)
ROUNDS = 3
OBJECT_LIMIT = 200_000


def with_bindings_changed(objects: list[Object], every: int, change: Object) -> list[Object]:
    """Gives new fields to the spec of every so-manyth binding that allows."""
    changed = []
    for index, item in enumerate(objects):
        if item["kind"] == "RoleBinding" and not item["spec"]["deny"] and index % every == 0:
            item = item | {"spec": item["spec"] | change}
        changed.append(item)
    return changed


def with_teams_misspelt(objects: list[Object]) -> list[Object]:
    """Every binding names a team that does not exist, and that one letter would mend."""
    changed = []
    for item in objects:
        if item["kind"] == "RoleBinding":
            [team] = item["spec"]["subjects"]["teams"]
            item = item | {"spec": item["spec"] | {"subjects": {"teams": [team.replace("team", "tean")]}}}
        changed.append(item)
    return changed


class Policies:
    """A company's policy of one size, and its variants, as files."""

    def __init__(self, lab: Lab, bindings: int) -> None:
        self._lab = lab
        self.bindings = bindings
        objects = policy.Company(bindings).objects
        self._original = self._write("original", objects)
        self._misspelt = self._write("misspelt", with_teams_misspelt(objects))
        self._proposed = self._write("proposed", with_bindings_changed(objects, 10, {"role": "keelward-builtin/owner"}))

    def _write(self, variant: str, objects: list[Object]) -> Path:
        return self._lab.write(f"{variant}-{self.bindings}.json", policy.text(objects))

    def lint(self) -> None:
        output = self._lab.run(self._lab.keelward, "lint", "-f", self._misspelt, "-o", "json")
        warned = output.count("there is no team")
        expect(warned == self.bindings, f"lint warned of {warned} unknown teams in {self.bindings} bindings")

    def diff(self) -> None:
        output = self._lab.run(
            self._lab.keelward, "diff", "-f", self._proposed, "--against", self._original, "-o", "json"
        )
        expect(json.loads(output)["shifts"], "diff found that nobody gains anything")


def objects_stored_over_the_limit(lab: Lab) -> int:
    """Applies two policies that are each within the limit, and together over it. No scale shrinks the limit."""
    server = Server(lab)
    half = OBJECT_LIMIT // 2 + 1
    server.apply(policy.make("Boundary", name) for name in policy.names("first", half))
    second = policy.text(policy.make("Boundary", name) for name in policy.names("second", half))
    _, error = server.admin.try_graphql(APPLY, text=second)
    if error:
        expect("limit" in error, f"the second apply failed for another reason: {error}")
        return 0
    return 2 * half - OBJECT_LIMIT


def run(lab: Lab) -> Iterator[Figure]:
    small = Policies(lab, lab.scaled(1_000, least=50))
    large = Policies(lab, GROWTH * small.bindings)
    for label, command in [("lint with unknown teams", Policies.lint), ("diff", Policies.diff)]:
        rounds = interleave(ROUNDS, {"small": partial(timed, command, small), "large": partial(timed, command, large)})
        peer = Peer(f"{small.bindings:,} bindings", median(rounds["small"]))
        yield Figure(f"{label}, {large.bindings:,} bindings", median(rounds["large"]), Unit.SECONDS, peer, ABOUT_LINEAR)

    excess = objects_stored_over_the_limit(lab)
    yield Figure(f"objects stored over the limit of {OBJECT_LIMIT:,}", excess, Unit.COUNT, target=at_most(0))
