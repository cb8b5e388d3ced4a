"""A simulated cluster with one ConfigMap, and people who may read it through the gateway."""

from collections.abc import Sequence
from functools import partial

from .. import policy
from ..measure import until
from .bystanders import Read
from .deployment import Deployment
from .https import Client
from .lab import Lab
from .server import CLUSTER
from .simulator import Simulator

CONFIG_MAPS = "/api/v1/namespaces/probe/configmaps"
CONFIG_MAP = f"{CONFIG_MAPS}/small"
BYSTANDER = policy.email("bystander")
READ_TIMEOUT = 30


class Probe:
    def __init__(self, lab: Lab, deployment: Deployment, people: Sequence[str] = ()) -> None:
        self._deployment = deployment
        server = deployment.first
        self.simulator = Simulator(lab)
        self.simulator.register(server, {CLUSTER: ["probe"]})
        self.simulator.set_config_map(CLUSTER, CONFIG_MAP, "first")

        readers = [BYSTANDER, *people]
        self.tokens = {person: server.token(person) for person in readers}
        binding = policy.binding("probe", "keelward-builtin/reader", "probe", {"people": readers})
        server.settle(server.apply([*policy.places(["probe"]), binding]))
        self.await_served()

    def await_served(self) -> None:
        reads = self.reads(BYSTANDER)
        until("every replica to serve the cluster", lambda: all(read() == 200 for read in reads), patience=30)
        self.simulator.expect_all_served()

    def reads(self, person: str) -> list[Read]:
        """The person's read of the ConfigMap, on each replica."""
        routes = [replica.gateway(self.tokens[person]) for replica in self._deployment.replicas]
        return [partial(Client(route, READ_TIMEOUT).status, CONFIG_MAP) for route in routes]
