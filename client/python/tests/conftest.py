"""The tests work on a real fleet, which e2e/python_test.go starts and names in DROVER_URL.

Its model takes each line of a prompt as a step. A line that starts with "?" is a question for a person, one
that starts with "=" is the answer, and any other is a command. After the last line, it repeats the last message.
"""

import contextlib
import os
import socket
import socketserver
import threading
from collections.abc import Iterator
from urllib.parse import urlsplit

import pytest

import drover


@pytest.fixture
def fleet() -> drover.Client:
    return drover.Client()


class Relay(socketserver.ThreadingTCPServer):
    """A faulty network before the real server. It cuts each connection after the next number of bytes in cuts."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), RelayedConnection)
        self.cuts: list[int] = []
        self.client = drover.Client(f"http://127.0.0.1:{self.server_address[1]}")


class RelayedConnection(socketserver.StreamRequestHandler):
    server: Relay

    def handle(self) -> None:
        left = self.server.cuts.pop(0) if self.server.cuts else 1 << 40
        address = urlsplit(os.environ["DROVER_URL"])
        with contextlib.suppress(OSError), socket.create_connection((address.hostname, address.port)) as real:
            # The tests send only GET requests this way, which end with an empty line.
            for line in self.rfile:
                real.sendall(line)
                if not line.strip():
                    break
            while left > 0 and (data := real.recv(min(left, 65536))):
                self.wfile.write(data)
                left -= len(data)


@pytest.fixture
def relay() -> Iterator[Relay]:
    with Relay() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()
