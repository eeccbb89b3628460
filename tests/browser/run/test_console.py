"""input(), argparse, time.sleep and progress bars in the page."""

from playwright.sync_api import expect


def test_a_script_asks_for_lines_and_redraws_its_progress(tab):
    source = """
        import argparse, sys, time, torch
        from tqdm.auto import tqdm
        from tqdm.notebook import trange

        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", type=int, default=2)
        for epoch in trange(parser.parse_args().epochs, desc="epochs", mininterval=0):
            for batch in tqdm(range(5), leave=False, mininterval=0):
                time.sleep(0.01)
            tqdm.write(f"epoch {epoch}")

        x = torch.ones(1) + 1
        x + 1
        sent = torch.yard.stats()["messages"]
        time.sleep(0)
        print(torch.yard.stats()["messages"] - sent)

        print(repr(input("Name? ")), repr(sys.stdin.readline()))
        try:
            input("More? ")
        except EOFError:
            print("ended")
        input("Stop me")
    """
    tab.start(source)
    prompt = tab.page.get_by_test_id("prompt")
    tab.wait_for_output("Name? ")
    expect(prompt).to_be_focused()
    for line in ("<b>Zoë</b>", ""):
        prompt.fill(line)
        prompt.press("Enter")
    tab.wait_for_output("More? ")
    prompt.press("Control+d")
    tab.wait_for_output("Stop me")
    expect(tab.page.get_by_test_id("status")).to_have_text("Waiting for input")
    tab.stop()
    expect(prompt).to_have_count(0)
    first, second, bar, *rest = tab.output.split("\n")
    assert [first, second] == ["epoch 0", "epoch 1"]
    assert bar.startswith("epochs: 100%|██████████| 2/2")
    assert rest == ["1", "Name? <b>Zoë</b>", "", r"'<b>Zoë</b>' '\n'", "More? ended", "Stop me"]
