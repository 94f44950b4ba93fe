"""A real nginx on loopback, with its stock settings, that puts a server under the prefix /mt/."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.serving.servers import Client, refuses_connections, until

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {
        listen 127.0.0.1:%d;
        location /mt/ { proxy_pass http://127.0.0.1:%d/; }
        location / { return 404; }
    }
}
"""


@contextmanager
def proxied(client, folder):
    """Yields a client of the proxy."""
    if not shutil.which("nginx"):
        pytest.skip("nginx is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIG % (port, client.port))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "errors"]) as nginx:
        try:
            until(lambda: nginx.poll() is not None or not refuses_connections(port))
            assert nginx.poll() is None, (folder / "errors").read_text()
            yield Client(port, "/mt")
        finally:
            nginx.terminate()
