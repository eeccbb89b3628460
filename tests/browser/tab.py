"""A browser tab on the playground, used as a person would use it."""

import base64
import re
import textwrap
import zipfile

from playwright.sync_api import expect

PATIENCE_MS = 120_000
ENDED = re.compile("finished|failed|stopped")

_COUNT_PIXELS = """(canvas, [r, g, b]) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4) {
        count += data[i] === r && data[i + 1] === g && data[i + 2] === b && data[i + 3] === 255;
    }
    return count;
}"""

_DROP = """(target, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, base64] of Object.entries(files)) {
        dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name));
    }
    target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


class Tab:
    def __init__(self, context, address):
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.state = self.page.get_by_test_id("state")
        self.console = self.page.get_by_test_id("console")
        self.canvas = self.page.get_by_test_id("canvas")
        self.editor = self.page.locator(".cm-content")
        self.dialog = self.page.get_by_role("dialog")
        self.name = self.page.get_by_test_id("project-name")
        self.save = self.page.get_by_test_id("save")
        self.tabs = self.page.locator(".tab")
        self.rows = self.page.locator(".row-name")
        self.page.goto(address)

    @property
    def output(self):
        return self.console.text_content()

    def open(self, source=None, **modules):
        """Open `source` as main.py, beside the modules given by keyword."""
        files = modules if source is None else {"main": source, **modules}
        self.open_files({f"{name}.py": _as_bytes(text) for name, text in files.items()})

    def open_files(self, files):
        chosen = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
        self.page.get_by_test_id("open-files").set_input_files(chosen)

    def start(self, source=None, **modules):
        if source is not None:
            self.open(source, **modules)
        self.page.get_by_test_id("run").click()

    def run(self, source=None, ending="finished", **modules):
        """Run to the end, and return what was printed."""
        self.start(source, **modules)
        return self.wait_for_end(ending)

    def wait_for_end(self, ending="finished"):
        expect(self.state).to_have_text(ENDED, timeout=PATIENCE_MS)
        assert self.state.text_content() == ending, self.output
        return self.output

    def wait_for_output(self, text, patience=None):
        self.page.wait_for_function(
            """([log, state, text]) => log.textContent.includes(text) || state.textContent === "failed" """,
            arg=[self.console.element_handle(), self.state.element_handle(), text],
            timeout=patience,
        )
        assert text in self.output, self.output

    def stop(self):
        self.page.get_by_test_id("stop").click()
        expect(self.state).to_have_text("stopped")

    def end_python(self):
        """For code that Stop does not reach soon."""
        self.page.get_by_test_id("stop").click()
        self.page.get_by_test_id("end-python").click()
        expect(self.state).to_have_text("stopped")

    def type_at_start(self, text):
        self.editor.click()
        self.page.keyboard.press("ControlOrMeta+Home")
        self.page.keyboard.insert_text(text)

    def wait_until_saved(self, where="on the server"):
        expect(self.save).to_have_text(f"Saved {where}")

    def choose(self, name):
        """Open an example or a saved project from the gallery."""
        self.page.get_by_title("Examples and your projects").click()
        self.dialog.get_by_text(name, exact=True).first.click()

    def drop(self, files, on=None):
        encoded = {name: base64.b64encode(_as_bytes(data)).decode() for name, data in files.items()}
        (on or self.page.locator(".app")).evaluate(_DROP, encoded)

    def show_files(self):
        expect(self.name).to_be_visible()
        if not self.page.get_by_role("region", name="Files").is_visible():
            self.page.get_by_role("button", name="Files", exact=True).click()

    def row(self, path):
        """A file or folder in the tree."""
        return self.page.locator(".tree").get_by_label(path, exact=True)

    def pick(self, menu, item):
        self.page.get_by_title(menu, exact=True).click()
        self.page.get_by_role("menuitem", name=item).click()

    def export(self):
        """The project's files, from its zip."""
        with self.page.expect_download() as download:
            self.pick("This project", "Export as a zip")
        with zipfile.ZipFile(download.value.path()) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def notice(self, text):
        return self.page.get_by_role("alert").filter(has_text=text)

    def count_pixels(self, color):
        """How many of the canvas's pixels have exactly this "#rrggbb" colour."""
        return self.canvas.evaluate(_COUNT_PIXELS, list(bytes.fromhex(color[1:])))

    def wait_for_pixels(self, color):
        self.page.wait_for_function(
            f"([canvas, color]) => ({_COUNT_PIXELS})(canvas, color) > 0",
            arg=[self.canvas.element_handle(), list(bytes.fromhex(color[1:]))],
            polling=100,
        )


def _as_bytes(text):
    return text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
