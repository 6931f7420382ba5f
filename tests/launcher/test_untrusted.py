# SPDX-License-Identifier: GPL-2.0-or-later
"""Whatever a guest sends, the launcher refuses it or fails in one line."""

import json
import re

import pytest

from support.command import complaint, vcx
from vcxlib.common.channel import RELAYS_AT_ONCE

SUCCEED = "\nsend(EXIT, me, b'0')"
NONSENSE = {
    "unknown kind": "send(99, me)",
    "the host's kind": "send(STDIN, me, b'x')",
    "oversized": "port.sendall(HEADER.pack(STDOUT, me, 2**32 - 1))",
    "unsolicited answer": "send(ANSWER, 77, b'{\"return\": 1}')",
    "second greeting": "send(ANSWER, 0, b'{\"return\": 1}')",
    "unknown command": "send(STDOUT, 77, b'x')",
    "status of words": "send(EXIT, me, b'\\xff' * 60000)",
    "status out of range": "send(EXIT, me, b'256')",
    "second status": "send(EXIT, me, b'1'); send(EXIT, me, b'0')",
    "output after the end": "send(EXIT, me, b'0'); send(STDOUT, me, b'x')",
    "flood of unread answers": """while True: send(CALL, 1,
        b'{"method": "query-vcx-page", "arguments": {"id": "vcx0"}}')""",
    "flood of bad requests": "while True: send(CALL, 1, b'?')",
}


@pytest.mark.parametrize("name", NONSENSE)
def test_nonsense_ends_the_run(fake_run, name):
    line = complaint(fake_run(NONSENSE[name]))
    assert "sent an invalid message" in line and len(line) < 500


def test_half_a_message(fake_run):
    assert "stopped unexpectedly" in complaint(fake_run(
        "port.sendall(HEADER.pack(STDOUT, me, 9) + b'x'); os._exit(0)"))


def test_flood_of_barriers(fake_run):
    assert "requests at once" in complaint(fake_run("""
while "node=0" in " ".join(sys.argv): send(CALL, 1,
    b'{"method": "barrier", "arguments": {"name": "x"}}')
hang()""", "--nodes", "2", "--driver", "vcx"))


@pytest.mark.parametrize("call, answer", [
    ("bring_up", "{}"), ("bring_up", "[1]"), ("bring_up", "{"),
    ("bring_up", "[" * 60000), ("bring_up", '{"error": [1]}'),
    ("bring_up", '{"return": 5}'), ("bring_up", '{"return": {"A": null}}'),
    ("add_user", '{"return": []}'), ("time", '{"return": "noon"}'),
], ids=lambda value: value[:24])
def test_malformed_answer(fake_run, call, answer):
    assert "sent an invalid message" in complaint(fake_run(
        SUCCEED, "--user", "nobody", answers={call: answer}))


def test_what_the_guest_says_is_quoted_harmlessly(fake_run):
    words = "one\ntwo\x1b[2J\ud800" + "x" * 50000
    line = complaint(fake_run(SUCCEED, answers={
        "sync": json.dumps({"error": words})}))
    assert r"one\ntwo\x1b[2J\ud800x" in line and len(line) < 2000

    line = complaint(fake_run(
        r"console.write(b'<0>BUG: \x1b[2J' + b'x' * 50000)" + SUCCEED))
    assert r"BUG: \x1b[2Jx" in line and len(line) < 2000


def test_only_plain_requests_reach_the_monitor(fake_run, tmp_path):
    requests = [json.dumps({"method": method, "arguments": arguments})
                for method, arguments in [
        ("stop", {}), ("vcx-fault-parse", {"text": "cq"}), (["query-vcx"], {}),
        ("query-vcx-mkeys", {"id": "vcx0"}), ("query-vcx-qps", {"id": "vcx0"}),
        ("query-vcx", []), ("query-vcx", {"other": 1}),
        ("query-vcx-page", {"id": 1}), ("query-vcx-page", {"id": "\0"}),
        ("query-vcx-page", {"id": "\ud800"}), ("query-vcx-page", {"id": [[]]}),
        ("query-vcx-page", {"id": "x" * 5000}),
        ("vcx-fault-add", {"id": "vcx0", "rule": {"target": "cq"}}),
        *(("vcx-fault-clear", {"id": "vcx0", "number": number})
          for number in ("1", True, 1.5, None, 10**99, float("nan"))),
        ("barrier", {"name": [1]}), ("barrier", {}),
    ]] + ["", "null", "[" * 4000, "\xff"]
    good = '{"method": "query-vcx-page", "arguments": {"id": "vcx0"}}'
    done = fake_run(f"""
commands.clear()
answers = [list(ask(each.encode("latin-1"))) for each in {[*requests, good]}]
send(STDOUT, me, json.dumps([answers, commands]).encode())""" + SUCCEED)
    assert json.loads(done.stdout) == [
        [["error"]] * len(requests) + [["return"]], ["query-vcx-page"]]


