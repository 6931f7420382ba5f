# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests of --print-command, which can go back in time and change QEMUs.

The launcher's cannot, since their agent's connection would stay behind.
"""

import contextlib
import itertools
import os
import re
import shlex
import socket
import subprocess

from support.command import vcx
from support.harness import (DEADLINE, NODE_CPUS, Log, is_kernel_complaint,
                             wait_until)
from vcxlib.common.control import Adapter
from vcxlib.vm import logs
from vcxlib.vm.qemu import (BARE_MACHINE, monitor_arguments, paused_qemu,
                            tied_to_us)
from vcxlib.vm.qmp import Qmp

# The path in the printed lines, at which node 0 listens for node 1.
CABLE = "vcx-cable"
RECONNECT_MS = 20
# On a port of its own, so that no kernel message lands amid an answer.
START_SHELL = (b"{ stty raw -echo; echo status=0; cat | bash; } "
               b"<>/dev/ttyS1 >&0 2>&0\n")
# Gives a peer up after 60 s.  A busy host can stretch a pause beyond 4 s.
PATIENT_PEER_CHECK = "PEER_CHECK_TIMEOUT=20 peer-check"
# TCG's TSC does not go back with a snapshot, and Linux would report a lockup.
WITHOUT_TSC = "--append=tsc=unstable"

serial_numbers = itertools.count()


def create_qcow2(path):
    """As qemu-img would, which the host may lack."""
    file = {"driver": "file", "filename": str(path)}
    with logs.Log() as log, paused_qemu(BARE_MACHINE, log) as qemu:
        for options in (dict(file, size=0),
                        dict(driver="qcow2", file=file, size=1 << 20)):
            qemu.execute("blockdev-create", options=options,
                         **{"job-id": "create"})
            wait_until(lambda: qemu.execute("query-jobs")[0]["status"]
                       == "concluded")
            qemu.execute("job-dismiss", id="create")


class Qemu:
    """One process, with a monitor and a second serial port."""

    def __init__(self, words, folder, stack, cable=CABLE):
        self.name = f"qemu{next(serial_numbers)}"
        self.cable = folder / cable
        words = [word.replace(f"path={CABLE}", f"path={cable}")
                 for word in words]
        self.console = Log(folder / f"{self.name}.console",
                           is_kernel_complaint)
        self.log = Log(folder / f"{self.name}.log", lambda _: True)
        monitor, their_monitor = socket.socketpair()
        self.port, their_port = socket.socketpair()
        stack.enter_context(self.port).settimeout(DEADLINE)
        with (their_monitor, their_port, self.log.path.open("wb") as log,
              self.console.path.open("wb") as console):
            self.process = stack.enter_context(subprocess.Popen(
                [*tied_to_us(), *words,
                 *monitor_arguments("tests", their_monitor),
                 "-chardev", f"socket,id=shell,fd={their_port.fileno()}",
                 "-serial", "chardev:shell"],
                cwd=folder, bufsize=0, stdin=subprocess.PIPE, stdout=console,
                stderr=log,
                pass_fds=[their_monitor.fileno(), their_port.fileno()]))
        stack.callback(self.process.kill)
        self.qmp = stack.enter_context(
            contextlib.closing(Qmp(monitor))).execute

    def quit(self):
        self.qmp("quit")
        assert self.process.wait(DEADLINE) == 0


class Job:
    """A command that waits for a line, and then works until its input ends."""

    def __init__(self, node, command):
        self._node = node
        self._command = command
        self._name = f"job{next(serial_numbers)}"
        self._file = f"/tmp/{self._name}"
        node.tell(f"""mkfifo {self._file}.end; : >{self._file}
            (echo; cat {self._file}.end) |
            bash -eo pipefail -c {shlex.quote(command)} &>{self._file} &
            {self._name}=$!""")

    def _output(self):
        """Fails if the command has ended."""
        return self._node.tell(f'echo "$(<{self._file})"; '
                               f"test -d /proc/${self._name}")

    def await_output(self, condition):
        wait_until(lambda: condition(self._output()),
                   what=f"output of {self._command!r}", interval=0.3)

    def await_progress(self):
        """The first new line could be about work that was done before."""
        lines = self._output().count("\n")
        self.await_output(lambda output: output.count("\n") >= lines + 2)

    def finish(self):
        return self._node.tell(f"""
            : >{self._file}.end; wait ${self._name}; status=$?
            cat {self._file}; test $status = 0""")


def repeat(node, script):
    return Job(node, f"read; until read -t 0; do {script}; echo again; done")


class Node:
    """A guest, in whichever QEMU has it now."""

    def __init__(self, line, folder, stack):
        self._words = shlex.split(line.replace(
            "server=off", f"server=off,reconnect-ms={RECONNECT_MS}"))
        self._folder, self._stack = folder, stack
        self.listens = "server=on" in line
        self.addr = re.search(r"vcx\.addresses=([\d.]+)", line)[1]
        self.qemu = Qemu(self._words, folder, stack)
        self.qemus = [self.qemu]

    adapter = property(lambda self: Adapter(self.qemu.qmp, "vcx0"))

    def log_in(self):
        console = self.qemu.console
        wait_until(lambda: re.search(rb"(?s)VCX-READY.*# ",
                                     console.path.read_bytes()),
                   what="the guest's shell")
        console.skip_past(b"Run /init as init process")
        self.qemu.process.stdin.write(START_SHELL)
        self._answer("the shell")
        # QEMU saves no machine that has a 9p share mounted.
        self.run("umount -a -t 9p")

    def _answer(self, command):
        answer = b""
        while not (end := re.search(rb"status=(\d+)\n", answer)):
            data = self.qemu.port.recv(4096)
            assert data, "QEMU has gone"
            answer += data
        output = answer[:end.start()].decode(errors="replace")
        assert end[1] == b"0", f"{command}\n{output}"
        return output

    def tell(self, command):
        """Have the guest's shell itself run a command, which must succeed."""
        self.qemu.port.sendall(f"{command}\necho status=$?\n".encode())
        return self._answer(command)

    def run(self, script):
        return self.tell(
            f"bash -eo pipefail -c {shlex.quote(script)} </dev/null")

    def hmp(self, command, success=""):
        said = self.qemu.qmp("human-monitor-command",
                             **{"command-line": command})
        assert said.strip() == success, said

    def add_snapshot_disk(self):
        """savevm needs a qcow2 image, though the guest need not see it."""
        name = f"{self.qemu.name}.qcow2"
        create_qcow2(self._folder / name)
        self.hmp(f"drive_add 0 if=none,format=qcow2,file={name}", "OK")

    def start_destination(self, *more_words):
        """One that listens has a socket of its own, until it takes over."""
        cable = f"cable{next(serial_numbers)}" if self.listens else CABLE
        self.qemus.append(Qemu(
            [*self._words, *more_words, "-incoming", "defer"], self._folder,
            self._stack, cable))
        return self.qemus[-1]

    def send_to(self, destination):
        """Return what query-migrate says at the end."""
        def outcome():
            info = self.qemu.qmp("query-migrate")
            return info["status"] in ("completed", "failed") and info

        uri = f"unix:{destination.name}.incoming"
        destination.qmp("migrate-incoming", uri=uri)
        # A busy host might never catch up with the guest's writes.
        self.qemu.qmp("migrate-set-capabilities", capabilities=[
            {"capability": "auto-converge", "state": True}])
        self.qemu.qmp("migrate", uri=uri)
        return wait_until(outcome, interval=0.02)

    def hand_over(self, destination, peer):
        """The steps of docs/migration.md that follow `migrate`."""
        self.qemu.quit()
        self.qemu = destination
        if self.listens:
            destination.cable.rename(self._folder / CABLE)
        # Or QEMU may wait for ever for room in the old connection.
        peer.qemu.qmp("stop")
        peer.qemu.qmp("cont")
        wait_until(lambda: destination.qmp("query-status")["running"])

    def migrate(self, peer):
        destination = self.start_destination()
        assert self.send_to(destination)["status"] == "completed"
        self.hand_over(destination, peer)


