"""Markdown and outputs, as an embed shows them under the page's own policy."""

import http.server
import io
import ssl
import subprocess
import threading
import wave

import pytest
from playwright.sync_api import expect

from browser.app.test_access import findings
from browser.reading.lessons import code, encoded, expect_picture, markdown, notebook, png, printed, shown
from browser.sharing import post_share
from browser.tab import Tab

PROSE = r"""
# Least *squares*

From $5 to $10, we fit $\hat{y}_i = w_i x_i$ over $\R$. [Go to the end](#The-end) or see train.py.

| norm | value |
| --- | ---: |
| one | $|x|$ |

\begin{align}
a &= b \label{first} \\
c &< \argmin_w d
\end{align}

- [x] read
- [ ] run

```python
def price(): return "$a$"
```

<div class="alert alert-warning"><font color="red">Mind</font> $\nosuch$</div>
<details><summary>Hint</summary><p>Hidden</p></details>
<center><img src="../pictures/a b.png" width="30" alt="from the project"></center>

![attached](attachment:x.png) ![gone](nowhere.png)
"""
TABLE = """<div><style scoped>.dataframe td { color: red }</style><table border="1" class="dataframe">
<thead><tr><th>row</th><th>loss</th></tr></thead><tbody><tr><th>0</th><td>0.25</td></tr></tbody></table></div>"""
SVG = '<svg width="33" height="10"><rect width="33" height="10"/></svg>'
ANIMATION = f"""<script>frames[0] = "data:image/png;base64,{encoded(png(2, 2))}\\\n"
frames[1] = "data:image/png;base64,{encoded(png(3, 3))}"; new Animation(frames, img_id, slider_id, 200.0, id)</script>"""

HOSTILE = """
<script>document.title = "ran"</script><img src="/api/v1/health?img" onerror="document.title = 'ran'">
<svg onload="document.title = 'ran'"><image href="SERVER/api/v1/health?svg"/><script>document.title = "ran"</script></svg>
<math><mtext><table><mglyph><style><img src=x onerror="document.title = 'ran'"></style></mglyph></table></mtext></math>
<style>body { display: none }</style><link rel="stylesheet" href="SERVER/api/v1/health?link">
<base href="https://pictures.test/"><meta http-equiv="refresh" content="0; url=/api/v1/health?meta">
<form action="/api/v1/health?form"><input name="attributes" type="password" autofocus><button>Sign in</button></form>
<iframe src="/api/v1/health?frame"></iframe><object data="/api/v1/health?object"></object><dialog open>Token?</dialog>
<img src="SERVER/api/v1/health?own" srcset="/api/v1/health?srcset 1x"><video poster="/api/v1/health?poster" autoplay></video>
<audio src="SERVER/api/v1/health?audio"></audio><table background="/api/v1/health?table"><tr><td>cell</td></tr></table>
<a href="javascript:document.title = 'ran'">script link</a> <a href="#token=stolen" ping="/api/v1/health?ping">hash link</a>
<a id="torchyardReplay" name="querySelector" href="/api/v1/health?a">own link</a>
<div id="root" class="modal nb-view" data-testid="go-live" data-anchor="x" popover contenteditable role="dialog"
style="position: fixed; inset: 0; z-index: 9; margin-top: -500px; width: 100vw;
background: red url(/api/v1/health?css)">cover</div>
"""
WHAT_IS_LEFT = """(roots) => {
    const all = roots.flatMap((root) => [...root.querySelectorAll("*:not(.katex, .katex *)")]);
    const found = (pick) => [...new Set(all.flatMap(pick))].sort();
    return {
        tags: found((each) => each.localName),
        attributes: found((each) => each.getAttributeNames()),
        classes: found((each) => [...each.classList]),
        styles: found((each) => [...each.style]),
    };
}"""


@pytest.fixture
def read(new_profile, server):
    """Opens the embed of a share of these cells. `requests` are all that it makes."""

    def open_embed(*cells, files=None, profile=None):
        share = post_share(server, files={"week/lab.ipynb": notebook(*cells), **(files or {})})
        profile, requests, refusals = profile or new_profile(), [], []
        profile.on("request", lambda request: requests.append(request.url))
        profile.on("console", lambda line: "Security Policy" in line.text and refusals.append(line.text))
        tab = Tab(profile, share["embed_url"])
        tab.requests, tab.refusals = requests, refusals
        return tab

    return open_embed


