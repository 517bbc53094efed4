"""scripts/check_headers.py passes a sound tree, and fails one that has any one fault."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "check_headers.py"

KERNEL = "kernel/include/loopyard/"
SOUND = {
    KERNEL + "chooser.hpp": "#pragma once\nstruct Chooser {};\n",
    KERNEL + "channel.hpp": "#pragma once\n#include <loopyard/chooser.hpp>\nstruct Channel : Chooser {};\n",
    "kernel/loop/loop.hpp": "#include <fmt/format.h>\n",
    "plugins/include/loopyard/engine.hpp": "#pragma once\n#include <loopyard/channel.hpp>\n",
    "choosers/last.cpp": "#include <loopyard/chooser.hpp>\n",
}
FAULTS = [
    ("kernel/loop/loop.cpp", "#include <loopyard/engine.hpp>", "kernel may not use that header of plugins"),
    ("kernel/loop/loop.cpp", "#include <nlohmann/json.hpp>", "kernel may not use that library"),
    ("choosers/last.cpp", "#include <loopyard/channel.hpp>", "choosers may not use that header of kernel"),
    ("cli/main.cpp", '#include "../kernel/loop/loop.hpp"', "no file of cli"),
    ("plugins/file.cpp", '#include "loop/loop.hpp"', "no file of plugins"),
    (KERNEL + "log.hpp", "#include <loopyard/channel.hpp>", "an interface may include only interfaces"),
    (KERNEL + "new.hpp", '#include "loop/loop.hpp"', "no private one"),
    ("protocols/include/loopyard/new.hpp", "#include <boost/version.hpp>", "may not show that library"),
    (KERNEL + "new.hpp", "namespace boost { struct any; }\nboost::any* get();", "no Boost type"),
    (KERNEL + "new.hpp", "#pragma once\nstruct New : Chooser {};", "new.hpp does not compile alone"),
    (KERNEL + "new.hpp", "struct Unguarded {};", "new.hpp does not compile alone"),
]


def check(files: dict[str, str]) -> "subprocess.CompletedProcess[str]":
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        return subprocess.run([sys.executable, SCRIPT, root], text=True, stdout=subprocess.PIPE)


class CheckHeaders(unittest.TestCase):
    def test_passes_a_sound_tree(self) -> None:
        result = check(SOUND)
        self.assertEqual((result.returncode, result.stdout), (0, "3 public headers, 0 problems\n"))

    def test_names_each_fault(self) -> None:
        for name, text, complaint in FAULTS:
            with self.subTest(file=name, text=text):
                result = check(SOUND | {name: text})
                self.assertEqual(result.returncode, 1)
                self.assertIn(complaint, result.stdout)


if __name__ == "__main__":
    unittest.main()
