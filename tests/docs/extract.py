"""Turns the manual's code into sources and manifests: extract.py FOLDER PAGE...

A block with a `main` becomes program-*.cpp, and one that exports a plugin becomes plugin-*.cpp. Those get no help. The
rest are fragments, which all go in fragments.cpp behind given.hpp. There each page is a namespace that holds its
definitions, and each block's statements are a function.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from pages import Block, Page, read_page

QUOTED_OR_COMMENT = re.compile(r'''R"\(.*?\)"|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|//.*|/\*.*?\*/''')
DEFINITION = re.compile(r"(struct|class|enum|using|template|namespace)\b"
                        r"|[A-Z][A-Z_]+\("  # a macro
                        r"|\w[\w:<>,&* ]* \w+\([^;{}]*\)[\w ]* \{")  # a function
PROGRAM = re.compile(r"^int main\(", re.M)
PLUGIN = re.compile(r"^LOOPYARD_\w+_PLUGIN\(", re.M)


def placed(page: Page, line: int, text: str) -> str:
    return f'#line {line} "{page.path.as_posix()}"\n{text}'


def items_of(block: Block) -> Iterator[tuple[int, str, str]]:
    """Gives each outermost directive, definition or statement: its line, its text, and that without comments."""
    start, text, code = block.line, "", ""
    for number, line in enumerate(block.text.splitlines(keepends=True), block.line):
        text += line
        code = (code + QUOTED_OR_COMMENT.sub("", line)).strip()
        is_balanced = sum(map(code.count, "({")) == sum(map(code.count, ")}"))
        if is_balanced and (code.startswith("#") or code.endswith((";", "}")) or PLUGIN.match(code)):
            yield start, text, code
            start, text, code = number + 1, "", ""
    if code:
        yield start, text, code


def fragments_of(page: Page, name: str) -> tuple[str, str]:
    """Returns the page's directives, and its namespace."""
    directives, body = "", ""
    for block in (block for block in page.blocks if block.language == "cpp"):
        statements = ""
        for line, text, code in items_of(block):
            if code.startswith("#"):
                directives += placed(page, line, text)
            elif not DEFINITION.match(code):
                statements += placed(page, line, text)
            elif not PROGRAM.match(code) and not PLUGIN.match(code):
                body += placed(page, line, text)
        if statements:
            body += f"Coroutine<> line_{block.line}(LOOPYARD_DOCS_GIVEN) {{ {{\n{statements}}} co_return; }}\n"
    return directives, f"namespace docs::{name}_page {{\n{body}}}\n"


def extract(pages: list[Page]) -> dict[str, str]:
    files = {}
    directives, namespaces = "", ""
    for page in pages:
        name = re.sub(r"\W", "_", page.path.stem.lower())
        more_directives, namespace = fragments_of(page, name)
        directives += more_directives
        namespaces += namespace
        for block in page.blocks:
            if block.language in ("json", "jsonc"):
                files[f"{name}-{block.line}.json"] = "\n" * (block.line - 1) + block.text
            elif block.language == "cpp":
                for kind, mark in (("program", PROGRAM), ("plugin", PLUGIN)):
                    if mark.search(block.text):
                        files[f"{kind}-{name}-{block.line}.cpp"] = placed(page, block.line, block.text)
    files["fragments.cpp"] = f'#include "given.hpp"\n{directives}{namespaces}'
    return files


def main() -> None:
    folder = Path(sys.argv[1])
    files = extract([read_page(Path(path)) for path in sys.argv[2:]])
    folder.mkdir(parents=True, exist_ok=True)
    # What is unchanged is left alone, and so is not compiled again.
    for old in folder.iterdir():
        if files.get(old.name) == old.read_text(encoding="utf-8"):
            del files[old.name]
        else:
            old.unlink()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
