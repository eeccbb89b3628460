"""`torchyard run lesson.ipynb --output done.ipynb`, beside Jupyter with native PyTorch."""

import json
import re
import signal

import nbformat
import pytest

from support.notebooks import notebook, raising, run, run_in_jupyter, start, uncoloured

BASICS = (
    {"cell_type": "markdown", "source": "# A lesson"},
    "import sys, torch\ntorch.manual_seed(0)\nx = torch.randn(4, 3)\nx",
    "x.shape, x.dtype, x.device",
    "x.shape",
    "x.max(0)",
    "torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU())",
    "dict(_.named_parameters())",
    "Out[3], len(In), '__file__' in globals(), open('data.csv').read()",
    "x + 1;",
    "",
    "print('out'); sys.stdout.flush(); print('err', file=sys.stderr); sys.stderr.flush(); display(x[0], 'é')",
    """
    from IPython.display import HTML, JSON, SVG, Markdown, clear_output
    class Card:
        def __repr__(self): return 'Card'
        def _repr_html_(self): return '<b>card</b>'
        def _repr_png_(self): return b'bytes', {'width': 3}
    display(Markdown('$x$'), JSON({'a': [1.5, None]}), SVG('<svg><g/></svg>'))
    Card()
    """,
    "for i in range(3):\n    clear_output(wait=True)\n    print(i)\nclear_output(wait=True)",
    "handle = display('first', display_id=True)",
    "handle.update(HTML('<i>second</i>'))",
    "%%writefile helper.py\nANSWER = 42\ndef f(): return 1",
    "%load_ext autoreload\n%autoreload 2\nimport helper\nfrom helper import f\nhelper.ANSWER, f()",
    "%%writefile helper.py\nANSWER = 4300\ndef f(): return 2",
    "helper.ANSWER, f()",
    "%%capture kept\nprint('hidden')\ndisplay(1)",
    "kept.stdout, kept.outputs[0].data",
    "%%writefile tool.py\nimport sys\nmade = sys.argv[1:]\nprint(__name__)",
    "%run tool.py a b\nmade",
    "%env COURSE=one\nimport os\nos.environ['COURSE']",
    "%who Tensor",
    "name = 'data.csv'\nlines = !cat {name}\nlines",
    "%%bash\necho one\necho two",
    "import asyncio\nawait asyncio.sleep(0, 'awaited')",
    "def update(): print('no loop')",
    """
    import inspect, pickle
    class Point:
        size = 2
    def double(value):
        return 2 * value
    pickle.loads(pickle.dumps(Point())).size, inspect.getsource(double)
    """,
    raising("torch.ones(2, 3) @ torch.ones(2, 3)"),
    "x[torch.tensor([0])];",
    raising("x[torch.tensor([99])]\n1 / 0"),
    raising("x[torch.tensor([98])]\n5"),
    "try:\n    x[torch.tensor([97])]\nexcept IndexError:\n    print('caught')",
    raising("import google.colab"),
    raising("x = = 1"),
    raising("%no_such_magic"),
    {"source": "1 / 0", "metadata": {"tags": ["skip-execution"]}},
    """
    w = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.SGD([w], 0.1)
    def step(batch):
        optimizer.zero_grad()
        loss = (batch @ w - 1).pow(2).mean()
        loss.backward()
        optimizer.step()
        return loss
    [round(step(x).item(), 4) for _ in range(3)]
    """,
)

LIBRARIES = (
    "%matplotlib inline\nimport matplotlib.pyplot as plt, pandas, torch",
    "plt.plot(torch.arange(4.0) ** 2); plt.show(); print('after')",
    "plt.imshow(torch.eye(3));",
    "%config InlineBackend.figure_format = 'retina'\nfigure, axes = plt.subplots(figsize=(2, 1))",
    "pandas.DataFrame(torch.eye(30).numpy())",
    "%%capture\nfrom transformers.utils import is_in_notebook  # Jupyter would ask for ipywidgets",
    "is_in_notebook(), type(get_ipython()).__name__",
)


def comparable(cell):
    outputs = []
    for output in cell.get("outputs", ()):
        if output.output_type == "stream" and outputs and outputs[-1].get("name") == output.name:
            outputs[-1]["text"] += output.text
        else:
            outputs.append({key: value for key, value in output.items() if key != "traceback"})
        if output.get("ename") == "SyntaxError":
            outputs[-1]["evalue"] = re.sub(r"\(.*, line", "(line", output.evalue)
    return cell.source, cell.get("execution_count"), outputs


