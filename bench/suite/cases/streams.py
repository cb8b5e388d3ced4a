"""Among 1,000 open watches, how soon a tenth close when their right ends, in each way that a right can end."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from .. import policy
from ..measure import expect
from ..report import Figure, Unit, at_most
from ..rig.cluster import Cluster
from ..rig.lab import Lab
from ..rig.server import Server
from ..rig.watches import Watches

READER = "keelward-builtin/reader"
BYSTANDERS = policy.people("bystander", 50)

# Each takes a right from the person of that name, and gives the moment from which the delay counts.
Ending = Callable[[Server, str], float]


def team(name: str, *members: str) -> policy.Object:
    return policy.make("Team", name, members=[policy.email("colleague"), *members])


def reading(name: str, **more: object) -> policy.Object:
    return policy.binding(name, READER, "probe", {"teams": [name]}, **more)


def lock(server: Server, name: str) -> float:
    asked = time.time()
    server.lock(policy.email(name))
    return asked


def deny(server: Server, name: str) -> float:
    asked = time.time()
    server.apply([policy.binding(f"no-{name}", READER, "probe", {"teams": [name]}, deny=True)])
    return asked


def remove_from_team(server: Server, name: str) -> float:
    asked = time.time()
    server.apply([team(name)])
    return asked


def revoke_token(server: Server, name: str) -> float:
    [token] = server.admin.graphql("query($p: String) { tokens(principal: $p) { id } }", p=policy.email(name))
    asked = time.time()
    server.admin.graphql("mutation($id: String!) { revokeToken(id: $id) { id } }", id=token["id"])
    return asked


def expire(server: Server, name: str) -> float:
    moment = math.ceil(time.time() + 1)
    server.apply([reading(name, expiresAt=datetime.fromtimestamp(moment, UTC).isoformat())])
    return moment


ENDINGS: dict[str, Ending] = {
    "a lock": lock,
    "a deny": deny,
    "removal from a team": remove_from_team,
    "a revoked token": revoke_token,
    "an expiry": expire,
}


def run(lab: Lab) -> Iterator[Figure]:
    total = lab.scaled(1_000, least=10)
    share = total // 10
    cluster = Cluster(lab)
    cluster.create_namespaces(["probe"])
    watches = Watches(cluster, cluster.create_config_map("probe"))
    server = Server(lab, cluster)
    lab.cleanup.callback(watches.close)

    leavers = policy.names("leaver", len(ENDINGS))
    objects = [*policy.places(["probe"]), team("bystanders", *BYSTANDERS), reading("bystanders")]
    for name in leavers:
        objects += [team(name, policy.email(name)), reading(name)]
    server.settle(server.apply(objects))
    routes = [server.gateway(server.token(person)) for person in BYSTANDERS]
    watches.open(routes[index % len(routes)] for index in range(total - share))

    for name, (cause, end_right) in zip(leavers, ENDINGS.items(), strict=True):
        affected = watches.open([server.gateway(server.token(policy.email(name)))] * share)
        watches.prove_live()
        moment = end_right(server, name)
        ends = watches.await_end(affected)
        expect(min(ends) >= moment, f"a watch ended before {cause}")
        label = f"{share:,} of {total:,} close after {cause}"
        yield Figure(label, max(ends) - moment, Unit.SECONDS, target=at_most(1))

    yield Figure("the others, live after all of that", watches.prove_live(), Unit.COUNT)
