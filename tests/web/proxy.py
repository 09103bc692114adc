"""A TCP proxy on loopback, whose connections can be cut and whose server can be replaced."""

import contextlib
import socket
import socketserver
import struct
import threading
from urllib.parse import urlsplit


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._port, self._open = None, set()

    def connect(self, url):
        self._port = urlsplit(url).port

    def cut(self):
        """Ends every connection, and turns new ones away until `connect`."""
        self._port = None
        for each in self._open.copy():
            with contextlib.suppress(OSError):
                each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                each.shutdown(socket.SHUT_RDWR)

    def finish_request(self, client, address):
        if (port := self._port) is None:
            return
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            self._open |= {client, server}
            threading.Thread(target=_pump, args=(client, server), daemon=True).start()
            _pump(server, client)
            self._open -= {client, server}


def _pump(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def proxying(url):
    with Proxy() as proxy:
        proxy.connect(url)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.cut()
            proxy.shutdown()
