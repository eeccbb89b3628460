import json
import os
import threading
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from client.core import random_programs
from support.scripts import yard

KINDS = ["view"] * 3 + ["compute", "write", "read", "backward"] * 2 + ["quiet write", "clear", "take grad"]
small = st.integers(0, 27)
steps = st.tuples(st.sampled_from(KINDS), small, st.integers(-4, 5), st.integers(-6, 5), st.integers(0, 5))


@pytest.fixture(scope="module")
def on_torchyard(tmp_path_factory):
    """One living client, so that later programs meet the signatures that earlier ones left."""
    folder = tmp_path_factory.mktemp("programs")
    questions, answers = folder / "questions", folder / "answers"
    os.mkfifo(questions)
    os.mkfifo(answers)
    source = f"""
        import sys
        from client.core.random_programs import serve
        sys.stdin, sys.stdout = open({str(questions)!r}), open({str(answers)!r}, "w")
        serve()
    """
    client = threading.Thread(target=yard, args=(source,))
    client.start()
    with Path.open(questions, "w") as asking, Path.open(answers) as hearing:

        def run(program):
            print(json.dumps(program), file=asking, flush=True)
            return hearing.readline()

        yield run
    client.join()


def runnable(program):
    """Drop the steps that PyTorch refuses, but for the last, so that programs get far before they end."""
    kept = []
    for step in program[:-1]:
        if not isinstance(random_programs.run([*kept, step])[-1], bool):
            kept.append(step)
    return [*kept, program[-1]]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=200, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.lists(steps, min_size=12, max_size=30))
def test_random_programs_equal_native(on_torchyard, program):
    program = runnable(program)
    assert on_torchyard(program).strip() == json.dumps([random_programs.run(program)] * 2)
