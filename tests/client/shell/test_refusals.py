"""What the shell will not do. Every folder here, the home folder too, is the test's own."""

import io
import tarfile
import zipfile

from support.shell import contents, run_lines

UNSUPPORTED = {
    "ffmpeg -i a 2> /dev/null": "ffmpeg: this command is not supported",
    "sudo apt install x": "Only Python packages",
    "rm -i kept": "the option -i is not supported",
    "wget --post-data=a http://127.0.0.1/": "the option --post-data",
    "curl file:///kept": "the scheme of file:///kept",
    "git pull": "`git pull`",
    "git clone git@github.com:a/b.git": "cloning git@github.com:a/b.git",
    "rm kept; sleep 1 &": "`&`",
    "rm kept; cat <<EOF": "`<<`",
    "rm kept; while true; do :; done": "`while`",
    "rm kept; echo ${A:-b}": "`${A:-b}`",
    "rm kept; echo $((1 + 1))": "`$((`",
    "rm kept; echo `pwd`": "backquotes",
    "rm kept; f() { :; }": "defining a function",
    "[ -L kept ]": "the condition `-L kept`",
    "echo {1..999999999}": "more than 100,000 words",
    "( " * 60: "more than 50 deep",
    "python": "Give a script",
    "nvidia-smi": "command not found. It has failed since there is no NVIDIA GPU",
}


def test_what_is_lacking_fails_by_name_and_does_nothing(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "kept").touch()
    results = run_lines(tmp_path, [project] * len(UNSUPPORTED), UNSUPPORTED)
    for (line, message), (status, out, err) in zip(UNSUPPORTED.items(), results, strict=True):
        assert status in (2, 127, 128) and out == "" and message in err, line
    assert contents(project) == {"kept": b""}


def test_nothing_outside_the_project_is_removed_or_overwritten(tmp_path):
    home = tmp_path / "home"
    (project := home / "course").mkdir(parents=True)
    (home / "papers").mkdir()
    (home / "papers/thesis").write_text("years")
    (project / "thesis").write_text("a lesson's")
    (project / "link").symlink_to(home / "papers")
    with zipfile.ZipFile(project / "a.zip", "w") as archive:
        archive.writestr("thesis", "gone")
    before = contents(home)
    lines = [
        "rm -rf ~", "rm -rf ~/* 2> /dev/null", "rm -rf thesis ..", "rm -rf $PWD", "rm -rf link/", "rm link/thesis",
        "cd ~ && rm -r papers", "mv ~/papers .", "mv thesis link", "cp thesis ../papers", "echo > ~/papers/thesis",
        "echo | tee -a link/thesis", "unzip -qo a.zip -d link", "tar cf link/thesis thesis",
        "wget -O link/thesis http://127.0.0.1/",
    ]  # fmt: skip
    # A notebook that lies in the home folder, and what is allowed.
    more = [
        (home, "rm -rf *"),
        (home, "mkdir new && rm -r new"),
        (project, f"touch {tmp_path}/x && rm {tmp_path}/x"),
    ]
    folders = [project] * len(lines) + [folder for folder, _ in more]
    lines += [line for _, line in more]
    *refused, in_home, temporary = run_lines(
        tmp_path, folders, lines, f"import os; os.environ['HOME'] = '{home}'"
    )
    for line, (status, _, err) in zip(lines, refused, strict=False):
        assert status == 1 and "only inside the project's folder" in err, line
    assert in_home == temporary == (0, "", "")
    assert contents(home) == before


def test_an_archive_cannot_write_outside_its_target(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "out").mkdir()
    (project / "out/up").symlink_to("..")
    for index, name in enumerate(["../escaped", "up/escaped"]):
        with zipfile.ZipFile(project / f"{index}.zip", "w") as archive:
            archive.writestr("harmless", "")
            archive.writestr(name, "")
        with tarfile.open(project / f"{index}.tar", "w") as archive:
            for each in ("harmless", name):
                archive.addfile(tarfile.TarInfo(each), io.BytesIO())
    with tarfile.open(project / "2.tar", "w") as archive:
        link = tarfile.TarInfo("door")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("door/escaped"), io.BytesIO())
    before = contents(project)
    lines = [f"unzip -q {index}.zip -d out" for index in range(2)] + [
        f"tar xf {index}.tar -C out" for index in range(3)
    ]
    for status, _, err in run_lines(tmp_path, [project] * len(lines), lines):
        assert status == 2 and "outside" in err
    assert contents(project) == before
