"""Keelward as it is deployed: one server on SQLite, or two replicas on PostgreSQL."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..measure import until
from ..report import Result, prefixed
from .databases import Database, Postgres, Sqlite
from .lab import Environment, Lab
from .server import Server

STEADY_SECONDS = 3


@dataclass(frozen=True)
class Deployment:
    database: Database
    replicas: list[Server]

    @property
    def first(self) -> Server:
        return self.replicas[0]

    def cpu_seconds(self) -> float:
        """That of the replicas, without PostgreSQL's."""
        return sum(replica.process.cpu_seconds() for replica in self.replicas)

    def cores_used(self, seconds: float) -> float:
        """Waits, and gives the share of a core that the replicas and their database used meanwhile."""
        before = self.cpu_seconds() + self.database.cpu_seconds()
        time.sleep(seconds)
        return (self.cpu_seconds() + self.database.cpu_seconds() - before) / seconds

    def projected_clusters(self) -> list[float] | None:
        """How many each replica projects, or None if the binary does not say."""
        counts = []
        for replica in self.replicas:
            count = replica.metric("keelward_projected_clusters")
            if count is None:
                return None
            counts.append(count)
        return counts

    def await_shared(self, clusters: int) -> None:
        """Waits until every cluster has a projector, and none has passed to another replica for a while."""
        if self.projected_clusters() is None:
            return

        def is_steady() -> bool:
            before = self.projected_clusters()
            time.sleep(STEADY_SECONDS)
            return before == self.projected_clusters() and sum(before or []) == clusters

        until("the replicas to share the clusters", is_steady, every=0, patience=60)

    def stop(self) -> None:
        for replica in self.replicas:
            replica.process.stop()

    def restart(self) -> None:
        for replica in self.replicas:
            replica.restart()
            replica.await_ready()


def on_sqlite(lab: Lab, variables: Environment | None = None) -> Deployment:
    server = Server(lab, variables=variables)
    return Deployment(Sqlite(server.data / "keelward.db"), [server])


def on_postgres(lab: Lab, variables: Environment | None = None) -> Deployment:
    database = Postgres(lab)
    first = Server(lab, variables={"KEELWARD_DATABASE_URL": database.url} | (variables or {}))
    second = Server(lab, replica_of=first)
    second.await_ready()
    return Deployment(database, [first, second])


def on_each_database(
    lab: Lab, measure: Callable[[Lab, Deployment], Iterator[Result]], variables: Environment | None = None
) -> Iterator[Result]:
    """Each has a lab of its own, so that nothing of the first runs during the second."""
    for deploy in (on_sqlite, on_postgres):
        with Lab(lab.scale) as own_lab:
            deployment = deploy(own_lab, variables)
            yield from prefixed(deployment.database.name, measure(own_lab, deployment))
