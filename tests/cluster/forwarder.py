"""A TCP forwarder on loopback, which a test can cut or slow down."""
import socket
import threading
import time
from contextlib import suppress


class Forwarder:
    def __init__(self, target_port, bytes_per_second=None):
        self.target_port, self.rate = target_port, bytes_per_second
        self.sockets, self.is_cut = [], False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 10)
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.socket()
                far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 10)
                self.sockets += [near, far]
                if self.is_cut or far.connect_ex(("127.0.0.1", self.target_port)):
                    near.close()
                    continue
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(16 << 10):
                sink.sendall(data)
                time.sleep(len(data) / self.rate if self.rate else 0)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self.is_cut = True
        for end in self.sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False

    def close(self):
        self.cut()
        self.listener.shutdown(socket.SHUT_RDWR)
        for end in (self.listener, *self.sockets):
            end.close()
