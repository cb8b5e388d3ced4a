"""The projector: a first sync beside kubectl, revocations during and after it, and objects against people."""

from collections.abc import Iterator
from time import perf_counter

from .. import policy
from ..measure import expect, timed, until
from ..policy import Object
from ..report import Figure, Peer, Unit, at_most
from ..rig.cluster import RBAC, Cluster
from ..rig.lab import Lab
from ..rig.server import Server

# Roles before the bindings that name them.
KINDS = ["ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding"]
DEVELOPER = policy.role("developer", "k8s/pods/read", "k8s/pods/logs", "k8s/deployments/*", "k8s/configmaps/*")
REVOCATIONS = 5
TEAM_SIZE = 5


def projected(cluster: Cluster) -> dict[tuple[str, str, str], Object]:
    """Keelward's RBAC objects, without what the API server added to them."""
    found = {}
    for kind in KINDS:
        path = f"{RBAC}/{kind.lower()}s?labelSelector=app.kubernetes.io/managed-by=keelward"
        for item in cluster.admin.call("GET", path)["items"]:
            metadata = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace", "labels")}
            key = kind, metadata.get("namespace", ""), metadata["name"]
            found[key] = item | {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata}
    return found


def teams(namespaces: list[str], size: int) -> list[Object]:
    return [policy.make("Team", name, members=policy.people(name, size)) for name in namespaces]


def revoke(server: Server, cluster: Cluster, name: str) -> float:
    """From asking Keelward to delete a binding until the cluster's own authorizer refuses its holder."""

    def is_refused() -> bool:
        return not cluster.may_read_pods("probe", f"oidc:{policy.email(name)}")

    expect(not is_refused(), f"{name} has nothing to lose")
    began = perf_counter()
    server.admin.graphql('mutation($n: String!) { deleteObject(kind: "RoleBinding", name: $n) { revision } }', n=name)
    until("a revocation to hold", is_refused, every=0.01)
    return perf_counter() - began


def kubectl_apply(lab: Lab, namespaces: list[str], objects: list[Object]) -> float:
    cluster = Cluster(lab, "twin")
    cluster.create_namespaces(namespaces)
    seconds = timed(cluster.kubectl, "apply", "--server-side", "-f", lab.write("rbac.json", policy.text(objects)))
    expect(list(projected(cluster).values()) == objects, "kubectl did not write the same objects")
    return seconds


def run(lab: Lab) -> Iterator[Figure]:
    namespaces = policy.names("ns", lab.scaled(1_000))
    cluster = Cluster(lab)
    cluster.create_namespaces(["probe", *namespaces])
    server = Server(lab, cluster)
    leavers = policy.names("leaver", 2 * REVOCATIONS)
    held = [policy.binding(name, "developer", "probe", {"people": [policy.email(name)]}) for name in leavers]
    server.settle(server.apply([*policy.places(["probe"]), DEVELOPER, *held]))
    before = projected(cluster)

    bindings = [policy.binding(name, "developer", name, {"teams": [name]}) for name in namespaces]
    began = perf_counter()
    revision = server.apply([*policy.places(namespaces), *teams(namespaces, TEAM_SIZE), *bindings])
    during = [revoke(server, cluster, leavers.pop())]
    while len(during) < REVOCATIONS and not server.is_enforced(revision):
        during.append(revoke(server, cluster, leavers.pop()))
    server.settle(revision)
    first_sync = perf_counter() - began

    written = [item for key, item in projected(cluster).items() if key not in before]
    for name in namespaces:
        expect(cluster.may_read_pods(name, "oidc:member", [f"team:{name}"]), f"the team of {name} has no access")
    after = [revoke(server, cluster, leavers.pop()) for _ in range(REVOCATIONS)]

    with_few = len(projected(cluster))
    server.settle(server.apply(teams(namespaces, 10 * TEAM_SIZE)))
    with_many = len(projected(cluster))

    server.process.stop()
    cluster.process.stop()
    kubectl = Peer("kubectl apply", kubectl_apply(lab, namespaces, written))

    label = f"first sync: {len(namespaces):,} namespaces, {len(written):,} objects"
    yield Figure(label, first_sync, Unit.SECONDS, kubectl, at_most(1.5))
    yield Figure(f"a revocation during it, slowest of {len(during)}", max(during), Unit.SECONDS, target=at_most(1))
    yield Figure(f"a revocation after it, slowest of {len(after)}", max(after), Unit.SECONDS, target=at_most(1))
    people = TEAM_SIZE * len(namespaces)
    fewer = Peer(f"{people:,} people", with_few)
    yield Figure(f"objects for {10 * people:,} people", with_many, Unit.COUNT, fewer, at_most(1))
