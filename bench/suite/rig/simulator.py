"""Simulated clusters, for a load that real API servers would not fit beside. They store objects and check nothing."""

import base64
import json
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from ..measure import Failure
from .https import HOST, Client, Route
from .lab import ROOT, Lab
from .server import Server

REGISTER = "mutation($n: String!, $k: String!) { registerCluster(name: $n, kubeconfig: $k) { revision } }"
REGISTRARS = 4


class Simulator:
    def __init__(self, lab: Lab) -> None:
        self._certificate, key = lab.dir / "simulator.crt", lab.dir / "simulator.key"
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", str(key)]
        extensions = ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
        lab.run("openssl", "req", "-x509", *new_key, *extensions, "-subj", "/CN=simulator", "-out", self._certificate)
        script = ROOT / "bench/node/simulator/main.ts"
        self._process = lab.start(
            "simulator", "node-bench", script, self._certificate, key, ready=r"simulating on .*\n"
        )
        self._route = Route(self._process.port(), ssl.create_default_context(cafile=self._certificate))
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

    def _kubeconfig(self, name: str) -> str:
        authority = base64.b64encode(self._certificate.read_bytes()).decode()
        cluster = {"server": f"{self._route.url}/clusters/{name}", "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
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
