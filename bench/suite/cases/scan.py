"""`keelward scan` of 10,000 bindings, beside kubectl merely fetching them."""

import json
import re
from collections.abc import Iterator
from statistics import median
from time import perf_counter

from .. import policy
from ..measure import expect, interleave
from ..policy import Object
from ..report import Figure, Peer, Unit, at_most
from ..rig.cluster import RBAC, Cluster
from ..rig.lab import Lab

RULES = {
    "secrets": {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]},
    "shells": {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["create"]},
    "services": {"apiGroups": [""], "resources": ["services"], "verbs": ["get", "list"]},
}
HARMLESS = "services"
# Dealt out in turn, so that a fifth of the bindings are findings.
ROLES = ["secrets", "shells", *[HARMLESS] * 8]


def role_binding(user: str, role: str) -> Object:
    return {
        "metadata": {"name": user.partition("@")[0]},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }


def run(lab: Lab) -> Iterator[Figure]:
    count = lab.scaled(10_000)
    namespaces = policy.names("ns", count // 100)
    holds = {user: ROLES[index % len(ROLES)] for index, user in enumerate(policy.people("user", count))}
    cluster = Cluster(lab)
    cluster.create_namespaces(namespaces)
    cluster.create(
        (f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": [rule]}) for name, rule in RULES.items()
    )
    cluster.create(
        (f"{RBAC}/namespaces/{namespaces[index * len(namespaces) // count]}/rolebindings", role_binding(user, role))
        for index, (user, role) in enumerate(holds.items())
    )

    def scan() -> float:
        began = perf_counter()
        # A finding may be status 1.
        found = lab.run(lab.keelward, "scan", "--kubeconfig", cluster.kubeconfig, "-o", "json", statuses=(0, 1))
        seconds = perf_counter() - began
        risky = {user for user, role in holds.items() if role != HARMLESS}
        expect(set(re.findall(r"user-\d+@acme\.example", found)) == risky, "scan did not name just the risky users")
        return seconds

    def get() -> float:
        began = perf_counter()
        found = cluster.kubectl("get", "rolebindings", "--all-namespaces", "-o", "json")
        seconds = perf_counter() - began
        expect(
            sum(item["metadata"]["namespace"] in namespaces for item in json.loads(found)["items"]) == count,
            "kubectl missed some",
        )
        return seconds

    rounds = interleave(3, {"scan": scan, "get": get})
    kubectl = Peer("kubectl get", median(rounds["get"]))
    yield Figure(f"scan of {count:,} bindings", median(rounds["scan"]), Unit.SECONDS, kubectl, at_most(2))
