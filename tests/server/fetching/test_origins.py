"""Where the server will connect, and what it sends.

Names are looked up by a mock. Every connection is noted, and then made to the test's own site on loopback in
place of its address, so not even a broken guard could reach another.
"""

import asyncio
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest

from support.origin import Origin
from torchyard.accounts.people import Person
from torchyard.fetching import errors
from torchyard.fetching.fetcher import Fetcher
from torchyard.fetching.settings import FetchSettings
from torchyard.settings import SettingsError

PUBLIC = "93.184.216.34"
PRIVATE = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8 198.18.0.1 203.0.113.1
    224.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:127.0.0.1 ::10.0.0.1
    64:ff9b::10.0.0.1 2002:a00:1:: 2001:db8::1
""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "site.pem"
    options = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"]
    options += ["-addext", "subjectAltName=DNS:one.test,DNS:two.test", "-keyout", path.with_suffix(".key")]
    subprocess.run(["openssl", "req", "-x509", *options, "-out", path], check=True, capture_output=True)
    return path


@pytest.fixture
def net(certificate, tmp_path, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with Origin({"/file": b"content"}, tls) as site, Origin({"/base/file": b"mirrored"}) as plain:
        net = SimpleNamespace(site=site, plain=plain, dialled=[], names={}, looked_up=[])
        connect = socket.socket.connect

        def connect_to_ours(sock, address):
            net.dialled.append(address[:2])
            connect(sock, ("127.0.0.1", site.port if address[1] == 443 else plain.port))

        def resolve(host):
            net.looked_up.append(host)
            return net.names.get(host, [PUBLIC])

        def get(url, **settings):
            settings = FetchSettings(fetch=True, download_sites=["*.test"], **settings)
            fetcher = Fetcher(tmp_path / str(len(list(tmp_path.iterdir()))), settings, resolve)
            with asyncio.run(fetcher.fetch(url, Person("owner"))) as file:
                return file.path.read_bytes()

        stream = socket.AF_INET, socket.SOCK_STREAM, 0, ""
        monkeypatch.setattr(socket, "getaddrinfo", lambda host, port, *_, **__: [(*stream, (host, port))])
        monkeypatch.setattr(socket.socket, "connect", connect_to_ours)
        for name in ("https_proxy", "http_proxy", "no_proxy", "hf_endpoint"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        net.get = get
        yield net


def test_it_connects_to_the_address_that_it_checked_and_verifies_the_name(net):
    net.site.pages["/start"] = 302, {"Location": "http://two.test/file", "Set-Cookie": "a=b"}, b""
    assert net.get("http://one.test/start") == b"content"
    assert (net.looked_up, net.dialled) == (["one.test", "two.test"], [(PUBLIC, 443)] * 2)
    assert [each.headers.pop("host") for each in net.site.seen] == ["one.test", "two.test"]
    assert net.site.seen[1].headers.keys() == {"user-agent", "via", "accept", "accept-encoding"}
    with pytest.raises(errors.Unreachable, match="certificate is not trusted"):
        net.get("https://three.test/file")


def test_a_name_with_any_private_address_is_refused_also_after_a_redirect(net):
    for address in PRIVATE:
        net.names["two.test"] = [PUBLIC, address]
        with pytest.raises(errors.PrivateAddress):
            net.get("https://two.test/file")
    assert not net.dialled
    net.site.pages["/start"] = 302, {"Location": "https://two.test/file"}, b""
    with pytest.raises(errors.PrivateAddress, match=r"two\.test has a private address"):
        net.get("https://one.test/start")
    assert net.dialled == [(PUBLIC, 443)]


@pytest.mark.parametrize(
    "url",
    [
        "https://127.0.0.1/file",
        "https://[::1]/file",
        "https://2130706433/file",
        "https://0x7f.0x1/file",
        "https://localhost/file",
        "https://one.test:8443/file",
        "https://name:word@one.test/file",
        "ftp://one.test/file",
        "file:///file",
        "https://elsewhere.example/file",
        "https://github.com.elsewhere.example/file",
        "https://storage.googleapis.com/another-bucket/file",
        "https://storage.googleapis.com/tensorflow/../another-bucket/file",
        "https://storage.googleapis.com/tensorflow/%2e%2e/another-bucket/file",
    ],
)
def test_other_addresses_are_refused_whether_asked_for_or_redirected_to(net, url):
    with pytest.raises((errors.BadAddress, errors.NotListed)):
        net.get(url)
    assert not net.dialled
    net.site.pages["/start"] = 302, {"Location": url}, b""
    with pytest.raises(errors.FetchError, match=r"is refused|is not among the sites"):
        net.get("https://one.test/start")
    assert net.dialled == [(PUBLIC, 443)]


@pytest.mark.parametrize(
    "url", ["", "https://", "https://one.test/\r\nA: b", "https://\ud800.test", "x" * 5000]
)
def test_what_is_no_address_is_refused(net, url):
    with pytest.raises(errors.BadAddress):
        net.get(url)


def test_the_owners_mirror_may_be_private_and_stays_secret(net, monkeypatch):
    mirror = f"http://name:word@127.0.0.1:{net.plain.port}/base"
    net.plain.pages["/base/start"] = 302, {"Location": f"{net.plain.url}/base/file"}, b""
    net.plain.pages["/base/out"] = 302, {"Location": "https://two.test/file"}, b""
    monkeypatch.setenv("HF_ENDPOINT", mirror)
    assert net.get("https://huggingface.co/start") == b"mirrored"
    assert net.plain.seen[0].headers["authorization"] == "Basic bmFtZTp3b3Jk"
    assert net.get("https://one.test/out", download_mirrors=f"one.test={mirror}") == b"content"
    assert "authorization" not in net.site.seen[0].headers
    with pytest.raises(SettingsError, match="TORCHYARD_DOWNLOAD_MIRRORS must list pairs"):
        monkeypatch.setenv("TORCHYARD_DOWNLOAD_MIRRORS", "one.test")
        FetchSettings()


def test_the_owners_proxy_is_given_the_name(net, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", net.plain.url)
    with pytest.raises(errors.Unreachable, match="the proxy refused"):
        net.get("https://one.test/file")
    assert ([each[:2] for each in net.plain.seen], net.looked_up) == ([("CONNECT", "one.test:443")], [])
    monkeypatch.setenv("NO_PROXY", "one.test")
    assert net.get("https://one.test/file") == b"content"
