"""Simulated clusters, for a load that real API servers would not fit beside. They store objects and check nothing."""

import json
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from ..measure import Failure
from .https import HOST, Client, Route
from .lab import ROOT, Lab
from .server import Server

PREPARE = "mutation($n: String!) { prepareCluster(name: $n, uid: $n, registerWith: {}) }"
CONNECT = """mutation($n: String!, $c: String!) {
  connectCluster(name: $n, credentials: $c, registerWith: {}) { revision }
}"""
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
        """Makes each cluster with its namespaces and with Keelward installed, and connects the server to it.

        Running the installer against each would take most of a benchmark's time. So all get the objects that the server
        asks for in the first, and the projector puts the name in their ConfigMaps right.
        """
        names = list(clusters)
        installation = server.admin.graphql(PREPARE, n=names[0])
        self._client.call("POST", "/control/clusters", {"namespaces": clusters, "objects": installation})

        def connect_share(share: int) -> None:
            admin = server.api(server.admin_token)
            for name in names[share::REGISTRARS]:
                admin.graphql(CONNECT, n=name, c=self._credentials(name))

        with ThreadPoolExecutor(REGISTRARS) as pool:
            list(pool.map(connect_share, range(REGISTRARS)))

    def _credentials(self, name: str) -> str:
        """What `keelward cluster add` would send."""
        now = datetime.now(UTC)
        token = {
            "token": "unchecked",
            "anchor": {"name": "anchor", "uid": "anchor"},
            "issuedAt": now.isoformat(),
            "expiresAt": (now + timedelta(days=30)).isoformat(),
        }
        root = list(ssl.PEM_cert_to_DER_cert(self._certificate.read_text()))
        endpoint = {"server": f"{self._route.url}/clusters/{name}", "roots": [root]}
        return json.dumps(
            {"endpoint": endpoint, "uid": name, "gateway": token, "projector": token, "generation": now.isoformat()}
        )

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
