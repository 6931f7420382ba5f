# SPDX-License-Identifier: GPL-2.0-or-later
"""Output in bulk arrives whole, and the launcher holds none of it."""

import random
import subprocess
from pathlib import Path

from support.command import DEADLINE, VCX
from support.rigged import peak_mib

MIB = 1 << 20
MOST_MIB = 64
# Each MiB has its number in front, so that none can go missing unseen.
PROGRAM = f"""
import random, sys
block = random.Random(1).randbytes({MIB} - 8)
for number in range(int(sys.argv[1])):
    sys.stdout.buffer.write(number.to_bytes(8) + block)
sys.stdout.flush()
sys.stdin.read()
"""


def check_output_of(mib):
    block = random.Random(1).randbytes(MIB - 8)
    with subprocess.Popen(
            [VCX, "run", "--driver", "rxe", "--memory", "512M", "--timeout",
             str(DEADLINE + mib // 4), "--", "python3", "-Sc", PROGRAM,
             str(mib)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        try:
            for number in range(mib):
                if launcher.stdout.read(MIB) != number.to_bytes(8) + block:
                    raise AssertionError(f"MiB {number} differs")
            assert peak_mib(Path(f"/proc/{launcher.pid}/status")) < MOST_MIB
            assert launcher.communicate() == (b"", None)
            assert launcher.returncode == 0
        finally:
            launcher.terminate()
