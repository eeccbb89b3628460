"""The console's prompt and the editor's cells, used from a `Tab`."""

from playwright.sync_api import expect


def ask(tab, source):
    """Type a line at the prompt, and give the first thing that it printed."""
    echoes = tab.console.locator(".from-echo")
    answer = echoes.nth(echoes.count()).locator("xpath=following-sibling::*[1]")
    prompt = tab.page.get_by_test_id("python-prompt")
    prompt.fill(source)
    prompt.press("Enter")
    tab.page.wait_for_function("part => part.textContent.endsWith('\\n')", arg=answer.element_handle())
    return answer.text_content().strip()


def put_cursor(tab, text):
    """At the end of the first line that holds `text`."""
    tab.page.locator(".cm-line").filter(has_text=text).first.click()
    tab.page.keyboard.press("End")


def run_cell(tab, text, output):
    put_cursor(tab, text)
    tab.page.keyboard.press("Shift+Enter")
    expect(tab.console).to_contain_text(output)
