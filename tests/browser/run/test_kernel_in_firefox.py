"""Pause, Stop and the prompt in Firefox, whose JSPI is another implementation."""

from browser.app.test_firefox import firefox, pytestmark  # noqa: F401

ENTER = "\ue007"
SCRIPT = """
import torch
def spin():
    while True: pass

x, count = torch.zeros(1), 0
print("training")
while True:
    x += 1
    count += 1
"""


def enter(browser, line):
    browser.click("[data-testid=python-prompt]")
    browser.type(line + ENTER)


def stop(browser):
    browser.click("[data-testid=stop]")
    browser.find("[data-testid=state]", "stopped")


def test_a_loop_pauses_and_stops_and_its_variables_are_kept(firefox, server, tmp_path):  # noqa: F811
    (tmp_path / "main.py").write_text(SCRIPT)
    firefox.visit(f"{server.url}/examples/curve_fit#token={server.token}")
    firefox.open_file(tmp_path / "main.py")
    firefox.find(".cm-line", "count += 1")
    firefox.click("[data-testid=run]")
    firefox.find("[data-testid=console]", "training")
    firefox.click("[data-testid=pause]")
    firefox.find("[data-testid=status]", "Paused")
    enter(firefox, "'held', 0 <= x.item() - count <= 1")
    firefox.find("[data-testid=console]", "('held', True)")
    stop(firefox)

    enter(firefox, "spin()")
    firefox.find("[data-testid=state]", "running")
    stop(firefox)
    enter(firefox, "'kept', count > 0")
    firefox.find("[data-testid=console]", "('kept', True)")
