import base64
import gzip
import io
import json
from html.parser import HTMLParser

import httpx
import pytest
from PIL import Image

from support.echo import echo_server

MARKUP = """</title><script>alert(1)</script>"'&amp; \\1 \\g<0> {x} %BUILD%"""
FILES = {"main.py": "print(1)\n"}
PAGE = "<!doctype html><head><title>Torchyard</title></head><body>{}</body>"


def binary(content, **fields):
    return {"base64": base64.b64encode(content).decode(), **fields}


def picture(size=(12, 6), kind="PNG"):
    Image.new("RGB", size, "teal").save(file := io.BytesIO(), kind)
    return file.getvalue()


def recording(content):
    return {"recording": binary(content, version=1)}


@pytest.fixture(scope="module")
def site():
    """The real routes and store, with small limits, stand-ins for the two pages, and no PyTorch."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (("SHARE", 3), ("RECORDING", 0.5), ("UNPACKED_RECORDING", 2)):
            patch.setenv(f"TORCHYARD_{name}_MIB", str(value))
        patch.setenv("TORCHYARD_SHARES_A_MINUTE", "1000")
        with (
            echo_server(index=PAGE.format("page"), embed=PAGE.format("embed")) as running,
            httpx.Client(base_url=running.url, trust_env=False) as running.reader,
        ):
            yield running


def post(site, **fields):
    return site.http.post("/api/v1/shares", content=json.dumps({"files": FILES, **fields}))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.meta, self.texts = [], {}, []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if "content" in (attributes := dict(attributes)):
            self.meta[attributes.get("property") or attributes["name"]] = attributes["content"]

    def handle_data(self, data):
        self.texts += [data] if data.strip() else []


def test_anyone_with_the_id_gets_back_what_was_shared(site):
    fields = {
        "files": {
            "train.py": "\ufeffprint('é😀')\r\n\0",
            "<img src=x>.csv": '1,[{"\\\n' * 150_000,
            "data/all bytes": binary(bytes(range(256))),
            "empty": "",
        },
        "entry": "train.py",
        "title": MARKUP,
        "description": "Two\nlines",
        "args": ["--lr", "0.1"],
        "open": "empty",
        "controls": {"rate": 1.0, "layers": 3, "noise": True, "data": "7"},
    }
    made = post(site, **fields)
    share = made.json()
    assert (made.status_code, share["url"]) == (201, f"{site.url}/s/{share['id']}")
    read = site.reader.get(made.headers["location"]).json()
    assert json.dumps({name: read[name] for name in fields}) == json.dumps(fields)
    assert share.pop("secret") not in json.dumps(read)
    assert site.reader.get(made.headers["location"], params={"files": False}).json() == share
    assert site.http.get("/api/v1/shares", params={"limit": 1}).json() == [share]
    assert post(site, **fields).json()["id"] != share["id"]
    for method in ("PUT", "PATCH", "POST"):
        assert site.http.request(method, made.headers["location"], json=fields).status_code == 405


def test_the_recording_and_preview_come_apart_and_are_never_markup(site):
    packed = gzip.compress(MARKUP.encode())
    share = post(site, preview=binary(picture() + MARKUP.encode()), **recording(packed)).json()
    assert (share["recording"]["version"], share["recording"]["unpacked_bytes"]) == (1, len(MARKUP))
    played, shown = (site.reader.get(share[part]["url"]) for part in ("recording", "preview"))
    assert (played.content, played.headers["content-type"]) == (packed, "application/gzip")
    assert played.headers["content-disposition"].startswith("attachment")
    assert Image.open(io.BytesIO(shown.content)).getpixel((11, 5)) == (0, 128, 128, 255)
    assert b"script" not in shown.content
    for answer in (played, shown):
        assert answer.headers["x-content-type-options"] == "nosniff"
        assert answer.headers["content-security-policy"].startswith("sandbox;")
        assert (
            site.reader.get(answer.url, headers={"If-None-Match": answer.headers["etag"]}).status_code == 304
        )
    assert site.reader.get(post(site).headers["location"] + "/recording").status_code == 404


def test_a_shares_pages_carry_its_title_as_text_and_only_the_embed_may_be_framed(site):
    share = post(site, title=MARKUP, description=MARKUP, preview=binary(picture())).json()
    for address, body, frameable in ((share["url"], "page", False), (share["embed_url"], "embed", True)):
        answer = site.reader.get(address)
        page = Page(answer.text)
        assert (page.texts, "script" in page.tags) == ([f"{MARKUP} · Torchyard", body], False)
        assert {page.meta[name] for name in ("og:title", "twitter:title", "og:description")} == {MARKUP}
        assert (page.meta["og:image"], page.meta["og:url"]) == (share["preview"]["url"], share["url"])
        assert ("frame-ancestors" not in answer.headers["content-security-policy"]) == frameable
        assert "script-src 'self';" in answer.headers["content-security-policy"]


def test_the_maker_and_the_owner_can_delete_a_share_and_its_link_then_says_so(site):
    first, second = post(site, **recording(gzip.compress(b""))).json(), post(site).json()
    address = f"/api/v1/shares/{first['id']}"
    for headers in (
        {},
        {"Share-Secret": second["secret"]},
        {"Share-Secret": "é".encode()},
        {"Authorization": "Bearer no"},
    ):
        assert site.reader.delete(address, headers=headers).status_code == 403
    assert site.reader.delete(address, headers={"Share-Secret": first["secret"]}).status_code == 204
    assert site.http.delete(f"/api/v1/shares/{second['id']}").status_code == 204
    for gone in (address, first["recording"]["url"], first["url"], second["embed_url"], "/s/%3Cscript%3E%00"):
        answer = site.reader.get(gone)
        assert (answer.status_code, "expired or been deleted" in answer.text) == (404, True)
        assert "<script" not in answer.text


def test_no_share_expires_by_default_and_a_pin_needs_the_token(site):
    made = post(site)
    pin = made.headers["location"] + "/pin"
    assert site.reader.put(pin).status_code == 401
    answers = [made.json(), site.http.put(pin).json(), site.http.delete(pin).json()]
    assert [(each["pinned"], each["expires"]) for each in answers] == [
        (False, None),
        (True, None),
        (False, None),
    ]
    assert post(site, pinned=True).json()["pinned"]
    assert site.reader.get("/api/v1/shares/limits").json()["file_bytes"] == 3 * 2**20


ESCAPES = [
    "../x.py",
    "/etc/x",
    "a/../../x",
    "a//b",
    "./a",
    "a/",
    "",
    "a\\b",
    "a\0b",
    "a\nb",
    "x" * 201,
    "main.py/a",
]
REFUSED = [
    *(({"files": {**FILES, path: ""}}, 422, f"files.{path}") for path in ESCAPES),
    ({"files": {}}, 422, "files"),
    ({"files": {**FILES, "a": 1}}, 422, "files.a"),
    ({"files": {**FILES, "a": {"base64": "%"}}}, 422, "files.a"),
    ({"files": {**FILES, "a": "\ud800"}}, 422, "files.a"),
    ({"files": {**FILES, "\ud800": ""}}, 422, "files.\\ud800"),
    ({"files": {f"{number}.py": "" for number in range(1001)}}, 422, "files"),
    ({"files": {**FILES, "a": "é" * 2**18, "b": binary(bytes(5 * 2**19))}}, 413, "files"),
    ({"files": {"a.py": "", "b.py": ""}}, 422, "entry"),
    ({"files": {"main.py": binary(b"1")}}, 422, "entry"),
    ({"entry": "../main.py"}, 422, "entry"),
    ({"open": "other.py"}, 422, "open"),
    ({"title": "a\r\nb"}, 422, "title"),
    ({"title": "x" * 201}, 422, "title"),
    ({"description": "\ud800"}, 422, "description"),
    ({"args": ["\ud800"]}, 422, "args.0"),
    ({"controls": {"rate": float("nan")}}, 422, "controls.rate"),
    ({"controls": {"rate": 10**400}}, 422, "controls.rate"),
    ({"controls": {"rate": [1]}}, 422, "controls.rate"),
    ({"token": "x"}, 422, "token"),
    ({"preview": binary(b"<svg onload=alert(1)>")}, 422, "preview"),
    ({"preview": binary(picture(kind="GIF"))}, 422, "preview"),
    ({"preview": binary(picture()[:45])}, 422, "preview"),
    ({"preview": binary(picture((2049, 1)))}, 422, "preview"),
    ({"recording": binary(gzip.compress(b""))}, 422, "recording.version"),
    (recording(b"<html>"), 422, "recording"),
    (recording(gzip.compress(b"frames")[:-1]), 422, "recording"),
    (recording(gzip.compress(b"frames") * 2), 422, "recording"),
    (recording(gzip.compress(bytes(2 * 2**20 + 1))), 413, "recording"),
    (recording(gzip.compress(bytes(2**19), 0)), 413, "recording"),
]


def test_a_bad_share_is_refused_by_field_and_nothing_is_stored(site):
    before = site.http.get("/api/v1/shares").json()
    answers = [post(site, **fields) for fields, _, _ in REFUSED]
    assert [(answer.status_code, answer.json().get("field")) for answer in answers] == [
        case[1:] for case in REFUSED
    ]
    assert {answer.headers["content-type"] for answer in answers} == {"application/problem+json"}
    assert site.http.get("/api/v1/shares").json() == before


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b" " * 2**23, 413),
        (b"[" * 10**6, 400),
        (b'{"files":' * 5000, 400),
        (b"[%s0]" % (b"[]," * 10**6), 400),
        (b'"\\' * 10**6, 400),
    ],
    ids=["large", "deep", "deep objects", "wide", "endless string"],
)
def test_awkward_bodies_are_refused(site, body, status):
    assert site.http.post("/api/v1/shares", content=body).status_code == status


def test_a_full_store_and_a_spent_rate_name_their_settings(monkeypatch, tmp_path):
    for name, value in (("DATA_DIR", tmp_path), ("STORE_MIB", 0.1), ("SHARES_A_MINUTE", 2)):
        monkeypatch.setenv(f"TORCHYARD_{name}", str(value))
    with echo_server() as small:
        kept, too_much, too_often = (post(small, files={"main.py": "#" * 60_000}) for _ in range(3))
    assert (kept.status_code, too_much.status_code, too_often.status_code) == (201, 507, 429)
    assert "TORCHYARD_STORE_MIB" in too_much.json()["detail"]
    assert "TORCHYARD_SHARES_A_MINUTE" in too_often.json()["detail"]
