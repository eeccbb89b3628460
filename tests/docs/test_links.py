"""What the docs point to exists: pages, headings, pictures and source files."""

import re

import pytest

from support.server import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

# A page may write a path from the top of the repository, or from the top of one of its three programs.
BASES = [ROOT, ROOT / "server/torchyard", ROOT / "web/python/torchyard_client", ROOT / "web/src"]
TOP_FOLDERS = (
    "benchmarks",
    "docs",
    "playground_examples",
    "requirements",
    "scripts",
    "server",
    "tests",
    "web",
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link or picture, as a file and an anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def source_paths(page):
    """Paths in code spans that begin at a top folder, or that name a source file within a folder."""
    for span in re.findall(r"`([^`]+)`", prose(page)):
        for word in span.split():
            is_source = word.startswith(tuple(f"{top}/" for top in TOP_FOLDERS)) or word.endswith(
                (".py", ".ts", ".tsx")
            )
            if is_source and re.fullmatch(r"\w[\w.-]*/[a-zA-Z_][\w./-]*", word) and "NAME" not in word:
                yield word


@each_page
def test_links_and_pictures_lead_somewhere(page):
    broken = [
        (file, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@each_page
def test_the_source_paths_that_a_page_names_exist(page):
    assert [path for path in source_paths(page) if not any((base / path).exists() for base in BASES)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(ROOT.glob("docs/*/*.md")) - {file for file, _ in links(index)} == set()


def test_every_picture_is_shown_and_described():
    shown = {
        (page.parent / path).resolve()
        for page in PAGES
        for path in re.findall(r"!\[[^]]+\]\(([^)]+)\)", prose(page))
    }
    assert shown == set(ROOT.glob("docs/pictures/*"))
