"""Replicas in the page, where they meet the server's limits."""

import pytest

from browser.tab import Tab
from support.server import Server

_ENDLESS = """
    import torch
    weight = torch.zeros(2, requires_grad=True)
    def step(x):
        (x @ weight).mean().backward()
    prepared = torch.compile(step).prepare(torch.ones(6, 2), replicas=3)
    print("all three have joined")
    prepared.run(10**9)
"""


@pytest.mark.long
def test_a_visitor_is_told_of_the_seats_and_a_stopped_run_makes_way(new_profile, tmp_path):
    with Server("--public", "--data-dir", str(tmp_path / "data"), TORCHYARD_MAX_RUNS="4") as server:
        visitor = Tab(new_profile(), f"{server.url}/examples/data_parallel")
        output = visitor.run()
        assert "no room for 2 replicas" in output and "a server of your own" in output
        assert "Traceback" not in output
        visitor.wait_for_pixels("#e6e9ef")
        visitor.page.close()

        owner = Tab(new_profile(), f"{server.url}/examples/data_parallel#token={server.token}")
        for _ in range(2):  # the second time needs every seat again
            owner.start(_ENDLESS)
            owner.wait_for_output("all three have joined")
            owner.stop()
