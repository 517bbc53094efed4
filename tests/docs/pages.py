"""Reads the manual's Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path

FENCED = re.compile(r"^(?P<fence> *(?:```+|~~~+))(?P<language>[^\n]*)\n(?P<text>.*?)^(?P=fence)$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    language: str
    line: int  # of its text
    text: str


@dataclass(frozen=True)
class Page:
    path: Path
    blocks: list[Block]
    prose: str  # with blank lines in the place of the blocks


def line_at(text: str, offset: int) -> int:
    return 1 + text.count("\n", 0, offset)


def read_page(path: Path) -> Page:
    text = path.read_text(encoding="utf-8")
    blocks = [Block(found["language"], line_at(text, found.start("text")), found["text"])
              for found in FENCED.finditer(text)]
    return Page(path, blocks, FENCED.sub(lambda found: "\n" * found[0].count("\n"), text))
