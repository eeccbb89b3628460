"""Every Run boots a Python, which takes seconds. So tests share a tab, and ask several things of a script."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from browser.tab import Tab

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_TEST_NAMES_ARE_LOOPBACK = ["--host-resolver-rules=MAP *.test 127.0.0.1", "--no-proxy-server"]
# Chromium would load its address bar's pop-ups for each profile. This flag replaces Playwright's own list,
# of which the last three keep the tests' addresses plain and their pages quick to take a click.
_UNUSED_FEATURES = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,"
    "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,PaintHolding"
)
_VIEWPORT = {"width": 1440, "height": 900}
_RUNTIME_NEVER_ARRIVES = """{
    const { fetch } = window;
    window.fetch = (url, init) => (`${url}`.includes("/runtime/") ? new Promise(() => {}) : fetch(url, init));
    if (window === top) XMLHttpRequest.prototype.send = new Proxy(XMLHttpRequest.prototype.send, {
        apply: (send, request, body) => request.responseType === "blob" || send.apply(request, body),
    });
}"""

expect.set_options(timeout=60_000)


# Not for the whole session: Playwright keeps an event loop running, which other tests would trip over.
@pytest.fixture(scope="package")
def chromium():
    """The browser that TORCHYARD_BROWSER names, or one on the PATH, or Playwright's own."""
    path = os.environ.get("TORCHYARD_BROWSER") or next(filter(None, map(shutil.which, _NAMES)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[*_TEST_NAMES_ARE_LOOPBACK, _UNUSED_FEATURES]
        )


@pytest.fixture(autouse=True)
def _no_earlier_runs(request):
    """The server keeps the owner's runs of an example, which a later test's new browser would show."""
    if "server" not in request.fixturenames:
        return
    http = request.getfixturevalue("server").http
    for item in http.get("/api/v1/storage?kind=run&limit=200").json()["items"]:
        if "“example." in item["note"]:
            http.delete(f"/api/v1/storage/items/{item['id']}")


@pytest.fixture(scope="package")
def _shared_tab(chromium, server):
    context = chromium.new_context(viewport=_VIEWPORT)
    yield Tab(context, f"{server.url}/examples/curve_fit#token={server.token}")
    context.close()


@pytest.fixture
def tab(_shared_tab):
    yield _shared_tab
    if _shared_tab.page.get_by_test_id("stop").is_enabled():
        _shared_tab.stop()
    errors, _shared_tab.errors[:] = _shared_tab.errors[:], []
    assert not errors


@pytest.fixture
def quiet_tab(new_profile, server):
    """A first visit to an example, in which Python never arrives."""
    tab = Tab(new_profile(python=False), f"{server.url}/examples/curve_fit#token={server.token}")
    expect(tab.editor).to_contain_text("Fit a curve")
    yield tab
    assert not tab.errors


def _remove_jspi(route):
    source = "delete WebAssembly.Suspending; delete WebAssembly.promising;" + route.fetch().text()
    route.fulfill(content_type="text/javascript", body=source)


@pytest.fixture
def new_profile(chromium):
    """Makes browser profiles that have never seen the playground."""
    contexts = []

    def make(*, python=True, jspi=True, **options):
        context = chromium.new_context(**{"viewport": _VIEWPORT, **options})
        contexts.append(context)
        if not python:
            context.add_init_script(_RUNTIME_NEVER_ARRIVES)
        if not jspi:
            context.route("**/worker.js", _remove_jspi)
        return context

    yield make
    for context in contexts:
        context.close()
