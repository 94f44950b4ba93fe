"""The socket, and the uvicorn that runs the application on it."""

import errno
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn
from fastapi import FastAPI

from keras_seq2seq.errors import InputError
from keras_seq2seq.serving.limits import CLIENT_SECONDS


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535; got {port}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Port {port} on {host} is in use. Choose another --port.") from None
        raise InputError(f"Cannot listen on {host!r}, port {port}: {error}") from None
    # Connections inherit both. asyncio sets the first only on its own sockets, and without it an
    # answer's body waits 40 ms behind its head. The second drops a client that has stopped reading.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * CLIENT_SECONDS)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: FastAPI) -> uvicorn.Server:
    """It has no access log, since a client could put a text into a URL."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,  # its own would close every handler of the process
        log_level="error",
        access_log=False,
        server_header=False,
    )
    return uvicorn.Server(config)


@contextmanager
def draining_on_signals(server: uvicorn.Server) -> Iterator[None]:
    """Makes a signal the normal end. uvicorn raises it again once all requests are answered."""
    with ExitStack() as stack:
        for name in "SIGINT", "SIGTERM", "SIGHUP":
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        yield