@pytest.mark.parametrize("code", [
    """send(CALL, 1, b'{"method": "query-vcx-page", "arguments": {}}')
hang()""",
    "while True: send(STDIN_TAKEN, me)",
], ids=["an answer", "endless input"])
def test_time_runs_out_for_a_guest_that_never_reads(fake_run, code):
    assert "timed out" in complaint(fake_run(
        code, "--timeout", "1", script='exec "$@" </dev/zero'), 124)


@pytest.mark.parametrize("piece", [b"x" * 1024, b"<1>[" + b"x" * 251 + b"\n"],
                         ids=["one line", "open brackets"])
def test_console_flood_is_cut_and_hides_no_splat(fake_run, tmp_path, piece):
    done = fake_run(f"""
for _ in range({(160 << 20) // len(piece) // 1024}):
    console.write({piece} * 1024)
console.write(b"\\n<4>[ 1.0] WARNING: at last\\r\\n")""" + SUCCEED,
                    "--console", "console")
    assert done.returncode == 125
    cut, failure = done.stderr.decode().splitlines()
    assert "cut at 1 MiB" in cut and '"WARNING: at last"' in failure
    saved = (tmp_path / "console").read_bytes()
    assert 0 < len(saved) - (1 << 20) < 100 and saved.endswith(b"dropped\n")


def test_flood_of_complaints_by_qemu_is_cut(fake_run, outside):
    done = fake_run("for _ in range(160): os.write(2, b'x' * 2**20 + b'\\n')"
                    + SUCCEED)
    assert done.returncode == 0 and len(done.stderr) < 30000
    log, = (outside / "cache/vcx/logs").iterdir()
    assert done.stderr.endswith(f"QEMU said more, in {log}\n".encode())
    assert log.stat().st_size < 2 << 20


def test_endless_line_on_one_of_several_nodes(fake_run):
    done = fake_run("for _ in range(1500): send(STDOUT, me, bytes(65536))"
                    + SUCCEED, "--nodes", "2", script='"$@" | wc -c')
    # Each node's last line gets its end.
    assert (done.returncode, int(done.stdout)) == (0, 2 * (1500 * 65536 + 1))


def test_real_guest_that_takes_over_the_port():
    line = complaint(vcx("run", "--driver", "rxe", "--console", "console",
                         "--", "python3", "-Sc", """if True:
        import ctypes, glob, os
        agent = os.getppid()
        port = next(int(os.path.basename(path))
                    for path in glob.glob(f"/proc/{agent}/fd/*")
                    if "vport" in os.readlink(path))
        PIDFD_GETFD = 438
        port = ctypes.CDLL(None).syscall(PIDFD_GETFD, os.pidfd_open(agent),
                                         port, 0)
        os.kill(agent, 19)
        while True:
            os.write(port, b"\\1\\1\\0\\0\\0\\1\\0\\0\\0?" * 1000)
    """))
    assert "sent an invalid message" in line


def test_honest_guest_may_ask_for_much_at_once(vcx_guest):
    count = 4 * RELAYS_AT_ONCE
    answers = vcx_guest.run(["python3", "-Sc", f"""if True:
        import socket
        clients = [socket.socket(socket.AF_UNIX) for _ in range({count})]
        for client in clients:
            client.connect("/run/vcx.socket")
        for client in clients:
            client.sendall(b'{{"method": "query-vcx-page", '
                           b'"arguments": {{"id": "vcx0", '
                           b'"topic": "commands"}}}}\\n')
        for client in clients:
            print(client.makefile().read()[:9])
    """]).stdout
    assert answers.splitlines() == ['{"return"'] * count


def test_honest_guest_may_have_many_tasks(vcx_guest):
    job = vcx_guest.start(["python3", "-Suc", """if True:
        import _thread, time
        for _ in range(500):
            _thread.start_new_thread(time.sleep, (1000,))
        print("started")
        time.sleep(1000)
    """])
    job.wait_for_output("started")
    assert re.search(r"\nand \d+ more\n$", vcx_guest.vm.link.call("tasks"))
