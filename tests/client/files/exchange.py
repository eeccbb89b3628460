"""Files written by one side and read by the other."""

import textwrap

from support.scripts import native, yard


def assert_exchanged(folder, write, read):
    """Whichever side writes and whichever reads, the reader prints what it does when both are native."""
    write, read = textwrap.dedent(write), textwrap.dedent(read)
    theirs, ours = folder / "native", folder / "ours"
    theirs.mkdir()
    ours.mkdir()
    expected = native(write + read, theirs).lines
    assert expected
    assert yard(read, theirs).lines == expected, "written natively"
    assert yard(write + read, ours).lines == expected, "written and read by Torchyard"
    assert native(read, ours).lines == expected, "read natively"
    return expected
