import json

import pytest
from playwright.sync_api import expect


def test_the_api_page_trains_its_example_with_nothing_from_another_server(new_profile, server):
    page, asked, complaints = new_profile().new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.goto(f"{server.url}/api/v1/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(server.token)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux .btn-done").click()
    page.get_by_text("/api/v1/submit").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("wait").fill("60")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"finished"')
    assert [url for url in asked if not url.startswith((server.url, "data:", "blob:"))] == []
    assert complaints == []


@pytest.mark.long
def test_a_request_made_in_the_browser_trains_as_its_prepared_step(tab, server):
    output = tab.run("""
        import json, torch
        model, x = torch.nn.Linear(2, 1), torch.randn(8, 2)
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        @torch.compile
        def step(x):
            optimizer.zero_grad()
            loss = model(torch.dropout(x, 0.5, True)).square().mean()
            loss.backward()
            optimizer.step()
            return loss
        prepared, losses = step.prepare(x), []
        prepared.run(3)
        print("<<", prepared.request(10, names=model).json(), end="||")
        prepared.run(10, on_progress=losses.extend)
        print(json.dumps(losses), ">>")
    """)
    request, losses = output.partition("<<")[2].rpartition(">>")[0].split("||")
    assert server.http.post("/api/v1/submit?wait=60", content=request).json()["losses"] == json.loads(losses)
