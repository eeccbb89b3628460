import re

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from examples.playing import PRETRAINED
from examples.visits import MOMENTS, visit
from support.mirror import online_server

_COUNT_COLORS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(data.buffer)).size;
}"""


@pytest.mark.long
def test_every_example_opens_runs_and_draws(new_profile, server):
    names = [example["name"] for example in server.http.get("/api/v1/examples").json()]
    assert names == list(MOMENTS)
    tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}")
    fetched = []
    tab.page.on("request", lambda request: fetched.append(request.url))
    for name in [name for name in names if name not in PRETRAINED]:
        visit(tab, server, name)
        assert tab.state.text_content() in ("running", "finished"), tab.output
        assert not any(word in tab.output for word in ("Warning", "ui:", "Traceback")), tab.output
        if name != "training_loop":
            assert tab.canvas.last.evaluate(_COUNT_COLORS) > 200, name
        if name == "digit_reader":
            expect(tab.console).to_contain_text("That looks like a 3")
        if name == "classifier_lab":
            tab.page.get_by_label("Data set").select_option("Blobs")
            expect(tab.console).to_contain_text(re.compile("epoch   64.*epoch    0", re.DOTALL))
    assert not [address for address in fetched if "numpy" in address]
    assert not tab.errors


@pytest.mark.long
def test_the_examples_that_download_a_model_run_and_draw(new_profile, tmp_path):
    with online_server(tmp_path) as server:
        tab = Tab(new_profile(), f"{server.url}/examples/lora#token={server.token}")
        for name in PRETRAINED:
            visit(tab, server, name)
            assert not any(word in tab.output for word in ("Warning", "ui:", "Traceback")), tab.output
            assert tab.canvas.evaluate(_COUNT_COLORS) > 200, name
        assert int(re.findall(r"(\d+) of 16 right", tab.output)[-1]) >= 12
        assert not tab.errors
