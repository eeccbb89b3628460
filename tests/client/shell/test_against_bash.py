"""Each line prints the same, ends with the same status and leaves the same files as under bash and GNU's commands."""

import gzip
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support.origin import Origin
from support.shell import contents, copies, run_lines

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="compares with GNU's commands")

LINES = r"""
echo a   "b  c" 'd $X' e\ f "g\"h" '' i#j # comment
echo -n a; echo -e 'b\tc\x41\0101\\n' ; echo -x "\n" $ a$
X="a  b"; echo $X "$X" ${X}c '$X' "$ABSENT" $ABSENT "$?"; echo x$X"y"
export A=1 B=~/x; A=2; echo $A $B ~ ~/x "~" a~
echo *.txt "*.txt" d/* d/*/ [ab].txt [^a].txt ?.txt absent* .h* */*.csv
P='*.txt'; echo $P "$P"
echo {a,b}{1..3} x{,y} {08..10} {3..1} {a} {} "{a,b}" {a,{b,c}}d
true && echo 1 || echo 2; false && echo 3 || echo 4; false; echo $?; ! false
echo a > new; echo b >> new; cat < new; cat absent 2> /dev/null; echo c 2>&1 >/dev/null; echo d >&2
cat absent > log 2>&1; wc -l < log; cat absent &> log; cat absent 2>&1 | wc -l; : > log
echo a > absent/new
cd d && ls && cd e && cd - > /dev/null && ls ..; (cd e; ls); ls; cd absent
echo "$(ls d | wc -l) files" $(cat a.txt); N=$(false); echo $?
for f in *.txt 'x y'; do echo "$f"; done | tail -n 2
if [ ! -d d ]; then echo 1; elif [ -f a.txt ] && test 2 -gt 1; then echo 2; else echo 3; fi
[ -s empty ] || [ a != a ] || [ -z "" ]
set -e; false || true; false && true; if false; then :; fi; echo on; cat absent; echo off
set -euo pipefail; cat absent | wc -l; echo off
(exit 3); echo $?; exit 4; echo no
echo 'open
echo a && && echo b
ls; ls -a d; ls -A; ls -F; ls -r d a.txt; ls -d d */; ls -1S *.txt; ls -R d; ls absent d
ls -l a.txt b.txt link big; ls -lh big; ls -l d/e; ls -F -o --color=never a.txt
mkdir -p x/{train,test}/a d; mkdir y z; mkdir d
mkdir x/y; rmdir d; mkdir q && rmdir q; touch a.txt new
cp a.txt c; cp *.txt d; cp -r d x; cp -r d x; cp -r d/. y; cp -n a.txt b.txt; cp -t y big; cp link z; cp -a link w
cp d x; echo $?; cp absent x; echo $?; cp a.txt b.txt big; echo $?; cp a.txt a.txt; echo $?; cp a.txt x/
mv a.txt c; mv b.txt d; mv d/e .; mv -n c big; mv -v d x; mv link y; mv absent z
mkdir -p x/d/full; mv d x; echo $?; mv d d/e; echo $?; mv a.txt .; echo $?; mv d a.txt
rm -v a.txt link; rm -rf d absent; rm -f; rm absent
rm d; echo $?; cd d; rm -r .; echo $?; rm
rm -r folder-link; ls d
cat a.txt b.txt; cat -n a.txt b.txt a.txt; cat d; cat a.txt >> a.txt
head big; head -3 big; head -n 2 a.txt b.txt; head -c 5 big; head -n -1998 big; head -n0 big; head absent
tail big; tail -2 big; tail -n +1999 big; tail -c 7 big; cat b.txt | tail -n 1; tail -n x big
wc a.txt; wc -l big; wc -l a.txt b.txt; wc -wc big; cat big | wc; wc -m b.txt; wc < big
grep -n 199 big | head -3; grep -ci ONE a.txt b.txt; grep -v o a.txt; grep 'e\|w' a.txt; grep -E '^(1|2)0$' big
grep -w 7 big; grep -F . a.txt; grep '1+' big; grep -q absent big
echo a | tee x y | tee -a a.txt
unzip -q set.zip; unzip -qo set -d out; unzip -qj set.zip -d flat; unzip -qq set.zip '*.csv' -d some
unzip -q set.zip -x '*.csv' -d x; echo new > x/set/a.txt; unzip -qn set.zip -d x; unzip -l set.zip
unzip -qu set.zip; echo new > set/a.txt; rm set/e/f.csv; unzip -qu set.zip; unzip -quo set.zip
unzip -q absent.zip
unzip -q a.txt
zip -qr out d a.txt -x '*.csv'; zip -q out.zip b.txt; unzip -q out.zip -d x; rm out.zip
tar xzf set.tgz; mkdir x; tar -xvf set.tgz -C x --strip-components=1; tar -tf set.tgz
tar -xf set.tgz set/e; mkdir x; cat set.tgz | tar xz -C x --exclude='*.csv'; tar -xf set.tgz absent
tar czf out.tgz -C d e; tar -xf out.tgz; rm out.tgz; tar -xf absent.tar
tar -xf big
gunzip -c words.gz | wc -c; gunzip -k words.gz; gunzip words.gz; echo $?; gunzip -f words.gz; gunzip a.txt
gzip -dc words.gz; gzip -d words.gz; gzip -d words.gz
wget -q $SITE/a.txt; wget -q $SITE/a.txt; wget -qP x/y $SITE/a.txt; wget -q -nc $SITE/a.txt; wget -qO- $SITE/moved
wget -q "$SITE/a.txt?raw=true" $SITE/with%20space $SITE/moved; wget -q -O b.txt --header 'X-A: 1' $SITE/a.txt
wget -q $SITE/absent
curl -sO $SITE/a.txt; curl -sSL $SITE/moved > x; curl -sLo y/z --create-dirs $SITE/moved; curl -s $SITE/absent
curl -fsS -o x $SITE/absent
""".strip().splitlines()
LINES.append("# a script\n\nfor n in 1 2\ndo\n  echo a \\\n    $n |\n    wc -c\ndone > out &&\n  cat out\n")


