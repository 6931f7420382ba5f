# SPDX-License-Identifier: GPL-2.0-or-later
"""A domain with the XML of docs/own-vm.md, in a libvirt of its own."""

import json
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.command import DEADLINE
from support.harness import wait_until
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
        <serial type='pipe'><source path='{home}/console'/>
            <log file='{home}/console.log'/></serial>
        <graphics type='vnc' socket='{home}/vnc'/></more>"""))
    # The frames stay on this machine.
    interface = domain.find("devices/interface")
    interface.set("type", "server")
    interface.find("source").attrib = {"address": "127.0.0.1", "port": "0"}
    return ElementTree.tostring(domain, encoding="unicode")


@pytest.fixture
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


def test_fault_reaches_a_domain(libvirt, user):
    line = user.run("cd work; vcx run --print-command --mkey-cache off")
    (user.home / "lab.xml").write_text(
        domain_xml(shlex.split(line.splitlines()[-1]), user.home))
    user.run(f"""umask 0; mkfifo console.in console.out; touch console.log
                 virsh -c {URI} create lab.xml""")

    def await_console(pattern):
        log = user.home / "console.log"
        return wait_until(lambda: re.search(pattern, log.read_text()),
                          DEADLINE, pattern)

    def transfer(name):
        user.run(f"echo 'loopback-write; echo {name}=$?' >console.in")
        return int(await_console(rf"{name}=(\d+)")[1])

    with subprocess.Popen(user.command("exec cat console.out"),
                          stdout=subprocess.DEVNULL) as reader:
        try:
            await_console(r"(?s)VCX-READY.*# ")
            target = f"--connect {URI} --domain lab"
            assert transfer("before") == 0
            user.run(f"vcx fault add {target} cmd=CREATE_MKEY")
            assert transfer("during") == 1
            rule, = json.loads(user.run(f"vcx fault list --json {target}"))
            assert rule["fired"] > 0
            user.run(f"vcx fault clear {target}")
            assert transfer("after") == 0
        finally:
            reader.terminate()

    pid = user.run("cat run/libvirt/qemu/run/lab.pid").strip()
    assert "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()
    assert "firmware-timing" in Path(f"/proc/{pid}/cmdline").read_text()
    assert "RFB 003" in user.run("""python3 -c 'if True:
        import socket
        with socket.socket(socket.AF_UNIX) as vnc:
            vnc.connect("vnc")
            print(vnc.recv(12))'""")
