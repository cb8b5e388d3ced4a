"""JSON over a kept-alive HTTPS connection, so that a timing holds no handshake and no process start."""

import http.client
import json
import select
import ssl
from dataclasses import dataclass, field
from typing import Any

from ..measure import expect

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Route:
    """A way to an API: where, and as whom. Without `tls` it is plain HTTP."""

    port: int
    tls: ssl.SSLContext | None
    prefix: str = ""
    headers: list[tuple[str, str]] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{HOST}:{self.port}{self.prefix}"

    def raw_get(self, path: str) -> str:
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers)
        return f"GET {self.prefix}{path} HTTP/1.1\r\nHost: {HOST}:{self.port}\r\n{headers}\r\n"


def bearer(token: str) -> tuple[str, str]:
    return "Authorization", f"Bearer {token}"


class Client:
    """For one thread."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._connection = http.client.HTTPSConnection(HOST, route.port, context=route.tls, timeout=300)

    def send(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        connection = self._connection
        if connection.sock and _has_hung_up(connection.sock):
            connection.close()
        data = b"" if body is None else json.dumps(body).encode()
        sort = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.putrequest(method, self._route.prefix + path)
        for name, value in [*self._route.headers, ("Content-Type", sort), ("Content-Length", str(len(data)))]:
            connection.putheader(name, value)
        connection.endheaders(data)
        response = connection.getresponse()
        return response.status, response.read()

    def call(self, method: str, path: str, body: object = None) -> Any:
        status, answer = self.send(method, path, body)
        expect(status < 300, f"{method} {path} gave {status}: {answer[:500]!r}")
        return json.loads(answer)

    def allowed(self, path: str) -> bool:
        status, answer = self.send("GET", path)
        expect(status in (200, 403), f"GET {path} gave {status}: {answer[:500]!r}")
        return status == 200

    def graphql(self, query: str, **variables: object) -> Any:
        """The value of the query's one field."""
        answer = self.call("POST", "/graphql", {"query": query, "variables": variables})
        expect("errors" not in answer, f"{query} gave {str(answer.get('errors'))[:2000]}")
        [value] = answer["data"].values()
        return value


def _has_hung_up(idle: ssl.SSLSocket) -> bool:
    poll = select.poll()
    poll.register(idle, select.POLLIN)
    return bool(poll.poll(0))
