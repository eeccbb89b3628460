"""A share inside a page of another origin, and exported as static files."""

import re
import textwrap
import zipfile

import pytest
from playwright.sync_api import expect

from browser.sharing import (
    MARKUP,
    SAMPLE,
    check_tour,
    check_winding,
    make_link,
    open_share_dialog,
    pack,
    post_share,
    static_site,
    unpack,
)
from browser.tab import Tab
from support.server import Server

FOR_EVER = """
    import torch, ui

    print("live", torch.tensor(6) * 7, ui.slider("Rate", 0.0, 1.0, 0.25, step=0.05))

    def draw():
        ui.clear("#123456")
"""


@pytest.fixture
def blog(tmp_path):
    """Opens a post with these frames in it. `localhost` is another site than the server's 127.0.0.1."""
    with static_site(tmp_path) as port:

        def open_post(profile, *addresses, host="localhost"):
            frames = "".join(f'<iframe src="{each}" width="700" height="640"></iframe>' for each in addresses)
            (tmp_path / "index.html").write_text(f'<!doctype html>{frames}<p style="height: 300vh">')
            post = Tab(profile, f"http://{host}:{port}/")
            return post, *(each.content_frame for each in post.page.locator("iframe").all())

        yield open_post


@pytest.mark.long
def test_the_first_version_plays_in_a_blog_with_little_script_and_no_python(blog, new_profile, server):
    share = post_share(server, SAMPLE.read_bytes(), title=MARKUP)
    profile, responses = new_profile(), []
    profile.on("response", lambda response: responses.append(response))
    post, embed = blog(profile, share["embed_url"])
    expect(embed.get_by_role("button", name="Play again")).to_be_visible()
    embed.get_by_role("button", name="Charts", exact=True).click()
    expect(embed.get_by_test_id("chart")).to_be_visible()
    scripts = [server.http.get(each.url).content for each in responses if each.url.endswith(".js")]
    assert len(scripts) >= 2 and sum(map(len, scripts)) < 150_000

    embed.get_by_role("button", name="Figures").click()
    check_tour(embed)
    check_winding(embed)
    expect(embed.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert not [each.url for each in responses if re.search("/runtime/|/sandbox/|/runs", each.url)]

    embed.get_by_test_id("go-live").click()
    refusal = embed.get_by_role("alert")
    expect(refusal).to_contain_text("only for people whom its owner has let in")
    expect(refusal.get_by_role("link")).to_have_attribute("href", share["url"])
    assert not post.errors

    _, bare = blog(profile, share["embed_url"] + "?view=canvas&theme=dark")
    expect(bare.get_by_role("button", name="Play again")).to_be_visible()
    expect(bare.get_by_label("Value of Rate")).to_be_visible()
    expect(bare.locator("html")).to_have_attribute("data-theme", "dark")
    expect(bare.locator("h1, .console, .stage-panels")).to_have_count(0)


def test_a_bare_embed_of_a_run_that_draws_nothing_shows_what_there_is(new_profile, server):
    index, arrays = unpack(SAMPLE.read_bytes())
    parts = {
        "series": "[data-testid=chart]",
        "figures": "[data-testid=figure]",
        "inspections": "[aria-label='What is inspected']",
        "controls": "[data-testid=controls]",
        "console": "[data-testid=console]",
    }
    reader = Tab(new_profile(python=False, reduced_motion="reduce"), server.url)
    for kept, selector in parts.items():
        recording = index | {part: [] for part in (*parts, "canvas") if part not in (kept, "console")}
        reader.page.goto(post_share(server, pack(recording, arrays))["embed_url"] + "?view=canvas")
        expect(reader.page.locator(selector)).to_be_in_viewport()
        expect(reader.canvas).to_be_hidden()
        expect(reader.console).to_have_count(int(kept in ("controls", "console")))
    assert not reader.errors


@pytest.mark.long
def test_a_live_bare_embed_shows_its_console_until_it_has_a_chart(tab, server):
    source = "import ui\nprint('first')\ninput()\nui.log('loss', 1)"
    reader = Tab(
        tab.page.context, post_share(server, files={"main.py": source})["embed_url"] + "?view=canvas"
    )
    reader.page.get_by_test_id("go-live").click()
    expect(reader.console).to_have_text("first\n")
    reader.page.get_by_role("textbox").press("Enter")
    expect(reader.page.get_by_test_id("chart")).to_be_in_viewport()
    reader.page.close()


def check_going_live(post, embed):
    expect(embed.get_by_role("button", name="Play again")).to_be_visible()
    embed.get_by_label("Value of Rate").fill("0.5")
    embed.get_by_label("Value of Rate").press("Enter")
    embed.get_by_test_id("go-live").click()
    expect(embed.get_by_test_id("console")).to_have_text("live tensor(42) 0.5\n")
    expect(embed.get_by_test_id("state")).to_have_text("running")

    with post.page.expect_response(lambda response: response.request.method == "DELETE") as given_back:
        post.page.evaluate("scrollTo(0, 2000)")
    assert given_back.value.status == 204 and "/api/v1/runs/" in given_back.value.url
    post.page.evaluate("scrollTo(0, 0)")
    expect(embed.get_by_role("status").filter(has_text="out of sight")).to_be_visible()
    expect(embed.get_by_test_id("replay")).to_be_visible()
    assert not post.errors
    post.page.close()


def test_an_embed_goes_live_on_a_click_and_gives_its_engine_back_off_screen(blog, tab, server):
    share = post_share(server, SAMPLE.read_bytes(), {"main.py": textwrap.dedent(FOR_EVER)})
    # Another origin of the same site, in which the frame finds this browser's token.
    check_going_live(*blog(tab.page.context, share["embed_url"], host="127.0.0.1"))


@pytest.mark.long
def test_on_a_public_server_an_embed_in_another_site_runs_with_no_token(blog, new_profile, tmp_path):
    with Server("--public", "--data-dir", str(tmp_path / "data")) as server:
        share = post_share(server, SAMPLE.read_bytes(), {"main.py": textwrap.dedent(FOR_EVER)})
        check_going_live(*blog(new_profile(), share["embed_url"]))


def test_an_export_plays_from_a_disk_and_from_a_static_server(tab, new_profile, tmp_path):
    source = b"import ui\nui.clear('#ff0000')\nui.log('loss', 0.125)\nprint('</script>\xe2\x80\xa8')\n"
    tab.open_files({"main.py": source})
    tab.run()
    open_share_dialog(tab)
    tab.dialog.get_by_label("Title").fill(f"</script>{MARKUP}")
    make_link(tab)
    with tab.page.expect_download() as download:
        tab.dialog.get_by_role("button", name="Export as static files").click()
    tab.page.keyboard.press("Escape")
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path)
    with zipfile.ZipFile(tmp_path / "project.zip") as project:
        assert project.read("main.py") == source

    profile, addresses = new_profile(), []
    profile.on("request", lambda request: addresses.append(request.url))
    with static_site(tmp_path) as port:
        for root in (f"{tmp_path.as_uri()}/", f"http://127.0.0.1:{port}/"):
            addresses.clear()
            reader = Tab(profile, f"{root}index.html")
            expect(reader.page.locator(".chart-legend b")).to_have_text("0.125")
            expect(reader.page.get_by_role("heading", level=1)).to_have_text(f"</script>{MARKUP}")
            expect(reader.console).to_contain_text("</script>")
            reader.wait_for_pixels("#ff0000")
            assert all(each.startswith((root, "data:")) for each in addresses) and not reader.errors
