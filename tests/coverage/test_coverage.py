# SPDX-License-Identifier: GPL-2.0-or-later
"""How much of the device the suites before this one have run."""

import collections
import json
import re
import subprocess

from vcxlib.build.paths import BUILD, QEMU_BUILD

LEAST_PERCENT = 97


def lines_by_file():
    """For each line of code in hw-rdma/, whether any object file ran it."""
    notes = list(QEMU_BUILD.glob("lib*.p/hw_rdma_*.gcno"))
    assert notes
    files = collections.defaultdict(lambda: collections.defaultdict(bool))
    output = subprocess.check_output(["gcov", "--json-format", "--stdout",
                                      *notes], cwd=QEMU_BUILD,
                                     stderr=subprocess.DEVNULL)
    for report in map(json.loads, output.splitlines()):
        for file in report["files"]:
            name = re.search(r"(?<!include/)hw/rdma/(.*\.[ch])$", file["file"])
            # The stubs are for a QEMU without the device.
            if name and name[1] != "monitor/qmp-stub.c":
                for line in file["lines"]:
                    files[name[1]][line["line_number"]] |= line["count"] > 0
    return files


def test_lines_that_ran(pool, capsys):
    # QEMU writes its counts as it ends.
    pool.close()

    files = lines_by_file()
    missed = [f"hw-rdma/{name}:{line}" for name, lines in sorted(files.items())
              for line, ran in sorted(lines.items()) if not ran]
    (BUILD / "missed-lines").write_text("".join(f"{x}\n" for x in missed))
    total = sum(map(len, files.values()))
    percent = 100 * (total - len(missed)) / total
    with capsys.disabled():
        print(f"{percent:.1f}% of {total} lines; the rest are listed in "
              f"{BUILD / 'missed-lines'} ", end="")
    assert percent >= LEAST_PERCENT
