"""Policy objects, and a company's worth of them."""

import json
import random
from collections.abc import Iterable
from typing import Any

Object = dict[str, Any]

DENIES = 0.02
TEAMS_EACH = 5


def text(objects: Iterable[Object]) -> str:
    """As a List, which both Keelward and kubectl read."""
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})


def make(kind: str, name: str, **spec: object) -> Object:
    return {"apiVersion": "keelward.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def email(name: str) -> str:
    return f"{name}@acme.example"


def names(stem: str, count: int) -> list[str]:
    return [f"{stem}-{index}" for index in range(count)]


def people(stem: str, count: int) -> list[str]:
    return [email(name) for name in names(stem, count)]


def resource_group(name: str, namespaces: str = "") -> Object:
    """It holds the namespace of its own name, or else those that match a pattern."""
    return make("ResourceGroup", name, boundary="acme", namespaces=[namespaces or name])


def places(namespaces: Iterable[str]) -> list[Object]:
    """A resource group for each namespace, and their boundary."""
    return [make("Boundary", "acme", description="Everything"), *map(resource_group, namespaces)]


def role(name: str, *actions: str) -> Object:
    return make("Role", name, rules=[{"name": "all", "actions": actions}])


def binding(name: str, role: str, namespace: str, subjects: dict[str, list[str]], **more: object) -> Object:
    return make("RoleBinding", name, role=role, scope=f"/acme/{namespace}", subjects=subjects, **more)


class Company:
    """Ten bindings to a namespace and to a team, and half as many people as bindings, each in five teams."""

    def __init__(self, bindings: int) -> None:
        dice = random.Random(1)
        self.namespaces = names("ns", max(bindings // 10, 1))
        self.people = people("person", bindings // 2)
        self.teams: dict[str, list[str]] = {name: [] for name in names("team", max(bindings // 10, TEAMS_EACH))}
        teams = list(self.teams)
        for person in self.people:
            for team in dice.sample(teams, TEAMS_EACH):
                self.teams[team].append(person)

        self.objects = [*places(self.namespaces), role("sensitive", "k8s/secrets/reveal", "k8s/pods/exec")]
        self.objects += [make("Team", team, members=members) for team, members in self.teams.items()]
        for index, name in enumerate(names("binding", bindings)):
            deny = dice.random() < DENIES
            given = "sensitive" if deny else f"keelward-builtin/{dice.choice(['reader', 'contributor'])}"
            subjects = {"teams": [teams[index % len(teams)]]}
            self.objects.append(binding(name, given, dice.choice(self.namespaces), subjects, deny=deny))

    @property
    def local_namespaces(self) -> list[str]:
        """Those of one cluster in a fleet of ten."""
        return self.namespaces[::10]