class Nodes(list):
    """The guests that these options of `vcx run` describe."""

    def __init__(self, folder, *options):
        done = vcx("run", "--print-command", "--memory", "512M", WITHOUT_TSC,
                   f"--cpus={NODE_CPUS}", *options, cwd=folder,
                   env=os.environ | {"PWD": str(folder)})
        assert done.returncode == 0, done.stderr
        with contextlib.ExitStack() as stack:
            stack.callback(self.print_logs)
            for line in done.stdout.decode().splitlines():
                self.append(Node(line, folder, stack))
            for path in re.findall(r"fabric,path=([^,]+)", line):
                stack.callback(os.unlink, path)
            for node in self:
                node.log_in()
            self.close = stack.pop_all().close

    def _logs(self):
        return [log for node in self for qemu in node.qemus
                for log in (qemu.console, qemu.log)]

    def check_logs(self):
        problems = [f"{log.path}: {problem}" for log in self._logs()
                    for problem in log.problems()]
        assert not problems, "\n".join(problems)

    def print_logs(self):
        for log in self._logs():
            if lines := log.lines():
                print(f"{log.path}:", *lines[-40:], sep="\n")

    def set_running(self, running):
        """A QEMU that listens hangs if a paused peer lets the cable fill."""
        for node in reversed(self) if running else self:
            node.qemu.qmp("cont" if running else "stop")


class Transfer:
    """A pair of peer-check, at work."""

    def __init__(self, client, server):
        self._server = Job(server,
                           f"{PATIENT_PEER_CHECK} server {server.addr}")
        self._server.await_output(lambda output: "listening" in output)
        self._client = Job(client,
                           f"{PATIENT_PEER_CHECK} client {server.addr} 0")
        self._client.await_output(lambda output: "connected" in output)
        self.await_progress = self._client.await_progress

    def finish(self):
        rounds = re.search(r"verified \d+ rounds", self._client.finish())
        assert rounds[0] in self._server.finish()
