# SPDX-License-Identifier: GPL-2.0-or-later
"""libFuzzer on each target of qtest/fuzz/, from the scripts that are kept."""

import base64
import os
import re
import subprocess

import pytest

from vcxlib.build.paths import BUILD, QEMU_BUILD, SOURCE

SECONDS = int(os.environ.get("VCX_FUZZ_SECONDS", 20 * 60))
# The fuzzer first runs its whole corpus.
SECONDS_TO_START = 10 * 60
SEED = int(os.environ.get("VCX_TEST_SEED", 1))


def kept_scripts(target):
    text = (SOURCE / f"qtest/fuzz/kept/{target}.txt").read_text()
    return map(base64.b64decode, re.findall(r"^[^#\n].*", text, re.M))


@pytest.mark.parametrize("target", ["commands", "wqes", "packets", "checked",
                                    "state", "devx", "extensions", "card",
                                    "mads"])
def test_finds_nothing(target, capsys):
    folder = BUILD / "fuzz" / target
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, script in enumerate(kept_scripts(target)):
        (corpus / f"kept-{number}").write_bytes(script)

    with open(folder / "log", "w") as log:
        status = subprocess.call(
            [QEMU_BUILD / "qemu-fuzz-x86_64", f"--fuzz-target=vcx-{target}",
             f"-max_total_time={SECONDS}", f"-seed={SEED}", "-max_len=1024",
             "-len_control=0", "-timeout=20", "-malloc_limit_mb=100",
             # These two cost more than the script; leaks still show at exit.
             "-detect_leaks=0", "-entropic=0", corpus],
            cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            # QEMU blocks the signal on which -timeout relies.
            timeout=SECONDS + SECONDS_TO_START)
    said = (folder / "log").read_text(errors="replace")
    assert status == 0, f"{said[-8000:]}\nThe script is in {folder}."

    runs, edges = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", said,
                            re.M).groups()
    with capsys.disabled():
        print(f"{runs} executions, {edges} edges ", end="")
