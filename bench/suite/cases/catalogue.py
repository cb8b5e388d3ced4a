"""Among 100,000 configs: a narrow reader's page beside an admin's, and writers while a Scope changes."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from statistics import median

from .. import policy
from ..measure import expect, interleave, timed
from ..policy import Object
from ..report import Figure, Peer, Unit, at_most
from ..rig.https import Client
from ..rig.lab import Lab
from ..rig.server import Server

PAGE = 100
EACH_TENANT = 200
BATCH = 5_000
# Each reader's Scope selects the first tenant's configs, in another way.
READERS = {
    "a tag's value": {"tagSelector": "tenant=tenant-0"},
    "a name prefix": {"name": "tenant-0-*"},
    "a label's presence": {"labelSelector": "pilot"},
}


def config(index: int, tenants: int) -> Object:
    """The tenants take turns in the order of IDs, so that no reader's page lies in one place."""
    tenant = f"tenant-{index % tenants}"
    return {
        "type": "config",
        "id": f"{index:06}",
        "name": f"{tenant}-service-{index}",
        "subtype": "Deployment",
        "agent": f"agent-{index % 10}",
        "tags": {"tenant": tenant, "region": f"region-{index % 7}"},
        "labels": {} if index % tenants else {"pilot": "yes"},
        "data": {"replicas": 3, "image": f"service:{index}"},
    }


def push(client: Client, configs: list[Object]) -> None:
    stored = client.graphql("mutation($items: [JSON!]!) { pushCatalogue(items: $items) }", items=configs)
    expect(stored == len(configs), f"{stored} of {len(configs)} configs were stored")


def scope(name: str, target: dict[str, str]) -> Object:
    return policy.make("Scope", name, targets=[{"config": target}])


def reader(server: Server, name: str, target: dict[str, str]) -> Client:
    subjects, constraint = {"people": [policy.email(name)]}, {"resource": {"scopeRef": name}}
    binding = policy.make("RoleBinding", name, role="keelward-builtin/viewer", subjects=subjects, constraint=constraint)
    server.apply([scope(name, target), binding])
    return server.api(server.token(policy.email(name)))


def page(client: Client, expected: list[Object]) -> float:
    began = time.perf_counter()
    found = client.graphql("query($n: Int!) { catalogue(first: $n) { items { id name tags data } next } }", n=PAGE)
    seconds = time.perf_counter() - began
    expect([item["id"] for item in found["items"]] == [item["id"] for item in expected[:PAGE]], "a page is wrong")
    return seconds


def slowest_write(writer: Client, item: Object, meanwhile: Callable[[], None]) -> float:
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(meanwhile)
        seconds = [timed(push, writer, [item])]
        while not other.done():
            seconds.append(timed(push, writer, [item]))
        other.result()
    return max(seconds)


def run(lab: Lab) -> Iterator[Figure]:
    count = lab.scaled(100_000)
    tenants = count // EACH_TENANT
    configs = [config(index, tenants) for index in range(count)]
    server = Server(lab)
    for start in range(0, count, BATCH):
        push(server.admin, configs[start : start + BATCH])

    readers = {how: reader(server, f"reader-{index}", target) for index, (how, target) in enumerate(READERS.items())}
    pages = {how: partial(page, client, configs[::tenants]) for how, client in readers.items()}
    rounds = interleave(lab.scaled(21, least=5), pages | {"admin": partial(page, server.admin, configs)})
    admin = Peer("an admin's", median(rounds["admin"]))
    for how in READERS:
        yield Figure(f"a page of {count:,} configs, by {how}", median(rounds[how]), Unit.SECONDS, admin, at_most(3))

    def change(versions: list[Object]) -> None:
        for version in versions:
            server.apply([version])
            time.sleep(0.05)

    # Any change of policy takes the database's lock for a moment. A Scope's must cost no more for the rows it covers.
    scopes = [scope("reader-0", target) for target in ({"name": "*"}, {"tagSelector": "tenant=tenant-1"})]
    teams = [policy.make("Team", "others", members=policy.people("other", size)) for size in (1, 2)]
    writer, items = server.api(server.admin_token), cycle(configs)
    writes = interleave(
        lab.scaled(15, least=5),
        {
            "scope": lambda: slowest_write(writer, next(items), partial(change, scopes)),
            "team": lambda: slowest_write(writer, next(items), partial(change, teams)),
        },
    )
    page(readers["a tag's value"], configs[1::tenants])
    control = Peer("while a Team does", median(writes["team"]))
    yield Figure("the slowest write while a Scope changes", median(writes["scope"]), Unit.SECONDS, control, at_most(2))
