"""A command with a terminal in a pod, over WebSocket, with no kubectl between it and the clock."""

import base64
import io
import os
import socket
from dataclasses import replace
from urllib.parse import urlencode

from ..measure import Failure, expect
from .https import HOST, Route

READ_TIMEOUT = 60
# Opcodes of RFC 6455.
BINARY, CLOSE, PING, PONG = 0x2, 0x8, 0x9, 0xA
# The top bits of a frame's first and second byte.
FINAL = MASKED = 0x80
# The first byte of each message of Kubernetes' protocol.
STDIN, STDOUT, STATUS = 0, 1, 3


class Shell:
    def __init__(self, route: Route, namespace: str, pod: str, script: str) -> None:
        assert route.tls
        connection = socket.create_connection((HOST, route.port), READ_TIMEOUT)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = route.tls.wrap_socket(connection, server_hostname=HOST)
        self._incoming = io.BufferedReader(socket.SocketIO(self._socket, "rb"), 1 << 16)
        self._channel = STDOUT

        upgrade = [
            ("Connection", "Upgrade"),
            ("Upgrade", "websocket"),
            ("Sec-WebSocket-Version", "13"),
            ("Sec-WebSocket-Key", base64.b64encode(os.urandom(16)).decode()),
            ("Sec-WebSocket-Protocol", "v5.channel.k8s.io"),
        ]
        query = urlencode({"command": ["sh", "-c", script], "stdin": "true", "stdout": "true", "tty": "true"}, True)
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/exec?{query}"
        self._socket.sendall(replace(route, headers=[*route.headers, *upgrade]).raw_get(path).encode())
        status = self._incoming.readline()
        if not status.startswith(b"HTTP/1.1 101"):
            raise Failure(f"a shell was answered with {status + self._incoming.read1()!r}")
        while self._incoming.readline().strip():
            pass

    def type(self, keys: bytes) -> None:
        self._send(BINARY, bytes([STDIN]) + keys)

    def read(self) -> bytes:
        """Waits for the next piece of output."""
        while True:
            data = self._receive()
            if data and self._channel == STDOUT:
                return data
            expect(not data, f"the shell ended early: {data[:500]!r}")

    def read_until(self, ending: bytes) -> None:
        heard = b""
        while not heard.endswith(ending):
            heard += self.read()

    def await_success(self) -> None:
        """Waits for the command to exit with 0, and hangs up."""
        while not ((status := self._receive()) and self._channel == STATUS):
            pass
        expect(b'"Success"' in status, f"the shell ended with {status!r}")
        self._incoming.close()
        self._socket.close()

    def _send(self, opcode: int, payload: bytes) -> None:
        assert len(payload) < 126, "a longer frame has another header"
        mask = os.urandom(4)
        masked = bytes(byte ^ mask[index % 4] for index, byte in enumerate(payload))
        self._socket.sendall(bytes([FINAL | opcode, MASKED | len(payload)]) + mask + masked)

    def _receive(self) -> bytes:
        """The data of one frame, which may be none. It belongs to `_channel`."""
        first, length = self._take(2)
        if length >= 126:
            length = int.from_bytes(self._take(2 if length == 126 else 8))
        opcode, payload = first & 0xF, self._take(length)
        expect(opcode != CLOSE, "the shell was closed")
        if opcode == PING:
            self._send(PONG, payload)
        if opcode in (PING, PONG):
            return b""
        if opcode == BINARY and payload:
            self._channel = payload[0]
            return payload[1:]
        # It continues a message, and so names no channel.
        return payload

    def _take(self, count: int) -> bytes:
        data = self._incoming.read(count)
        expect(len(data) == count, "the shell's connection ended")
        return data
