"""The server behind a proxy, under a path."""

import pytest

from support.echo import echo_server
from support.people import PROJECT, make_link
from torchyard.settings import SettingsError, Site


def test_a_prefix_may_be_stripped_or_not_and_opens_no_route(tmp_path):
    site, index = Site.parse("https://School.test:443/ai/torch/"), '<script src="./assets/a.js">'
    with echo_server(index, data_dir=tmp_path, site=site) as proxied:
        proxied.http.headers["Host"] = "school.test"
        for prefix in ("", "/ai/torch"):
            page = proxied.http.get(f"{prefix}/class")
            assert page.text == '<script src="/ai/torch/assets/a.js">'
            assert (
                "frame-src https://school.test/ai/torch/sandbox/" in page.headers["content-security-policy"]
            )
            assert proxied.http.get(f"{prefix}/metrics", headers={"Authorization": ""}).status_code == 401
        share = proxied.http.post("/api/v1/shares", json=PROJECT)
        assert share.json()["url"].startswith("https://school.test/ai/torch/s/")
        assert share.headers["location"].startswith("/ai/torch/api/")
        assert make_link(proxied)["urls"][0].startswith("https://school.test/ai/torch/#join=")


@pytest.mark.parametrize(
    "url", ["school.test", "https://a/api", "https://a/x;y", "https://a/../b", "http://a:x"]
)
def test_an_unusable_url_is_refused(url):
    with pytest.raises(SettingsError, match="--url"):
        Site.parse(url)
