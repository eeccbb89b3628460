import base64
import io

import httpx
from PIL import Image

from support.server import ROOT
from torchyard.assets.examples import load_examples
from torchyard.sources import read_tree

EXAMPLES = ROOT / "playground_examples"


def test_every_example_is_listed_in_order_served_whole_and_has_a_link(server):
    listed = server.http.get("/api/v1/examples").json()
    order = (EXAMPLES / "order.txt").read_text().split()
    assert [summary["name"] for summary in listed] == order
    assert order[0] == "curve_fit"
    for summary in listed:
        example = server.http.get(f"/api/v1/examples/{summary['name']}").json()
        files = {path: text.encode() for path, text in example["files"].items()}
        files |= {path: base64.b64decode(data) for path, data in example["binary_files"].items()}
        assert files == read_tree(EXAMPLES / summary["name"])
        assert example["entry"] in example["files"]
        assert summary == {name: example[name] for name in ("name", "title", "description", "thumbnail")}
        assert server.http.get(f"/examples/{summary['name']}").text == server.http.get("/").text


def test_every_example_has_a_small_thumbnail_that_needs_no_token(server):
    with httpx.Client(base_url=server.url, trust_env=False) as visitor:
        for summary in visitor.get("/api/v1/examples").json():
            answer = visitor.get(summary["thumbnail"])
            assert answer.headers["content-type"] == "image/webp"
            assert Image.open(io.BytesIO(answer.content)).size == (640, 400)
            assert len(answer.content) < 60_000
        assert "no example 'nothing'" in visitor.get("/api/v1/examples/nothing.webp").json()["detail"]


def test_an_examples_docstring_gives_its_title_and_description(tmp_path):
    (tmp_path / "demo/__pycache__").mkdir(parents=True)
    (tmp_path / "demo/__pycache__/main.pyc").write_bytes(b"\xff")
    (tmp_path / "demo/main.py").write_text('"""A title\n\nTwo lines\nof text.\n\nMore.\n"""\n')
    example = load_examples(tmp_path)["demo"]
    assert (example.title, example.description) == ("A title", "Two lines of text.")
    assert (list(example.files), example.thumbnail) == (["main.py"], None)


def test_examples_that_the_order_leaves_out_come_last(tmp_path):
    for name in "abcd":
        (tmp_path / name).mkdir()
        (tmp_path / name / "main.py").touch()
    (tmp_path / "order.txt").write_text("c\nremoved\nb\n")
    assert list(load_examples(tmp_path)) == ["c", "b", "a", "d"]
