"""The relay for a sandbox that has Python 3.6 or later."""

import select
import socket
import struct
import sys
from contextlib import suppress
from os import read

HEADER = struct.Struct(">II")
listener = socket.socket()
sockets: "dict[int, socket.socket]" = {}


def send(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def deliver(unread: bytes) -> bytes:
    """Acts on each whole frame, and returns what is left."""
    while len(unread) >= HEADER.size:
        number, size = HEADER.unpack_from(unread)
        end = HEADER.size + size
        if len(unread) < end:
            break
        with suppress(KeyError, OSError):
            if size:
                sockets[number].sendall(unread[HEADER.size : end])
            else:
                sockets.pop(number).close()
        unread = unread[end:]
    return unread


def collect(number: int) -> None:
    data = b""
    with suppress(OSError):
        data = sockets[number].recv(65536)
    if not data:
        sockets.pop(number).close()
    send(HEADER.pack(number, len(data)) + data)


def main() -> None:
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    send(b"%d\n" % listener.getsockname()[1])
    last, unread = 0, b""
    while True:
        ready = select.select([sys.stdin, listener, *sockets.values()], [], [])[0]
        for number in [number for number, each in sockets.items() if each in ready]:
            collect(number)
        if listener in ready:
            with suppress(ConnectionError):
                sockets[last + 1] = listener.accept()[0]
                last += 1
                send(HEADER.pack(last, 0))
                sockets[last].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sys.stdin in ready:
            data = read(0, 65536)
            if not data:
                return
            unread = deliver(unread + data)


main()