def sound():
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000))
    return encoded(content.getvalue())


def test_a_lesson_reads_as_in_jupyter(read):
    tab = read(
        markdown(r"$\newcommand{\R}{\mathbb{R}} \DeclareMathOperator*{\argmin}{arg\,min}$"),
        markdown(PROSE, attachments={"x.png": {"image/png": encoded(png(7, 7))}}),
        code(
            "train()",
            printed("\repoch 0\n\rbatch 0\x1b[A", "stderr"),
            printed("\repoch 1\n\rbatch 9\n", "stderr"),
            printed("\x1b[32mgood\x1b[0m <b>\n"),
            shown({"text/html": TABLE, "text/plain": "plain table"}),
            shown(
                {"image/png": encoded(png(80, 40)), "text/plain": "retina"}, **{"image/png": {"width": 40}}
            ),
            shown({"image/svg+xml": SVG, "text/plain": "vector"}),
            shown({"text/html": f'<audio controls><source src="data:audio/wav;base64,{sound()}"/></audio>'}),
            shown({"text/html": '<iframe src="https://www.youtube.com/embed/abc"></iframe>'}),
            shown({"text/html": "<script>draw()</script>", "text/latex": "$z^2$"}),
            shown({"application/javascript": "draw()"}),
            shown({"text/html": ANIMATION}),
            shown({"text/html": r"<p>Rate $\eta$ costs $5 to $10 <code>$a$</code></p>"}),
            shown({"application/json": {"lr": 0.1}}),
            {
                "output_type": "error",
                "ename": "E",
                "evalue": "v",
                "traceback": ["\x1b[31mValueError\x1b[0m: no"],
            },
        ),
        code("chatter()", printed("".join(f"line {number}\n" for number in range(50_000)))),
        code("broken()", shown({"image/png": "?"}), shown({"text/html": "<b>" * 40_000}), shown(7), 7),
        markdown("## The end"),
        files={"pictures/a b.png": {"base64": encoded(png(60, 60))}},
    )
    page, (rich, long, broken) = tab.page, (tab.page.get_by_test_id("cell-output").nth(n) for n in range(3))
    expect(page.get_by_role("heading", name="Least squares")).to_be_visible()
    expect(page.get_by_text("From $5 to $10, we fit").locator("math")).to_have_count(2)
    expect(page.locator("td math annotation")).to_have_text("|x|")
    expect(page.locator(".katex-display mtr")).to_have_count(2)
    expect(page.locator(".nb-bad-formula")).to_have_text([r"$\nosuch$"])
    assert [each.is_checked() for each in page.get_by_role("checkbox").all()] == [True, False]
    expect(page.locator("pre .nb-string")).to_have_text('"$a$"')
    expect(page.get_by_text("Hidden")).to_be_hidden()
    expect(page.get_by_role("link", name="train.py")).to_have_count(0)
    expect_picture(page.get_by_alt_text("from the project"), 60)
    expect_picture(page.get_by_alt_text("attached"), 7)
    expect(page.get_by_text("gone (the project has no nowhere.png)")).to_be_visible()

    assert rich.locator("pre").all_text_contents() == [
        "epoch 1\nbatch 9\n",
        "good <b>\n",
        '{\n  "lr": 0.1\n}',
        "ValueError: no",
    ]
    expect(rich.get_by_text("good", exact=True)).to_have_css("color", "rgb(23, 117, 69)")
    expect(rich.get_by_role("cell", name="0.25")).to_have_css("color", "rgb(34, 37, 43)")
    expect(rich.get_by_text("costs $5 to $10 $a$")).to_be_visible()
    expect_picture(rich.get_by_alt_text("vector"), 33)
    expect_picture(rich.get_by_alt_text("retina"), 80)
    assert [rich.get_by_alt_text("retina").bounding_box()[side] for side in ("width", "height")] == [40, 20]
    expect_picture(rich.get_by_alt_text("An animation"), 2)
    rich.get_by_label("Frame").press("End")
    expect_picture(rich.get_by_alt_text("An animation"), 3)
    expect(rich.locator("audio")).to_have_js_property("duration", 1)
    expect(rich.get_by_role("link")).to_have_attribute("href", "https://www.youtube.com/watch?v=abc")
    expect(rich.locator("annotation")).to_have_text(["z^2", r"\eta"])
    expect(rich.locator(".nb-note")).to_contain_text("needs JavaScript")
    assert long.bounding_box()["height"] < 600 and long.locator("pre").text_content().endswith("line 49999\n")
    expect(long).to_contain_text("Only the end of this output is shown")
    expect(broken.locator(".nb-note")).to_contain_text(["picture is damaged", "more than 30,000 HTML tags"])

    address = page.url
    page.get_by_role("link", name="Go to the end").click()
    expect(page.get_by_role("heading", name="The end")).to_be_in_viewport()
    assert page.url == address and page.evaluate(
        "document.fonts.ready.then((all) => all.check('1em KaTeX_Math'))"
    )
    assert tab.errors == tab.refusals == [] and not [each for each in tab.requests if "/runtime/" in each]


