"""Checks that each link leads somewhere, that the README lists every page, and that no block escapes extract.py.

pages_test.py README PAGE...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pages import Page, line_at, read_page

LINK = re.compile(r"""(?:\]\(|^\[[^\]]+\]: |\b(?:src|href)=")(?P<file>[^\s)"#]*)(?:#(?P<anchor>[^\s)"]*))?""", re.M)
LANGUAGES = ["cpp", "json", "jsonc", "sh", "cmake", "haproxy", "yaml", "text"]
CODE_SPAN = re.compile(r"`[^`\n]*`")


def anchors_of(page: Page) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.prose, re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page: Page) -> Iterator[tuple[int, Path, str]]:
    prose = CODE_SPAN.sub("", page.prose)
    for link in LINK.finditer(prose):
        if ":" not in link["file"]:
            file = page.path.parent / link["file"] if link["file"] else page.path
            yield line_at(prose, link.start()), file.resolve(), link["anchor"] or ""


def faults_of(readme: Page, others: list[Page]) -> Iterator[str]:
    for page in [readme, *others]:
        for line, file, anchor in links_of(page):
            if not file.exists():
                yield f"{page.path}:{line}: there is no {file}"
            elif anchor and file.suffix == ".md" and anchor not in anchors_of(read_page(file)):
                yield f"{page.path}:{line}: {file.name} has no heading for #{anchor}"
        for block in page.blocks:
            if block.language not in LANGUAGES:
                yield f"{page.path}:{block.line - 1}: mark this block as one of {', '.join(LANGUAGES)}"
        if stray := re.search(r"^[ >]*(```|~~~)", page.prose, re.M):
            yield f"{page.path}:{line_at(page.prose, stray.start())}: this block is quoted, or is never closed"
    listed = {file for _, file, _ in links_of(readme)}
    yield from (f"{readme.path} does not link to {page.path}" for page in others if page.path.resolve() not in listed)


if __name__ == "__main__":
    pages = [read_page(Path(path)) for path in sys.argv[1:]]
    sys.exit("\n".join(faults_of(pages[0], pages[1:])) or 0)
