"""Shell lines in the page, whose files are not a disk's."""

import io
import zipfile

import pytest

from browser.tab import Tab
from support.origin import Origin
from support.server import Server

SCRIPT = """
!git clone -q https://github.com/a/b && mv b/lib . && rm -rf b
!wget -q https://github.com/set.zip -P /tmp && unzip -q /tmp/set.zip -d /tmp/set && mv /tmp/set data
!cp -r lib copy && touch copy/new && tar czf copy.tgz copy && mkdir -p out/a && tar xf copy.tgz -C out
!zip -qr out.zip out && unzip -l out.zip | grep -c copy/
!curl -s https://github.com/a.csv > a.csv; curl -s https://github.com/a.csv >> a.csv; cat a.csv | wc -l
!ls -l a.csv | grep -c ' 8 '; ls -d */ | head -n 2; echo hidden > /dev/null
!python data/top/lib/train.py 3 2>&1 | tail -1
!cd copy && ls -A
!rm -rf ~
print("still", open("lib/train.py").read(6))
"""


@pytest.mark.long
def test_a_lesson_fetches_and_arranges_its_files(new_profile, tmp_path):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("top/lib/train.py", "import sys, torch; print(torch.ones(int(sys.argv[1])))")
    pages = dict.fromkeys(["/codeload.github.com/a/b/zip/HEAD", "/github.com/set.zip"], content.getvalue())
    with (
        Origin(pages | {"/github.com/a.csv": b"1,2\n"}) as origin,
        Server(TORCHYARD_DATA_DIR=str(tmp_path), **origin.variables) as server,
    ):
        output = Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}").run(SCRIPT)
    assert "3\n2\n1\ncopy/\ndata/\ntensor([1., 1., 1.])\nnew  train.py\nrm: refusing to remove" in output, (
        output
    )
    assert "still import" in output