def fill(folder):
    (folder / "d/e").mkdir(parents=True)
    files = {
        "a.txt": "one two\nthree\n",
        "b.txt": "é\nno end",
        ".hidden": "",
        "empty": "",
        "d/x y.csv": "1,2\n",
    }
    files |= {"d/e/f.csv": "3\n", "d/a.txt": "inner\n", "big": "".join(f"{n}\n" for n in range(2000))}
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "link").symlink_to("a.txt")
    (folder / "folder-link").symlink_to("d")
    (folder / "words.gz").write_bytes(gzip.compress(b"some words\n"))
    with zipfile.ZipFile(folder / "set.zip", "w") as archive:
        for path in sorted((folder / "d").rglob("*")):
            archive.write(path, f"set/{path.relative_to(folder / 'd')}")
    with tarfile.open(folder / "set.tgz", "w:gz") as archive:
        archive.add(folder / "d", "set")


def test_lines_do_what_bash_does(tmp_path):
    fill(tmp_path / "source")
    absent = [name for name in ("wget", "curl", "zip", "unzip") if not shutil.which(name)]
    lines = [line for line in LINES if not any(f"{name} " in line for name in absent)]
    ours, theirs = (copies(tmp_path / "source", tmp_path / name, len(lines)) for name in ("ours", "theirs"))
    pages = {"/a.txt": b"fetched\n", "/with%20space": b"x", "/moved": (302, {"Location": "/a.txt"}, b"")}
    differences = []
    with Origin(pages) as site:
        variables = {"SITE": site.url, "no_proxy": "127.0.0.1", "LC_ALL": "C.UTF-8"}
        results = run_lines(tmp_path, ours, lines, f"import os; os.environ.update({variables})")
        for line, (status, out, err), our_folder, folder in zip(lines, results, ours, theirs, strict=True):
            real = subprocess.run(
                ["bash", "-c", line],
                cwd=folder,
                env=os.environ | variables,
                capture_output=True,
                text=True,
                input="",
            )
            same_files = contents(our_folder) == contents(folder)
            if (status, out) != (real.returncode, real.stdout) or not same_files or (real.stderr and not err):
                differences.append(f"{line}\n{status, out, err}\n{real}\n{same_files=}")
    assert not differences, "\n\n".join(differences)
