# SPDX-License-Identifier: GPL-2.0-or-later
"""In a guest: run rdma-core's own suite, as Debian ships it.

Usage: run_rdma_core.py [PATTERN]

Prints a JSON object for each case.  Every case gets a process of its own
that never collects garbage, because pyverbs crashes in that on Python 3.13.
"""

import contextlib
import gc
import gzip
import importlib
import json
import os
import re
import signal
import sys
import tempfile
import unittest
from pathlib import Path

SHIPPED = Path("/usr/share/doc/rdma-core/tests")
CASE_DEADLINE = 180


def unpack(folder):
    folder.mkdir()
    for path in SHIPPED.iterdir():
        data = path.read_bytes()
        (folder / path.name.removesuffix(".gz")).write_bytes(
            gzip.decompress(data) if path.suffix == ".gz" else data)


def flatten(suite):
    for each in suite:
        if isinstance(each, unittest.TestSuite):
            yield from flatten(each)
        else:
            yield each


def load_cases(folder):
    sys.path[:0] = [str(folder), str(folder / "tests")]
    sys.argv[1:] = ["--dev", os.environ["VCX_DEV"],
                    "--gid", os.environ["VCX_GID"]]
    importlib.import_module("args_parser").parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(
        importlib.import_module("tests"))
    return {case.id().removeprefix("tests."): case for case in flatten(suite)}


def run_here(case):
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    if problems := result.errors + result.failures:
        return "fail", problems[0][1]
    return ("skip", result.skipped[0][1]) if result.skipped else ("pass", "")


def run_apart(case):
    with tempfile.TemporaryFile("w+") as report:
        if not (child := os.fork()):
            os.setpgrp()
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
            signal.alarm(CASE_DEADLINE)
            json.dump(run_here(case), report)
            report.flush()
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        report.seek(0)
        return ("fail", f"exit {status}") if status else json.load(report)


def main(pattern=""):
    gc.disable()
    with tempfile.TemporaryDirectory() as folder:
        unpack(Path(folder, "tests"))
        for name, case in load_cases(Path(folder)).items():
            if re.search(pattern, name):
                outcome, detail = run_apart(case)
                print(json.dumps({"name": name, "outcome": outcome,
                                  "detail": detail}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
