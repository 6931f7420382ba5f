# SPDX-License-Identifier: GPL-2.0-or-later
"""A domain with the XML of docs/own-vm.md, in a libvirt of its own."""

import itertools
import json
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.command import DEADLINE
from support.harness import is_kernel_complaint, wait_until
from support.migration import WITHOUT_TSC, create_qcow2
from vcxlib.build.paths import SOURCE

URI = "qemu:///session"


def domain_xml(words, home):
    """Add what an existing VM would have: here, the guest of those words."""
    def after(option):
        return words[words.index(option) + 1]

    arguments = re.sub(r" vcx\.share\S+", "", after("-append"))
    page = (SOURCE / "docs/own-vm.md").read_text()
    domain = ElementTree.fromstring(re.search("```xml(.*?)```", page, re.S)[1])
    domain.set("type", "qemu")
    domain.extend(ElementTree.fromstring(f"""<more>
        <name>lab</name><memory unit='GiB'>2</memory><vcpu>2</vcpu>
        <features><acpi/></features><cpu mode='maximum'/>
        <os><type arch='x86_64' machine='q35'>hvm</type>
            <kernel>{after('-kernel')}</kernel>
            <initrd>{after('-initrd')}</initrd>
            <cmdline>{arguments}</cmdline></os></more>"""))
    root = re.search("file=([^,]*)", after("-drive"))[1]
    domain.find("devices").extend(ElementTree.fromstring(f"""<more>
        <disk type='file'><source file='{root}'/><readonly/>
            <target dev='vda' bus='virtio'/><serial>vcx0</serial></disk>
        <disk type='file'><source file='{home}/snapshots.qcow2'/>
            <driver type='qcow2'/><target dev='vdb' bus='virtio'/></disk>
        <serial type='pipe'><source path='{home}/console'/>
            <log file='{home}/console.log' append='on'/></serial>
        <graphics type='vnc' socket='{home}/vnc'/></more>"""))
    # The frames stay on this machine.
    interface = domain.find("devices/interface")
    interface.set("type", "server")
    interface.find("source").attrib = {"address": "127.0.0.1", "port": "0"}
    return ElementTree.tostring(domain, encoding="unicode")


@pytest.fixture(scope="module")
def libvirt(installed, user):
    # Otherwise libvirtd starts a daemon for logs, which would outlive it.
    user.run("mkdir -p .config/libvirt; "
             "echo 'stdio_handler = \"file\"' >.config/libvirt/qemu.conf")
    with subprocess.Popen(user.command("umask 0; exec libvirtd")) as daemon:
        try:
            wait_until(lambda: user.run("find run -name libvirt-sock"))
            yield
        finally:
            user.run(f"virsh -c {URI} destroy lab || true")
            daemon.terminate()


class Console:
    """The shell on the domain's serial port."""

    def __init__(self, user):
        self._user = user
        self._numbers = itertools.count()

    def text(self):
        return (self._user.home / "console.log").read_text(errors="replace")

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text()), DEADLINE,
                          pattern)

    def status(self, command):
        name = f"status{next(self._numbers)}"
        line = shlex.quote(f"{command}; echo {name}=$?")
        self._user.run(f"echo {line} >console.in")
        return int(self.wait_for(rf"{name}=(\d+)\s")[1])

    def run(self, command):
        assert self.status(command) == 0, self.text()


@pytest.fixture(scope="module")
def console(libvirt, user):
    line = user.run("cd work; vcx run --print-command --mkey-cache off "
                    + WITHOUT_TSC)
    (user.home / "lab.xml").write_text(
        domain_xml(shlex.split(line.splitlines()[-1]), user.home))
    create_qcow2(user.home / "snapshots.qcow2")
    (user.home / "snapshots.qcow2").chmod(0o666)
    user.run(f"""umask 0; mkfifo console.in console.out; touch console.log
                 virsh -c {URI} create lab.xml""")
    # Also open for writing, so that it outlasts a change of QEMUs.
    with subprocess.Popen(user.command("exec cat <>console.out"),
                          stdout=subprocess.DEVNULL) as reader:
        try:
            shell = Console(user)
            shell.wait_for(r"(?s)VCX-READY.*# ")
            yield shell
        finally:
            reader.terminate()


@pytest.mark.parametrize("commands", [
    "save lab lab.saved; restore lab.saved",
    "snapshot-create-as lab busy; snapshot-revert lab busy",
], ids=["save", "snapshot"])
def test_connection_survives(console, user, commands):
    start = len(console.text())
    console.run("cd $(mktemp -d); mkfifo end; touch server client")
    console.run("peer-check server $VCX_ADDR </dev/null >server & server=$!")
    console.run("until grep listening server; do sleep 0.1; done")
    console.run("(echo; cat end) | peer-check client $VCX_ADDR 0 >client & :")
    console.run("until grep round client; do sleep 0.1; done")

    for command in commands.split(";"):
        user.run(f"virsh -c {URI} {command}")

    console.run("tail -n 0 -f client | grep -m 2 round")
    console.run(": >end; wait $! && wait $server && grep verified server")
    console.run("loopback-write")
    assert not list(filter(is_kernel_complaint,
                           console.text()[start:].splitlines()))


def test_fault_reaches_a_domain(console, user):
    target = f"--connect {URI} --domain lab"
    assert console.status("loopback-write") == 0
    user.run(f"vcx fault add {target} cmd=CREATE_MKEY")
    assert console.status("loopback-write") == 1
    rule, = json.loads(user.run(f"vcx fault list --json {target}"))
    assert rule["fired"] > 0
    user.run(f"vcx fault clear {target}")
    assert console.status("loopback-write") == 0

    pid = user.run("cat run/libvirt/qemu/run/lab.pid").strip()
    assert "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()
    assert "firmware-timing" in Path(f"/proc/{pid}/cmdline").read_text()
    assert "RFB 003" in user.run("""python3 -c 'if True:
        import socket
        with socket.socket(socket.AF_UNIX) as vnc:
            vnc.connect("vnc")
            print(vnc.recv(12))'""")
