"""Errors, Stop, and things that die."""

import os
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from browser.prompt import ask
from browser.tab import Tab
from support.server import Server, wait_until

READ_FOR_EVER = """
    # precious
    import torch
    print("reading")
    while True:
        torch.ones(2).sum().item()
"""


def test_a_shape_error_shows_pytorchs_message_at_the_users_line(tab):
    model = """
        import torch
        layer = torch.nn.Linear(4, 2)
        def predict(x):
            return layer(x)
    """
    output = tab.run("import torch, model\nmodel.predict(torch.ones(5, 3))", model=model, ending="failed")
    message = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (5x3 and 4x2)"
    assert output.splitlines()[-1] == message
    files = [line.split('"')[1].rpartition("/")[2] for line in output.splitlines() if 'File "' in line]
    assert files == ["main.py", "model.py", "module.py", "module.py", "linear.py"]
    expect(tab.page.locator(".cm-failed-line")).to_have_text("return layer(x)")
    expect(tab.page.locator(".cm-failure")).to_have_text(message)

    tab.console.get_by_role("button", name="main.py").click()
    expect(tab.editor).to_contain_text("model.predict")
    expect(tab.page.locator(".cm-failed-line")).to_have_count(0)


def test_a_busy_loop_shows_its_flood_and_drawing_and_stop_ends_it(tab):
    source = """
        import ui
        for line in range(200_000):
            print("line", line)
        print("no newline", end="")
        ui.clear("#123456")
        while True: pass
    """
    tab.start(source)
    tab.wait_for_output("no newline")
    tab.wait_for_pixels("#123456")
    lines = tab.output.splitlines()
    assert 1000 < len(lines) <= 5001
    assert lines[:-1] == [f"line {line}" for line in range(200_001 - len(lines), 200_000)]
    expect(tab.page.get_by_text("Earlier output was dropped")).to_be_visible()

    tab.stop()
    expect(tab.page.get_by_test_id("status")).to_have_text("Stopped at main.py, line 6")


def seconds_computed(pids):
    """By each of these processes. `ps` may give only whole seconds."""
    table = subprocess.run(["ps", "-A", "-o", "pid=,time="], capture_output=True, text=True, check=True)
    rows = (line.split() for line in table.stdout.splitlines())
    return {
        int(pid): sum(float(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
        for pid, clock in rows
        if int(pid) in pids
    }


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="stops engines by a signal")
def test_stop_waits_out_a_long_operation_and_a_long_call_and_keeps_the_variables(tab, server):
    stop, offer = tab.page.get_by_test_id("stop"), tab.page.get_by_test_id("end-python")
    tab.start(
        "import torch\nkept = torch.arange(4)\nprint('begun', kept.sum())\nwhile True: kept.sum().item()"
    )
    tab.wait_for_output("begun")
    engines = server.engine_pids()
    try:
        for pid in engines:
            os.kill(pid, signal.SIGSTOP)  # as silent as in an operation, for just as long as the test likes
        tab.page.wait_for_timeout(300)
        stop.evaluate("button => { button.click(); button.click(); }")
        expect(offer).to_be_visible()
        tab.page.wait_for_timeout(2500)
        expect(tab.page.get_by_test_id("status")).to_have_text("Stopping")
    finally:
        for pid in engines:
            os.kill(pid, signal.SIGCONT)
    tab.wait_for_end("stopped")
    expect(offer).to_have_count(0)
    assert ask(tab, "kept") == "tensor([0, 1, 2, 3])"

    # One call that runs no bytecode for four seconds, as NumPy's do.
    prompt = tab.page.get_by_test_id("python-prompt")
    prompt.fill(
        "import itertools, time; print('long' * 2, flush=True); time.sleep(0.1); "
        "all(itertools.takewhile((time.time() + 4).__gt__, iter(time.time, 0))); time.sleep(600)"
    )
    prompt.press("Enter")
    tab.wait_for_output("longlong")
    tab.page.wait_for_timeout(300)
    tab.stop()
    assert ask(tab, "kept * 2") == "tensor([0, 2, 4, 6])"


def test_ending_python_ends_a_long_operation_on_the_engine_and_the_next_run_works(tab, server):
    source = """
        import torch
        a = torch.rand(4000, 4000)
        print("begun", a.shape)
        print(torch.linalg.matrix_power(a, 2**62 - 1).sum().item())
    """
    tab.start(source)
    tab.wait_for_output("begun")
    engines = set(server.engine_pids())
    before = seconds_computed(engines)
    wait_until(lambda: any(seconds >= before[pid] + 2 for pid, seconds in seconds_computed(engines).items()))
    tab.end_python()
    wait_until(lambda: engines - set(server.engine_pids()), seconds=10)
    assert tab.run("import torch; print(torch.arange(4).sum())") == "tensor(6)\n"


@pytest.mark.long
def test_a_killed_engine_a_killed_server_and_a_new_build_are_explained_and_lose_no_code(new_profile):
    profile = new_profile()
    with Server() as server:
        tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
        tab.start(READ_FOR_EVER)
        tab.wait_for_output("reading")
        for pid in server.engine_pids():
            os.kill(pid, signal.SIGKILL)
        output = tab.wait_for_end("failed")
        assert "engine" in output.splitlines()[1]
        assert "Traceback" not in output

        tab.start()
        tab.wait_for_output("reading")
        server.stop(signal.SIGKILL)
        assert "The connection to the server was lost" in tab.wait_for_end("failed")

    tab.type_at_start("# typed with no server\n")
    assert "The server cannot be reached" in tab.run(ending="failed")

    with Server(port=server.port) as server:
        # The page of another build: the server then refuses its files and its runs.
        def serve_an_older_page(route):
            route.fulfill(
                content_type="text/html", body=route.fetch().text().replace(server.health["build"], "old")
            )

        tab.page.route(f"{server.url}/", serve_an_older_page, times=1)
        tab.page.reload()
        tab.start()  # Python has failed to load already, so the state does not tell when this has
        expect(tab.console).to_contain_text("has been updated")
        tab.page.get_by_role("button", name="Reload").click()
        expect(tab.page.get_by_role("alert")).to_have_count(0)
        expect(tab.editor).to_contain_text("# typed with no server# precious")