@pytest.mark.parametrize(
    "cells", [BASICS, pytest.param(LIBRARIES, marks=pytest.mark.long)], ids=["basics", "libraries"]
)
def test_the_outputs_are_those_of_jupyter_with_native_pytorch(tmp_path, cells):
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "lesson.ipynb").write_text(notebook(*cells))
        (tmp_path / name / "data.csv").write_text("a,b\n")
    ran = run("ours/lesson.ipynb", "--output", "done.ipynb", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    ours = nbformat.read(tmp_path / "done.ipynb", 4)
    nbformat.validate(ours)
    theirs = run_in_jupyter(tmp_path / "theirs/lesson.ipynb")
    pairs = zip(map(comparable, ours.cells), map(comparable, theirs.cells), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
    assert (tmp_path / "ours/lesson.ipynb").read_text() == notebook(*cells)


def test_a_failed_run_is_written_too_with_all_that_the_file_had(tmp_path):
    old = [{"output_type": "stream", "name": "stdout", "text": "old"}]
    content = notebook(
        {"source": "name = input('Name? ')", "id": "twice", "metadata": {"mine": 1, "torchyard": {}}},
        {"cell_type": "markdown", "source": "![](attachment:a)", "id": "twice", "attachments": {"a": {}}},
        "from tqdm.notebook import trange\nfrom tqdm.auto import tqdm\nfor _ in tqdm(range(3)): pass\nlist(trange(1));",
        "import getpass\nsecret = getpass.getpass()\nlen?",
        "%%writefile utils.py\ndef fail():\n    return 1 / 0",
        {"source": "\n\n%%time\n!echo one \\\n  two\nimport utils\nutils.fail()"},
        {"source": "print('never')", "outputs": old, "execution_count": 9},
        metadata={"course": {"week": 1}},
    )
    (tmp_path / "lesson.ipynb").write_text(content)
    ran = run("lesson.ipynb", "--output", "done.ipynb", cwd=tmp_path, typed="Ada\nhunter2\n")
    assert (ran.returncode, "ZeroDivisionError" in ran.stderr) == (1, True)
    text = (tmp_path / "done.ipynb").read_text()
    nbformat.validate(json.loads(text))
    done = nbformat.reads(text, 4)
    asked, picture, bars, helped, _, failed, never = done.cells
    assert (done.metadata.course, asked.metadata, picture.attachments) == (
        {"week": 1},
        {"mine": 1},
        {"a": {}},
    )
    assert asked.outputs[0].text == "Name? Ada\n"
    assert [line[:5] for line in bars.outputs[0].text.splitlines()] == ["100%|", "100%|"]
    assert "hunter2" not in text
    assert "Return the number of items" in helped.outputs[-1].data["text/plain"]
    traceback = uncoloured("\n".join(failed.outputs[-1].traceback))
    places = re.findall(r"^(?:Cell In\S+ line \d+|File \S+)", traceback, re.MULTILINE)
    assert places == ["Cell In[5], line 3", "Cell In[5], line 7", "File utils.py:2,"]
    assert (never.outputs, never.execution_count) == ([], None)


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_written(tmp_path, number):
    cells = (raising("import time\nprint('going', flush=True)\ntime.sleep(200)"), "print('never')")
    (tmp_path / "lesson.ipynb").write_text(notebook(*cells))
    process = start("lesson.ipynb", "--output", "done.ipynb", cwd=tmp_path)
    assert process.stdout.readline() == "going\n"
    process.send_signal(number)
    process.communicate(timeout=100)
    first, second = nbformat.read(tmp_path / "done.ipynb", 4).cells
    assert (process.returncode, first.outputs[-1].ename, second.outputs) == (
        -signal.SIGINT,
        "KeyboardInterrupt",
        [],
    )


@pytest.mark.parametrize(
    ("entry", "output", "fault"),
    [
        ("lesson.ipynb", "./lesson.ipynb", "would replace lesson.ipynb itself"),
        ("lesson.ipynb", "nowhere/done.ipynb", "there is no folder nowhere"),
        ("lesson.ipynb", ".", "it is a folder"),
        ("main.py", "done.ipynb", "is for a notebook"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_run(
    tmp_path, monkeypatch, entry, output, fault
):
    from typer.testing import CliRunner

    from torchyard.cli import app

    monkeypatch.chdir(tmp_path)
    (tmp_path / entry).write_text(notebook("1"))
    assert fault in str(CliRunner().invoke(app, ["run", entry, "--output", output]).exception)


@pytest.mark.long
def test_trainers_show_their_progress_as_they_do_in_a_notebook(tmp_path):
    cells = (
        """
        import torch
        class Net(torch.nn.Linear):
            def forward(self, x, labels): return {"loss": (super().forward(x) - labels).pow(2).mean()}
        rows = [{"x": torch.ones(2), "labels": torch.ones(1)}] * 8
        """,
        """
        from transformers import Trainer, TrainingArguments
        options = TrainingArguments("out", max_steps=2, logging_steps=1, save_strategy="no", use_cpu=True)
        Trainer(Net(2, 1), options, train_dataset=rows).train();
        """,
        """
        import lightning
        class Lit(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.net = Net(2, 1)
            def training_step(self, batch): return self.net(**batch)
            def configure_optimizers(self): return torch.optim.SGD(self.parameters(), 0.1)
        trainer = lightning.Trainer(max_epochs=2, logger=False, enable_checkpointing=False)
        trainer.fit(Lit(), torch.utils.data.DataLoader(rows))
        """,
    )
    (tmp_path / "lesson.ipynb").write_text(notebook(*cells))
    ran = run("lesson.ipynb", "--output", "done.ipynb", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    _, hugging, lightning = nbformat.read(tmp_path / "done.ipynb", 4).cells
    (table,) = (it.data["text/html"] for it in hugging.outputs if "data" in it)
    assert "[2/2" in table and "Training Loss" in table
    shown = uncoloured(" ".join(it.get("text") or it.data["text/plain"] for it in lightning.outputs))
    assert "8/8" in shown and "widgets" not in shown and len(lightning.outputs) < 20, shown


@pytest.mark.long
def test_each_way_to_write_pip_reaches_the_installer(tmp_path):
    lines = ("pip install numpy", "%pip install numpy", "!pip3 install numpy>=1 && cat =1")
    (tmp_path / "a.ipynb").write_text(notebook(*lines))
    done = run("a.ipynb", cwd=tmp_path)
    assert done.stdout.count("Requirement already satisfied: numpy") == len(lines), done.stderr
