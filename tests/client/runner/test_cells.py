"""Notebooks as entries, and the lines that only IPython understands."""

import json
import re

import pytest

from support.notebooks import notebook, raising, run
from support.scripts import yard


@pytest.fixture
def run_notebook(tmp_path, _own_interpreter_state, monkeypatch):
    """In this process, so only for files that IPython never sees."""
    from torchyard_client.runner import lifecycle
    from torchyard_client.transport.session import session

    def run_here(content):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "lesson.ipynb").write_text(content)
        return lifecycle.run_headless(tmp_path / "lesson.ipynb", session)

    return run_here


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_notebook_is_read_in_any_encoding_of_json(tmp_path, _own_interpreter_state, encoding):
    from torchyard_client.runner.notebooks import code_cells, read_notebook

    content = json.loads(notebook({"cell_type": "markdown", "source": "no"}, {"source": ["'é'\n", "2"]}))
    path = tmp_path / "lesson.ipynb"
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding, newline="\r\n")
    assert [(cell.number, cell.source) for cell in code_cells(read_notebook(path), path)] == [(2, "'é'\n2")]


def test_without_an_output_file_a_notebooks_text_goes_to_the_terminal(tmp_path):
    cells = (
        {"cell_type": "markdown", "source": "# Don't run me"},
        "word = 'é'\nword",
        "display(_ * 2);",
        {"source": "\ndef fail():\n    return 1 / 0"},
        raising("fail()"),
        "def update(weights): print('update')",
        "def draw(scale=1): print('draw')",
        "import ui",
    )
    (tmp_path / "lesson.ipynb").write_text(notebook(*cells))
    ran = run("lesson.ipynb", "--frames", 2, cwd=tmp_path)
    assert (ran.returncode, ran.stdout) == (0, "'é'\n'éé'\ndraw\ndraw\n")
    assert 'lesson.ipynb:cell 4 In[3]", line 3, in fail\n    return 1 / 0' in ran.stderr
    assert ran.stderr.count('File "') == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"cells": [', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "has no cells"),
        ('{"worksheets": []}', "before 2015"),
        ('{"cells": [{"cell_type": "code", "source": "print(1)"}, {"source": [1]}]}', "Cell 2"),
        ('{"cells": [{"cell_type": "code", "metadata": []}]}', "metadata is not an object"),
        ('{"cells": [], "nbformat": 5}', "its format is 5"),
    ],
    ids=["cut", "deep", "list", "old", "damaged", "metadata", "newer"],
)
def test_a_damaged_notebook_is_explained_and_none_of_it_runs(run_notebook, capsys, content, cause):
    assert run_notebook(content) == 1
    out, err = capsys.readouterr()
    assert (out, cause in err, len(err.splitlines())) == ("", True, 1)


def test_ipythons_lines_run_in_a_script_and_the_rest_keeps_its_line_numbers():
    script = '''
        import sys; In = "mine"
        !echo "it's" \\
            more
        %matplotlib inline
        text = """
        %kept
        """
        if (7
            % 4):
            !echo {In}
        %time total = sum([1, 2])
        # %%
        %%bash
        echo "it's not Python"
        # %%
        len?
        files = !ls *.py
        print(text.split(), total, files, "matplotlib" in sys.modules)
        # %%
        %%time
        total += 1
        1 / 0
    '''
    ran = yard(script)
    assert re.match(r"it's more\nmine\nCPU times: .*\nWall time: .*\nit's not Python\n", ran.out)
    assert "Return the number of items" in ran.out
    assert "['%kept'] 3 ['main.py'] False\n" in ran.out
    assert re.findall(r'File ".*/(.*)", line (\d+)', ran.err) == [("main.py", "21"), ("main.py", "23")]


def test_a_script_without_such_lines_does_not_load_ipython():
    script = """
        import sys
        from torchyard_client.runner.cells import Cell
        for source in ("x = = 1", "x = (1\\n% 2", "print('what?"):
            try:
                Cell(source, "main.py").parse()
            except SyntaxError:
                print("IPython" in sys.modules)
    """
    assert yard(script).lines == ["False"] * 3


def test_a_real_syntax_error_beside_a_magic_is_still_one(tmp_path, _own_interpreter_state):
    from torchyard_client.runner.cells import Cell

    with pytest.raises(SyntaxError, match="invalid syntax") as raised:
        Cell(b"\xef\xbb\xbf%load_ext autoreload\r\nif True:\r\n\tx = = 1\r\n", "main.py").parse()
    assert raised.value.lineno == 3
