"""axe-core finds nothing serious in any view, light or dark, on a desktop or a phone."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from browser.tab import Tab

AXE = Path(__file__).parents[3] / "web/node_modules/axe-core/axe.min.js"
FIND_SERIOUS = """async () => {
    const { violations } = await axe.run({ iframes: false, resultTypes: ["violations"] });
    return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
}"""
TABLE = "id,size,kind\n" + "".join(f'{i},"1,{100 + i}",{"ab"[i % 2]}\n' for i in range(12)) + "12,,a"
BUSY_SCRIPT = """
    import torch, ui

    ui.clear("#11141b")
    ui.slider("rate", 0.0, 1.0, group="Training"), ui.select("kind", ["a", "b"]), ui.checkbox("on"), ui.action("Reset")
    model = torch.nn.Linear(2, 1)
    loss = model(torch.ones(2)).sum()
    loss.backward()
    ui.inspect(loss)
    for step in range(3):
        ui.log("loss/train", 1 / (step + 1))
    print("before the error")
    raise ValueError("on purpose")
"""
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def findings(tab):
    if not tab.page.evaluate("'axe' in window"):
        tab.page.evaluate(AXE.read_text())
    return tab.page.evaluate(FIND_SERIOUS)


@pytest.mark.parametrize(
    ("theme", "device"),
    [
        pytest.param("light", {}, id="light-desktop"),
        pytest.param("dark", PHONE, id="dark-phone"),
        pytest.param("dark", {}, id="dark-desktop", marks=pytest.mark.long),
        pytest.param("light", PHONE, id="light-phone", marks=pytest.mark.long),
    ],
)
def test_the_workspace_and_its_dialogs(new_profile, server, theme, device):
    tab = Tab(new_profile(python=False, color_scheme=theme, **device), server.url)
    tab.open("# a comment\nprint('text', 1)")
    expect(tab.editor).to_contain_text("a comment")
    tab.drop({"weights.pt": b"\0"})
    tab.drop({"weights.pt": b"\0\0"})
    expect(tab.page.get_by_role("button", name="Undo")).to_be_visible()
    tab.show_files()
    tab.page.get_by_title("This project", exact=True).click()
    expect(tab.page.get_by_role("menuitem").first).to_be_focused()
    assert findings(tab) == []
    tab.page.keyboard.press("Escape")

    for show, text in [
        (lambda: tab.page.keyboard.press("F1"), "Run a single frame"),
        (lambda: tab.page.keyboard.press("ControlOrMeta+o"), "Your projects"),
        (lambda: tab.pick("Add or export files", "Fetch an address"), "no login or cookie"),
        (lambda: tab.drop({"table.csv": TABLE}), "in two ways"),
    ]:
        show()
        expect(tab.dialog).to_contain_text(text)
        assert findings(tab) == [], text
        tab.page.keyboard.press("Escape")
        expect(tab.dialog).to_have_count(0)


@pytest.mark.long
def test_a_run_with_everything_that_it_can_show(tab):
    assert "on purpose" in tab.run(BUSY_SCRIPT, ending="failed")
    for theme in ("dark", "light"):
        tab.page.get_by_label(f"Switch to {theme}").click()
        assert findings(tab) == [], theme
