"""Many watches of one ConfigMap, each on a TLS connection of its own."""

import secrets
import selectors
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ..measure import Failure, expect
from .cluster import Cluster
from .https import HOST, Route

PATIENCE = 60
OPENERS = 8
LAST_CHUNK = b"\r\n0\r\n\r\n"


class Watch:
    def __init__(self, route: Route, path: str) -> None:
        assert route.tls
        connection = socket.create_connection((HOST, route.port), PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = route.tls.wrap_socket(connection, server_hostname=HOST)
        self.socket.sendall(route.raw_get(path).encode())
        self.heard = self.socket.recv(4096)
        expect(self.heard.startswith(b"HTTP/1.1 200"), f"a watch was answered with {self.heard[:500]!r}")
        self.socket.setblocking(False)
        self.ended = False

    def read(self) -> None:
        try:
            while data := self.socket.recv(1 << 14):
                self.heard += data
            self.ended = True
        except ssl.SSLWantReadError:
            self.ended = self.heard.endswith(LAST_CHUNK)
        except OSError:
            self.ended = True


class Watches:
    def __init__(self, cluster: Cluster, config_map: str) -> None:
        self._cluster = cluster
        self._config_map = config_map
        self._selector = selectors.DefaultSelector()
        self._open: set[Watch] = set()

    def __len__(self) -> int:
        return len(self._open)

    def open(self, routes: Iterable[Route]) -> set[Watch]:
        collection, _ = self._config_map.rsplit("/", 1)
        path = f"{collection}?watch=true&resourceVersion=0&timeoutSeconds=3600"
        with ThreadPoolExecutor(OPENERS) as pool:
            opened = set(pool.map(lambda route: Watch(route, path), routes))
        for watch in opened:
            self._selector.register(watch.socket, selectors.EVENT_READ, watch)
        self._open |= opened
        return opened

    def close(self) -> None:
        for watch in list(self._open):
            self._drop(watch)

    def prove_live(self) -> int:
        """Changes the ConfigMap, and counts the watches that hear of it. All must."""
        news = secrets.token_hex(8)
        self._cluster.admin.call("PATCH", self._config_map, {"data": {"value": news}})
        silent = set(self._open)
        for watch in self._read_while(silent, "hear of a change"):
            expect(not watch.ended, "a watch ended whose right had not")
            if news.encode() in watch.heard:
                silent.discard(watch)
                watch.heard = b""
        return len(self._open)

    def await_end(self, affected: set[Watch]) -> list[float]:
        """When each was seen to end, by the wall clock, which is the one that an expiry goes by."""
        remaining, ends = set(affected), []
        for watch in self._read_while(remaining, "end"):
            if watch.ended:
                expect(watch in remaining, "a watch ended whose right had not")
                ends.append(time.time())
                remaining.remove(watch)
                self._drop(watch)
        return ends

    def _read_while(self, awaited: set[Watch], to: str) -> Iterator[Watch]:
        """Yields each watch that has just been read, until the caller has emptied `awaited`."""
        deadline = time.monotonic() + PATIENCE
        while awaited:
            if time.monotonic() > deadline:
                raise Failure(f"{len(awaited)} of {len(self._open)} watches did not {to} in {PATIENCE} s")
            for key, _ in self._selector.select(1):
                key.data.read()
                yield key.data

    def _drop(self, watch: Watch) -> None:
        self._selector.unregister(watch.socket)
        self._open.remove(watch)
        watch.socket.close()
