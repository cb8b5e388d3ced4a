"""A real kube-apiserver, and an admin's ways to it."""

import ssl
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from ..measure import until
from ..policy import Object
from .https import Client, Route
from .lab import ROOT, Lab, Word
from .process import memory

RBAC = "/apis/rbac.authorization.k8s.io/v1"
WRITERS = 4


class Cluster:
    def __init__(self, lab: Lab, name: str = "cluster", *, node: bool = False) -> None:
        self._lab = lab
        self.dir = lab.dir / name
        self.kubeconfig = self.dir / "admin.kubeconfig"
        self.ca = self.dir / "ca.crt"
        mode = ["--node"] if node else []
        self.process = lab.start(name, ROOT / "lab/cluster.sh", "run", self.dir, *mode, ready=r"admin\.kubeconfig\n")
        self.port = int((self.dir / "port").read_text())

        as_admin = ssl.create_default_context(cafile=self.ca)
        as_admin.load_cert_chain(self.dir / "admin.crt", self.dir / "admin.key")
        self.admin_route = Route(self.port, as_admin)
        self.admin = Client(self.admin_route)

    def api_server_memory(self) -> int:
        return memory(int((self.dir / "apiserver.pid").read_text()), "VmRSS")

    def kubectl(self, *arguments: Word) -> str:
        return self._lab.run("kubectl", "--kubeconfig", self.kubeconfig, *arguments)

    def create(self, objects: Iterable[tuple[str, Object]]) -> None:
        """Posts each object to its collection."""
        work = list(objects)

        def write(share: int) -> None:
            client = Client(self.admin_route)
            for collection, body in work[share::WRITERS]:
                client.call("POST", collection, body)

        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(write, range(WRITERS)))

    def create_namespaces(self, names: Iterable[str]) -> None:
        self.create(("/api/v1/namespaces", {"metadata": {"name": name}}) for name in names)

    def create_config_map(self, namespace: str) -> str:
        """A small object to read and watch. Gives its path."""
        collection = f"/api/v1/namespaces/{namespace}/configmaps"
        self.admin.call("POST", collection, {"metadata": {"name": "small"}, "data": {"value": "first"}})
        return f"{collection}/small"

    def run_pod(self, namespace: str, name: str) -> None:
        home = f"/api/v1/namespaces/{namespace}"
        until("a service account", lambda: self.admin.send("GET", f"{home}/serviceaccounts/default")[0] == 200)
        spec = {"containers": [{"name": "main", "image": "localhost/busybox:lab"}]}
        self.admin.call("POST", f"{home}/pods", {"metadata": {"name": name}, "spec": spec})
        until("a pod", lambda: self.admin.call("GET", f"{home}/pods/{name}")["status"]["phase"] == "Running")

    def may_read_pods(self, namespace: str, user: str, groups: Iterable[str] = ()) -> bool:
        """What the cluster's own authorizer says."""
        asked = {"namespace": namespace, "verb": "get", "resource": "pods"}
        review = {"spec": {"user": user, "groups": list(groups), "resourceAttributes": asked}}
        answer = self.admin.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return bool(answer["status"]["allowed"])
