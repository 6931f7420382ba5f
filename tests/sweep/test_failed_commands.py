# SPDX-License-Identifier: GPL-2.0-or-later
"""Each command of vcx_ib's load, a transfer and its unload fails in turn."""

from support.command import vcx

# The driver is loaded when this starts, and the sweep unloads it afterwards.
LIFE = """
rmmod vcx_ib
modprobe vcx_ib devices=all mkey_cache=cold
loopback-write -s 4096
"""


def test_each_command(tmp_path):
    done = vcx("run", "--kernel", "debug", "--mkey-cache", "cold", "--sweep",
               "cmd=any", "--", "sh", "-c", LIFE, cwd=tmp_path, timeout=7200)
    table = done.stdout.decode()
    print(table)
    assert done.returncode == 0, done.stderr.decode()

    rows = [line.split() for line in table.splitlines()[1:]]
    fired = {rule.partition(",")[0] for rule, fired, *_ in rows
             if fired == "yes"}
    assert fired >= {f"cmd={name}" for name in (
        "ALLOC_PD", "CREATE_MKEY", "CREATE_CQ", "CREATE_QP", "RTR2RTS_QP",
        "SET_ROCE_ADDRESS", "DESTROY_MKEY", "DESTROY_QP", "DEALLOC_PD")}
