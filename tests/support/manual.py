# SPDX-License-Identifier: GPL-2.0-or-later
"""Read the pages of the manual, and run their examples.

What a code block means depends on its language:

sh       commands for the host, all of which must succeed
console  a transcript.  Commands follow "$ " on the host and "guest$ " in a
         guest, and the other lines are their output.  There, an ellipsis
         stands for anything, and all white space is alike
c        a file, if it starts with a comment that holds only its name
diff     a change to such a file, as one hunk without line numbers
"""

import os
import re
import subprocess
import tempfile
from typing import NamedTuple

from vcxlib.build.paths import SOURCE

from .command import DEADLINE, VCX

PAGES = {path.name: path for path in [SOURCE / "README.md",
                                      *sorted(SOURCE.glob("docs/*.md"))]}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
PROMPTED = re.compile(r"^(?:guest)?\$ ((?:.*\\\n)*.*)\n", re.M)
HAZARD = re.compile(r"vcx: hazard .*? \(process [^)]*\)")


class Block(NamedTuple):
    heading: str
    language: str
    text: str

    @property
    def is_commands(self):
        return self.language in ("sh", "console")

    @property
    def is_for_guest(self):
        return self.text.startswith("guest$")

    @property
    def commands(self):
        text = (self.text if self.language == "sh"
                else "\n".join(PROMPTED.findall(self.text)))
        return re.sub(r"(?<!\S)scripts/vcx ", "vcx ", text)

    @property
    def script(self):
        """For bash."""
        strict = "set -e\n" if self.language == "sh" else ""
        return f"exec 2>&1\n{strict}{self.commands}"

    def check(self, status, output):
        if self.language == "sh":
            assert status == 0, f"{self.text}\n{output}"
            return
        expected = normalised(PROMPTED.sub("", self.text))
        pattern = ".*".join(re.escape(part.strip())
                            for part in expected.split("…"))
        assert re.fullmatch(pattern, normalised(output)), \
            f"{self.text}\n{output}"


def normalised(output):
    """Put hazards last: vcx prints one during the command or after it."""
    line = " ".join(output.split())
    return " ".join([*HAZARD.sub("", line).split(), *HAZARD.findall(line)])


def text_of(page):
    return PAGES[page].read_text()


def without_blocks(page):
    return FENCE.sub("", text_of(page))


def blocks(page):
    text = text_of(page)
    return [Block(re.findall(r"^#+ (.*)", FENCE.sub("", text[:each.start()]),
                             re.M)[-1], *each.groups())
            for each in FENCE.finditer(text)]


def tables(page):
    """Yield the header and the rows of each table, as lists of cells."""
    for table in re.findall(r"(?:^\|.*\n)+", without_blocks(page), re.M):
        head, _, *body = [
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            for line in table.splitlines()]
        yield head, body


def rows(page, *header):
    """Return the cells of all the tables whose first columns are these."""
    found = [row for head, body in tables(page)
             if tuple(head[:len(header)]) == header for row in body]
    assert found, f"{page} has no table of {header}"
    return found


def edit_file(block, folder):
    if block.language == "diff":
        _, name, *lines = block.text.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other)
                    for other in "+-")
        path = folder / name.split()[1]
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
    elif named := re.match(r"/\* ([\w-]+\.c) \*/", block.text):
        (folder / named[1]).write_text(block.text)


def run_on_host(block, **variables):
    """Run a block in the current directory, and check the outcome."""
    words = ["bash", "-c", block.script]
    if block.is_for_guest:
        words = [VCX, "run", "--", *words]
    # A file, since a background job would keep a pipe open.
    with tempfile.TemporaryFile("w+") as output:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, stdout=output, timeout=DEADLINE,
            env=os.environ | variables | {
                "PATH": f"{VCX.parent}:{os.environ['PATH']}"})
        output.seek(0)
        block.check(done.returncode, output.read())
