#!/usr/bin/env python3
"""Checks that includes run only in the direction of the layout, and that each public header compiles alone."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Optional

# All that a plugin may include. They include only each other, so a plugin never needs the library.
INTERFACES = {
    f"loopyard/{name}.hpp"
    for name in "address bytes chooser datagram log loops plugin plugin_options simulator socket_option time "
    "transport transport_events transport_provider".split()
}

PUBLIC_API = {"kernel", "plugins", "transports", "protocols", "tests/kit"}

# What each folder may include beside its own files and the system's: the public headers of the folders named, and the
# libraries named. A library is the start of an included path.
LAYOUT = {
    "kernel": {"fmt/"},
    "plugins": {"kernel", "fmt/", "boost/dll/", "nlohmann/"},
    "transports": {"interfaces", "liburing"},
    "choosers": {"interfaces"},
    "protocols": {"kernel", "fmt/", "boost/", "openssl/", "wslay/"},
    "tests/kit": {"kernel", "plugins", "transports", "gtest/"},
    "cli": PUBLIC_API | {"fmt/", "nlohmann/", "CLI/"},
    "examples": PUBLIC_API | {"gtest/", "gmock/"},
    "bench": PUBLIC_API | {"fmt/", "boost/", "openssl/", "liburing", "event2/", "uv.h"},
}

# The admin server reports on an Engine, so it alone among the protocols sees the plugin host.
ADMIN = ("protocols/admin/", "protocols/include/loopyard/admin")

LIBRARIES = {use for uses in LAYOUT.values() for use in uses} - PUBLIC_API - {"interfaces"}

# The only libraries that a user of the public headers needs.
PUBLIC_LIBRARIES = ("nlohmann/", "gtest/")

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.owners = {
            header.relative_to(root / folder / "include").as_posix(): folder
            for folder in sorted(PUBLIC_API)
            for header in sorted((root / folder / "include").rglob("*.hpp"))
        }

    def objection(self, folder: str, file: Path, name: str, is_quoted: bool) -> Optional[str]:
        """Why `file`, which is in `folder`, may not include `name`."""
        home, allowed = self.root / folder, LAYOUT[folder]
        if file.relative_to(self.root).as_posix().startswith(ADMIN):
            allowed = allowed | {"plugins"}
        is_public = file.is_relative_to(home / "include")
        if name in self.owners:
            if is_public and file.relative_to(home / "include").as_posix() in INTERFACES:
                return None if name in INTERFACES else "an interface may include only interfaces"
            if self.owners[name] in allowed | {folder} or (name in INTERFACES and "interfaces" in allowed):
                return None
            return f"{folder} may not use that header of {self.owners[name]}"
        if name.startswith(tuple(LIBRARIES)):
            if is_public and not name.startswith(PUBLIC_LIBRARIES):
                return "a public header may not show that library"
            return None if name.startswith(tuple(allowed & LIBRARIES)) else f"{folder} may not use that library"
        places = [(base / name).resolve() for base in (file.parent, home)]
        found = [place for place in places if place.is_file()]
        if found and is_public:
            return "a public header includes others as <loopyard/...>, and no private one"
        if is_quoted or ".." in name or name.startswith("loopyard/"):
            return None if any(place.is_relative_to(home) for place in found) else f"that is no file of {folder}"
        return None

    def layout_problems(self) -> Iterator[str]:
        for folder in LAYOUT:
            for file in sorted((self.root / folder).rglob("*.[ch]pp")):
                for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
                    place = f"{file.relative_to(self.root)}:{number}"
                    include = INCLUDE.match(line)
                    if include and (why := self.objection(folder, file, include[2], include[1] == '"')):
                        yield f"{place}: includes {include[2]}, but {why}"
                    if file.is_relative_to(self.root / folder / "include") and re.search(r"\bboost::", line):
                        yield f"{place}: a public header may show no Boost type"

    def compile_alone(self, header: str) -> Optional[str]:
        """The compiler's complaint, if any. The header comes twice, to show that it has a guard."""
        command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", "-xc++", "-"]
        command += "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror".split()
        command += [f"-I{self.root / folder / 'include'}" for folder in sorted(PUBLIC_API)]
        result = subprocess.run(command, input=f"#include <{header}>\n" * 2, text=True, capture_output=True)
        return f"{header} does not compile alone:\n{result.stderr}" if result.returncode != 0 else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parent.parent, help="the checkout")
    parser.add_argument("--layout-only", action="store_true", help="compile nothing")
    arguments = parser.parse_args()

    tree = Tree(arguments.root.resolve())
    if not tree.owners:
        parser.error(f"{tree.root} has no public headers")
    problems = list(tree.layout_problems())
    if not arguments.layout_only:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            problems += filter(None, pool.map(tree.compile_alone, tree.owners))
    print(*problems, f"{len(tree.owners)} public headers, {len(problems)} problems", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
