"""Installing in the page: from a loopback index, and the real libraries from the real one."""

import re

import pytest
from playwright.sync_api import expect

from browser.notebook.cells import Editor, code
from browser.tab import PATIENCE_MS, Tab
from support.index import LINUX, PackageIndex
from support.server import Server
from torchyard.packages.libraries import TESTED

PROBING = """
import importlib.metadata, importlib.util
import numpy  # which it does not declare
PATTERN = "\\d"
try:
    import timm
except ImportError:
    timm = None
def sees(name):
    try:
        version = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        version = None
    return importlib.util.find_spec(name) is not None, version
"""

SCRIPT = """
import importlib.metadata, os
from torchyard_client.shell import run
import prober, yaml
print("probed", prober.timm, prober.sees("einops"), os.listdir(os.path.dirname(yaml.__file__)).count("_yaml.abi3.so"))
print("asked", importlib.metadata.version("einops"), prober.sees("einops"))
print("status", run("pip install -q 'tabulate<2' torch"))
import tabulate, gymnasium
print("suits", gymnasium.VERSION)
print("status", run("pip install -U tabulate native"))
run("pip freeze")
import native
"""


@pytest.mark.long
def test_requirements_pip_lines_and_imports(new_profile, tmp_path):
    with (
        PackageIndex(tmp_path) as index,
        Server(TORCHYARD_DATA_DIR=str(tmp_path / "data"), **index.variables) as server,
    ):
        index.add("prober", requires=["PyYAML"], files={"prober.py": PROBING})
        index.add("pyyaml", files={"yaml/__init__.py": "", "yaml/_yaml.abi3.so": "x86"}, tag=LINUX)
        index.add("native", tag=LINUX)
        index.add("gymnasium", "0.9", ["tabulate"])
        index.add("gymnasium", TESTED["gymnasium"], ["tabulate>=2"])
        for name, version in (
            ("tabulate", "1.0"),
            ("tabulate", "2.0"),
            ("einops", TESTED["einops"]),
            ("timm", "1.0"),
        ):
            index.add(name, version)
        tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}")
        requirements = "prober  # ours\r\ntorch==1.13.1+cu117\r\nnative\r\n".encode("utf-16")
        tab.open_files({"main.py": SCRIPT.encode(), "requirements.txt": requirements})
        index.gate.clear()
        tab.start()
        expect(tab.page.get_by_test_id("status")).to_contain_text("Looking up", timeout=PATIENCE_MS)
        tab.stop()
        index.gate.set()
        tab.start()
        tab.wait_for_output("No module named")
        output = tab.wait_for_end("failed")
        for line in (
            "WARNING: requirements.txt: torch==1.13.1+cu117 was asked for, but Torchyard's own torch",
            "ERROR: requirements.txt: Cannot install native. native has no wheel that the browser can use",
            "probed None (False, None) 0",
            f"asked {TESTED['einops']} (True, '{TESTED['einops']}')\nstatus 0\n",
            "suits 0.9",
            "WARNING: tabulate is already imported",
            "Successfully installed tabulate-2.0\nstatus 1",
            "tabulate==2.0\n",
            "No module named 'native'\nIt could not be installed. native has no wheel",
        ):
            assert line in output
        assert "SyntaxWarning" not in output
        assert not index.statuses("/timm/")

        editor = Editor(
            tab, code("import tabulate; tabulate.VERSION"), beside={"requirements.txt": b"tabulate\nnative"}
        )
        tab.start()
        expect(editor.cell(1).get_by_test_id("cell-output")).to_contain_text(
            re.compile(r"requirements.txt: Cannot install native.*'2.0'", re.DOTALL), timeout=PATIENCE_MS
        )


@pytest.mark.long
def test_real_packages_come_from_the_real_index(new_profile, tmp_path):
    source = """
        import torch, einops, torchinfo, huggingface_hub, requests
        from torchyard_client.shell import run
        run("pip install -q tabulate==0.9.0 jinja2")
        import distutils.version, jinja2, tabulate, yaml
        print(einops.__version__, huggingface_hub.__version__, requests.__version__)
        print(einops.rearrange(torch.arange(4), "(a b) -> b a", a=2).tolist())
        print(torchinfo.summary(torch.nn.Linear(2, 3), (1, 2), verbose=0).total_params)
        print(jinja2.Template("{{ a | e }}").render(yaml.safe_load("a: <b>")), tabulate.tabulate([[1]], tablefmt="plain"))
    """
    with Server(TORCHYARD_DATA_DIR=str(tmp_path), TORCHYARD_FETCH="1") as server:
        tab = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}")
        assert tab.run(source).splitlines() == [
            " ".join(TESTED[name] for name in ("einops", "huggingface-hub", "requests")),
            "[[0, 2], [1, 3]]",
            "9",
            "&lt;b&gt; 1",
        ]
