# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx run --sweep`."""

import json
from xml.etree import ElementTree

from support.command import complaint, vcx
from vcxlib.cli.sweep import plan

# Behaves in a different way for each CQ that it cannot have.
SCRIPT = """
cat /sys/kernel/debug/mlx5/*/mr_cache/5/cur /proc/sys/kernel/random/boot_id |
    xargs >> starts
loopback-write || { ethtool -X $VCX_NETDEV context new; exit 3; }
loopback-write || sleep 1000
loopback-write || echo 'WARNING: CPU: 0 PID: 1 at made/up.c:1' > /dev/kmsg
"""
REPORTS = ["--sweep-json", "sweep.json", "--sweep-junit", "sweep.xml"]


def test_plan_shortens_long_runs_only():
    runs = [{"opcode": 1, "count": 3}, {"opcode": 2, "count": 1},
            {"opcode": 1, "count": 100}, {"opcode": 9, "count": 1}]
    assert list(plan("cmd=any", runs, {1: "A", 2: "B"})) == [
        f"cmd={name},after={after},count=1" for name, after in
        [("A", 0), ("A", 1), ("A", 2), ("B", 0), ("A", 3), ("A", 4),
         ("A", 102)]]


def test_each_outcome(tmp_path):
    done = vcx("run", "--mkey-cache", "cold", "--timeout", "30", "--console",
               "console", "--sweep", "cmd=create_cq", *REPORTS,
               "--", "sh", "-c", SCRIPT)

    assert done.returncode == 1, done.stderr
    assert [line.split(maxsplit=5)
            for line in done.stdout.decode().splitlines()] == [
        ["RULE", "FIRED", "STATUS", "HANG", "SPLAT", "LEFT_BEHIND"],
        ["cmd=CREATE_CQ,after=0,count=1", "yes", "3", "no", "no", "RQT: 1"],
        ["cmd=CREATE_CQ,after=1,count=1", "yes", "-", "yes", "no", "?"],
        ["cmd=CREATE_CQ,after=2,count=1", "yes", "0", "no", "yes", "?"],
    ]
    keys, boots = zip(*map(str.split,
                           (tmp_path / "starts").read_text().splitlines()))
    assert keys == ("0",) * 4
    assert boots[0] == boots[1] == boots[2] != boots[3]
    assert "sleep" in (tmp_path / "console.state").read_text()
    assert "made/up.c" in (tmp_path / "console.1").read_text()

    report = json.loads((tmp_path / "sweep.json").read_text())
    assert (report["version"], report["error"]) == (1, None)
    assert [(each["status"], each["left_behind"], each["failure"])
            for each in report["passes"]] == [
        (3, {"RQT": 1}, "left-behind"), (None, None, "hang"),
        (0, None, "splat")]
    suite, = ElementTree.parse("sweep.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("3", "3")
    assert [case.get("name") for case in suite] == [
        each["rule"] for each in report["passes"]]
    assert "made/up.c" in suite[2].find("failure").get("message")


def test_sweep_that_cannot_start_is_no_success_in_its_files(tmp_path):
    complaint(vcx("run", "--sweep", "cmd=<\1&", *REPORTS, "--", "true"))
    assert "<" in json.loads((tmp_path / "sweep.json").read_text())["error"]
    suite, = ElementTree.parse("sweep.xml").getroot()
    assert suite.get("errors") == "1"
    assert "<\\x01&" in suite.find("*/error").get("message")
