"""`keelward serve` with its defaults, and the first admin's ways to it."""

import secrets
import ssl
from collections.abc import Iterable, Sequence

from .. import policy
from ..measure import expect, until
from . import wrk
from .cluster import Cluster
from .https import HOST, Client, Route, bearer
from .lab import Lab, Word
from .process import Process

CLUSTER = "prod"


class Server:
    def __init__(self, lab: Lab, cluster: Cluster | None = None) -> None:
        self._lab = lab
        self._data = lab.dir / "data"
        self._key = secrets.token_urlsafe(32)
        self.process = self._start(port=0)
        self.port = self.process.port()
        self.ca = self._data / "ca.crt"
        self._tls = ssl.create_default_context(cafile=self.ca)
        self.admin_token = (self._data / "admin.token").read_text().strip()
        self.admin = self.api(self.admin_token)
        self.environment = {
            "KEELWARD_SERVER": f"https://{HOST}:{self.port}",
            "KEELWARD_CA_FILE": str(self.ca),
            "KEELWARD_TOKEN": self.admin_token,
        }
        if cluster:
            self.cli("cluster", "add", CLUSTER, "--kubeconfig", cluster.kubeconfig)

    def _start(self, port: int) -> Process:
        command: list[Word] = [self._lab.keelward, "serve", "--data-dir", self._data, "--listen", f"{HOST}:{port}"]
        key = {"KEELWARD_ENCRYPTION_KEY": self._key}
        return self._lab.start("keelward", *command, ready=r"serving on .*\n", environment=key)

    def restart(self) -> None:
        self.process.stop()
        self.process = self._start(self.port)

    def cli(self, *arguments: Word) -> str:
        return self._lab.run(self._lab.keelward, *arguments, environment=self.environment)

    def api(self, token: str) -> Client:
        return Client(Route(self.port, self._tls, headers=[bearer(token)]))

    def gateway(self, token: str) -> Route:
        return Route(self.port, self._tls, f"/k8s/{CLUSTER}", [bearer(token)])

    def token(self, principal: str) -> str:
        return str(
            self.admin.graphql("mutation($p: String) { createToken(principal: $p) { secret } }", p=principal)["secret"]
        )

    def apply(self, objects: Iterable[policy.Object]) -> int:
        """Gives the new revision."""
        query = 'mutation($text: String!) { apply(sources: [{name: "bench.json", text: $text}]) { revision } }'
        return int(self.admin.graphql(query, text=policy.text(objects))["revision"])

    def is_enforced(self, revision: int) -> bool:
        """The server answers as soon as the cluster's RBAC holds the revision, or else after a second."""
        [cluster] = self.admin.graphql("query($r: Int!) { enforcement(revision: $r) { enforced } }", r=revision)
        return bool(cluster["enforced"])

    def settle(self, revision: int) -> None:
        until("the cluster to enforce the policy", lambda: self.is_enforced(revision), every=0.01, patience=600)

    def audit_rows(self) -> int:
        """Records are numbered from one, and none is removed here."""
        return int(self.admin.graphql("{ audit(first: 1) { id } }")[-1]["id"])

    def fill_audit(self, rows: int, refused: Sequence[str]) -> None:
        """Sends raw requests until the log has so many rows. Refusals are the quickest, as they skip the cluster."""
        while (held := self.audit_rows()) < rows:
            wrk.be_refused(self._lab, Route(self.port, self._tls), refused, rows - held)
            expect(self.audit_rows() > held, "refusals are not being recorded")