def test_nothing_in_a_hostile_notebook_acts_in_the_page(read, server):
    html = HOSTILE.replace("SERVER", server.url)
    tex = r"$\href{javascript:alert(1)}{x} \htmlClass{modal}{y} \includegraphics{/api/v1/health?tex} \def\a{\a\a}\a$"
    tab = read(
        markdown(f"{html}\n\n[md link](javascript:alert(1)) ![](/api/v1/health?md) {tex}"),
        code("", shown({"text/html": html}), shown({"text/markdown": html}), shown({"image/svg+xml": html})),
        markdown("The end"),
    )
    page = tab.page
    expect(page.get_by_text("The end")).to_be_visible()
    expect(page.get_by_text("cover", exact=True)).to_have_count(3)
    address = page.url
    for link in page.get_by_text(" link").locator("xpath=self::a").all():
        link.click()
    left = page.locator(".nb-prose").evaluate_all(WHAT_IS_LEFT)
    assert {*left["tags"]} <= {"a", "div", "img", "p", "span", "table", "tbody", "td", "tr"}
    assert {*left["attributes"]} <= {"alt", "class", "data-anchor", "href", "src", "style", "title"}
    assert {*left["classes"]} <= {"nb-absent", "nb-bad-formula", "nb-note", "nb-painted", "nb-table"}
    assert {*left["styles"]} == {"background-color", "color"}
    assert page.url == address and page.title() != "ran" and len(page.context.pages) == 1
    page.get_by_test_id("go-live").click(trial=True)
    assert not [each for each in tab.requests if "health" in each or ".test" in each] and not tab.errors


@pytest.fixture
def picture_site(tmp_path):
    """An https site on loopback: its address, and the headers that it has heard, by path."""
    heard = {}

    class Pictures(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard[self.path] = self.headers
            self.send_response(200)
            self.end_headers()
            self.wfile.write(png(9, 9))

    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=x"
    subprocess.run(certify.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Pictures) as site:
        site.socket = tls.wrap_socket(site.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        yield f"https://pictures.test:{site.server_address[1]}", heard
        site.shutdown()


def test_another_sites_pictures_wait_for_a_click_and_get_no_referrer(read, new_profile, picture_site):
    (site, heard), profile = picture_site, new_profile(ignore_https_errors=True)
    tab = read(
        markdown(f"![lesson]({site}/lesson.png)"),
        code("", shown({"text/html": f'<img alt="plot" src="{site}/secret.png">'})),
        profile=profile,
    )
    ask = tab.page.get_by_role("button", name="show pictures from pictures.test")
    expect(ask).to_be_visible()
    assert not heard
    ask.click()
    expect_picture(tab.page.get_by_alt_text("lesson"), 9)
    assert list(heard) == ["/lesson.png"]
    tab.page.get_by_role("button", name="show the picture from pictures.test").click()
    expect_picture(tab.page.get_by_alt_text("plot"), 9)
    assert not [name for each in heard.values() for name in ("referer", "origin") if name in each]


@pytest.mark.long
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_lesson_is_accessible(read, new_profile, theme):
    colours = "".join(f"\x1b[{number}mtext\x1b[0m " for number in [*range(30, 38), "38;5;28", "38;5;226"])
    prose = PROSE.replace('color="red"', 'color="navy"') + f"\n$${'x' * 300}$$\n\n    {'wide ' * 99}"
    cells = markdown(prose), code("x = 1  # one", printed(colours + "\n" * 99), shown({"text/html": TABLE}))
    tab = read(*cells, profile=new_profile(color_scheme=theme))
    expect(tab.page.get_by_test_id("cell-output")).to_be_visible()
    assert findings(tab) == []
