"""Notebooks as entries, and the lines that only IPython understands."""

import json

import pytest


def notebook(*cells):
    """A cell is code, or a pair of its type and its source."""
    pairs = [cell if isinstance(cell, tuple) else ("code", cell) for cell in cells]
    listed = [{"cell_type": kind, "source": source.splitlines(keepends=True)} for kind, source in pairs]
    return json.dumps({"cells": listed, "nbformat": 4}, ensure_ascii=False, indent=1)


@pytest.fixture
def run_notebook(tmp_path, _own_interpreter_state):
    from torchyard_client.runner import lifecycle
    from torchyard_client.transport.session import session

    def run(content, frames=1):
        path = tmp_path / "lesson.ipynb"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        steps = lifecycle.run(path, session, lifecycle.NoDisplay(), frames=frames)
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return end.value

    return run


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
    ids=["plain", "bom-crlf", "utf-16"],
)
def test_a_notebook_runs_its_code_cells_and_shows_their_last_expressions(run_notebook, capsys, save):
    cells = (
        ("markdown", "# Don't run '''me"),
        "word = 'é'\nword",
        "'é' + word;  # quiet",
        "None",
        "",
        "display(_ * 2)",
    )
    assert run_notebook(save(notebook(*cells))).status == 0
    assert capsys.readouterr() == ("'é'\n'éé'\n", "")


def test_an_error_names_its_cell_and_the_line_in_it(run_notebook, capsys):
    outcome = run_notebook(
        notebook(("markdown", "Hello"), "\ndef fail():\n    return 1 / 0", "fail()", "print('no')")
    )
    assert (outcome.failure.file, outcome.failure.cell, outcome.failure.line) == ("lesson.ipynb", 2, 3)
    out, err = capsys.readouterr()
    assert out == ""
    assert 'lesson.ipynb:cell 2", line 3, in fail\n    return 1 / 0' in err
    assert err.count('File "') == 2


def test_a_notebooks_update_with_arguments_is_no_frame_function(run_notebook, capsys):
    cells = ("def update(weights): print('update')", "def draw(scale=1): print('draw')")
    assert run_notebook(notebook(*cells), frames=2).status == 0
    assert capsys.readouterr().out == "draw\ndraw\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"cells": [', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "has no cells"),
        ('{"worksheets": []}', "before 2015"),
        ('{"cells": [{"cell_type": "code", "source": "print(1)"}, {"source": [1]}]}', "Cell 2"),
    ],
    ids=["cut", "deep", "list", "old", "damaged"],
)
def test_a_damaged_notebook_is_explained_and_none_of_it_runs(run_notebook, capsys, content, cause):
    assert run_notebook(content).status == 1
    out, err = capsys.readouterr()
    assert (out, cause in err, len(err.splitlines())) == ("", True, 1)


def test_ipythons_lines_get_help_and_the_rest_runs_at_its_true_lines(run, capsys):
    source = '''
        !pip install it's \\
            more
        %matplotlib inline
        text = """
        %kept
        """
        if (7
            % 4):
            !nvidia-smi
        %time total = sum([1, 2])
        # %%
        %%bash
        echo "not Python
        # %%
        len?
        print(text.split(), total)
        files = !ls
    '''
    outcome = run(source)
    out, err = capsys.readouterr()
    assert "Return the number of items" in out
    assert out.endswith("['%kept'] 3\n")
    notices = [line for line in err.splitlines() if line.startswith("Torchyard: main.py, line ")]
    assert [line.split()[3] for line in notices] == ["1:", "3:", "9:", "10:", "12:"]
    assert "needs no installing" in notices[0]
    assert outcome.failure.line == 17
    assert outcome.failure.message == "NotImplementedError: `files = !ls` cannot run. Use os.listdir()."


def test_a_real_syntax_error_beside_a_magic_is_still_one(run):
    failure = run(b"\xef\xbb\xbf%load_ext autoreload\r\nif True:\r\n\tx = = 1\r\n").failure
    assert (failure.message, failure.line) == ("SyntaxError: invalid syntax", 3)
