"""Simulated clusters, for a load that real API servers would not fit beside. They store objects and check nothing."""

import base64
import json
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from ..measure import Failure
from ..policy import Object
from .https import HOST, Client, Route
from .lab import ROOT, Lab
from .process import Process
from .server import Server

REGISTER = "mutation($n: String!, $k: String!) { registerCluster(name: $n, kubeconfig: $k) { revision } }"
ENROL = "mutation($n: String!) { enrolAgent(name: $n, registerWith: {}, deployment: false) { objects } }"
REGISTRARS = 4


def _path_of(item: Object) -> str:
    metadata = item["metadata"]
    root = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    home = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"{root}{home}/{item['kind'].lower()}s/{metadata['name']}"


class Simulator:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.certificate, self.key = lab.dir / "simulator.crt", lab.dir / "simulator.key"
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", str(self.key)]
        extensions = ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
        lab.run("openssl", "req", "-x509", *new_key, *extensions, "-subj", "/CN=simulator", "-out", self.certificate)
        script = ROOT / "bench/node/simulator/main.ts"
        self._process = lab.start(
            "simulator", "node-bench", script, self.certificate, self.key, ready=r"simulating on .*\n"
        )
        self._route = Route(self._process.port(), ssl.create_default_context(cafile=self.certificate))
        self._client = Client(self._route)

    def register(self, server: Server, clusters: Mapping[str, Sequence[str]]) -> None:
        """Makes each cluster with its namespaces, and has the server install itself there."""
        self._client.call("POST", "/control/clusters", clusters)
        names = list(clusters)

        def register_share(share: int) -> None:
            admin = server.api(server.admin_token)
            for name in names[share::REGISTRARS]:
                admin.graphql(REGISTER, n=name, k=self._kubeconfig(name))

        with ThreadPoolExecutor(REGISTRARS) as pool:
            list(pool.map(register_share, range(REGISTRARS)))

    def register_for_agents(self, server: Server, clusters: Mapping[str, Sequence[str]], url: str, ca: Path) -> None:
        """The same for agents, which are told to dial `url` and to trust `ca` there. It starts none."""
        self._client.call("POST", "/control/clusters", clusters)
        told = {"server": url.encode(), "ca.crt": ca.read_bytes()}
        for name in clusters:
            for item in server.admin.graphql(ENROL, n=name)["objects"]:
                if item["metadata"]["name"] == "keelward-agent-enrolment":
                    item["data"] |= {key: base64.b64encode(value).decode() for key, value in told.items()}
                self._client.call("PATCH", f"/clusters/{name}{_path_of(item)}", item)

    def start_agent(self, cluster: str, number: int = 0) -> Process:
        """A real agent's process. It returns at once."""
        kubeconfig = self._lab.write(f"agents/{cluster}.kubeconfig", self._kubeconfig(cluster))
        agent = self._lab.start(
            f"agents/{cluster}-{number}", self._lab.keelward, "agent", "--kubeconfig", kubeconfig, ready=""
        )
        # Asked to stop, each would take two seconds over it.
        self._lab.cleanup.callback(agent.kill)
        return agent

    def _kubeconfig(self, name: str) -> str:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": f"{self._route.url}/clusters/{name}", "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": "unchecked"}}],
        }
        return json.dumps(config)

    def set_config_map(self, cluster: str, path: str, value: str) -> None:
        self._client.call("PATCH", f"/clusters/{cluster}{path}", {"data": {"value": value}})

    def rbac_writes(self) -> dict[str, int]:
        """How many each cluster has been sent."""
        return dict(self._client.call("GET", "/control/writes"))

    def clusters_binding(self, subject: str) -> int:
        """How many have a binding that names this user or group."""
        return int(self._client.call("GET", f"/control/bound?subject={quote(subject)}")["clusters"])

    def expect_all_served(self) -> None:
        if unserved := self._process.logged(r"not simulated: .*"):
            raise Failure(unserved[0])
