"""A private nginx on loopback, with TLS and the `location` block of docs/host/deployment.md."""

import contextlib
import re
import socket
import subprocess
import sys

import pytest

from support.server import ROOT, wait_until

sys.path.append(str(ROOT / "scripts/lib"))
try:
    from nginx import find as find_nginx
finally:
    sys.path.pop()

_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        {location}
        location / {{ return 404; }}
    }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def tls_proxy(folder, port, server):
    """Serves `server` under /torch/, and keeps `access.log` and `certificate.pem` in `folder`."""
    if (nginx := find_nginx()) is None:
        pytest.skip("needs nginx")
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=localhost"
    )
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    location = re.search("```nginx(.*?)```", (ROOT / "docs/host/deployment.md").read_text(), re.DOTALL)[1]
    location = location.replace("http://127.0.0.1:8765", server.url)
    (folder / "nginx.conf").write_text(_CONFIGURATION.format(port=port, location=location))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(lambda: process.poll() is not None or (folder / "nginx.pid").exists())
            assert process.poll() is None, "nginx exited"
            yield
        finally:
            process.terminate()
