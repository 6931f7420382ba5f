# SPDX-License-Identifier: GPL-2.0-or-later
"""A booted guest as tests use it.  conftest.py has the fixtures."""

import contextlib
import os
import pwd
import re
import time
from typing import NamedTuple

import pytest

from vcxlib.build.paths import SOURCE
from vcxlib.common.errors import VcxError
from vcxlib.build.kernel import DEBUG_KERNELS
from vcxlib.vm import launch
from vcxlib.vm.machine import Machine, Share, node_file

# Ends a hang.  Other lanes can slow a guest many times over.
DEADLINE = 300
ALWAYS_IOMMU = os.environ.get("VCX_TEST_IOMMU") == "1"
# Properties for every adapter, unless a test has its own mind about one.
ALWAYS_DEVICE = dict(re.findall(r"([^,=]+)=([^,]*)",
                                os.environ.get("VCX_TEST_DEVICE", "")))
# No card pages for atomics, and the tests of paging need that.
if "profile" in ALWAYS_DEVICE:
    ALWAYS_DEVICE.setdefault("odp-atomics", "on")
CHOSEN_KERNEL = os.environ.get("VCX_TEST_KERNEL") or "stock"
# A debug kernel lacks too much to stand in everywhere.  The newest does all
# the same, as it is only ever given a choice of tests.
USUAL_KERNEL = "stock" if CHOSEN_KERNEL == "debug" else CHOSEN_KERNEL
DEBUG_KERNEL = CHOSEN_KERNEL if CHOSEN_KERNEL in DEBUG_KERNELS else "debug"
# Linux 6.1 leaves such a card with the transport scheme.
PAGES_BY_MEMORY = (ALWAYS_DEVICE.get("profile") == "cx7"
                   and USUAL_KERNEL != "oldest")
# Neither driver fills its cache in advance on such an adapter.
ON_VF = ALWAYS_DEVICE.get("virtual-function") == "on"
# Where nodes outnumber the host's cores, a second vCPU spins on locks that the
# first holds while it is not running, and doubles the cost of a test.
NODE_CPUS = int(os.environ.get("VCX_TEST_NODE_CPUS", "1"))

KERNEL_WARNING = re.compile(r"<[0-4]>")
# Warnings that say nothing about the adapter or its drivers.
KERNEL_NOISE = re.compile(
    r"loading out-of-tree module taints kernel"
    r"|module verification failed"
    # The host did not run a virtual CPU for a while.
    r"|hrtimer: interrupt took|clocksource: Long readout interval"
    r"|sched: DL replenish lagged|hogged CPU for"
    # Linux 6.1 says so of any firmware that cannot offload that much of tc.
    r"|mlx5e_tc_post_act_init:.*firmware level support is missing"
    # What was suppressed may have been an earlier test's.
    r"|callbacks suppressed"
    # mlx5_ib repeats, some time later, an error that is in QEMU's log.
    r"|/1: QP \d+ error: [\w ]+ \(0x\w+ 0x0 0x\w+\)"
    r"|Test should be marked slow")
HAS_ADDRESS = {
    "eth": "ibv_devinfo -v -d $VCX_DEV | "
           r'grep "GID\[ *$VCX_GID\]:.*:$VCX_ADDR, RoCE v2"',
    "ib": 'ip -brief address show $VCX_NETDEV | grep " UP .* $VCX_ADDR/"'}
SPLAT = r"^[^\n]*\[ cut here \].*?\[ end trace [^\n]*"


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Job:
    """A command that is running in the guest."""

    def __init__(self, booted, command, env, user):
        self._link = booted.link
        self._stdout, self._stderr = bytearray(), bytearray()
        self.command = command
        argv = (["bash", "-e", "-o", "pipefail", "-c", command]
                if isinstance(command, str) else list(map(str, command)))
        self.process = booted.spawn(
            argv, self._stdout.extend, self._stderr.extend, env=env,
            user=pwd.getpwnam(user) if user else None)

    @property
    def stdout(self):
        return self._stdout.decode(errors="replace")

    @property
    def stderr(self):
        return self._stderr.decode(errors="replace")

    def _fail(self, what):
        pytest.fail(f"{self.command!r} {what}\n{self.stdout}{self.stderr}")

    def wait_for_output(self, pattern, timeout=DEADLINE):
        """Return the match once standard output has one."""
        def search():
            return re.search(pattern, self.stdout, re.MULTILINE)

        self._link.wait(lambda: search() or self.process.status is not None,
                        timeout)
        return search() or self._fail(f"did not print {pattern!r}")

    def write(self, data):
        self.process.write(data.encode() if isinstance(data, str) else data)

    def kill(self):
        self.process.kill()
        return self.wait(check=False)

    def wait(self, check=True, timeout=DEADLINE):
        """Close standard input and wait for the end."""
        self.process.close_input()
        if not self._link.wait(lambda: self.process.status is not None,
                               timeout):
            self._fail(f"is still running after {timeout} s")
        if check and self.process.status:
            self._fail(f"exited with {self.process.status}")
        return Result(self.process.status, self.stdout, self.stderr)


class Log:
    """A growing file, whose complaints a test must have expected."""

    def __init__(self, path, is_complaint):
        self.path = path
        self._is_complaint = is_complaint
        self._start = 0
        self._expected = {}

    def lines(self):
        """What has been logged during this test."""
        with self.path.open("rb") as log:
            log.seek(self._start)
            return log.read().decode(errors="replace").splitlines()

    def expect(self, pattern, required):
        self._expected[pattern] = required

    def excuse_splat(self, pattern):
        """Allow the warnings so far whose first line matches, whole."""
        for splat in re.findall(SPLAT, "\n".join(self.lines()), re.M | re.S):
            if re.search(f"WARNING: .*{pattern}", splat):
                for line in splat.splitlines():
                    self.expect(f"^{re.escape(line)}$", required=False)

    def problems(self):
        lines = self.lines()
        return [
            *(f"unexpected: {line}" for line in lines
              if self._is_complaint(line)
              and not any(re.search(each, line) for each in self._expected)),
            *(f"expected but not logged: {pattern}"
              for pattern, required in self._expected.items()
              if required and not any(re.search(pattern, line)
                                      for line in lines)),
        ]

    def skip_past(self, marker):
        self._start = self.path.read_bytes().index(marker) + len(marker)

    def start_afresh(self):
        self._start = self.path.read_bytes().rfind(b"\n") + 1
        self._expected = {}


def is_kernel_complaint(line):
    return bool(KERNEL_WARNING.match(line)) and not KERNEL_NOISE.search(line)


class Guest:
    """Takes "iommu" and the fields of Machine.  It sees the source tree."""

    def __init__(self, folder, **settings):
        self._stack = boot([self], folder, [settings])

    def prepare(self, folder, name, node):
        self.name = name
        self.kernel_log = Log(node_file(folder / "console", node),
                              is_kernel_complaint)
        self.qemu_log = Log(node_file(folder / "qemu", node), lambda _: True)
        # A test clears this if it leaves the guest changed for good.
        self.reusable = True
        self._jobs = []

    driver = property(lambda self: self.vm.machine.driver)
    dev = property(lambda self: self.vm.env["VCX_DEV"])
    netdev = property(lambda self: self.vm.env["VCX_NETDEV"])
    gid = property(lambda self: int(self.vm.env["VCX_GID"]))
    addr = property(lambda self: self.vm.env["VCX_ADDR"])
    lid = property(lambda self: int(self.vm.env["VCX_LID"]))
    guid = property(lambda self: self.vm.env["VCX_GUID"])

    def start(self, command, env=None, user=None):
        """Start a list of words, or a string under bash -e -o pipefail."""
        self._jobs.append(Job(self.vm, command, env, user))
        return self._jobs[-1]

    def run(self, command, check=True, timeout=DEADLINE, stdin="", **settings):
        job = self.start(command, **settings)
        job.write(stdin)
        return job.wait(check, timeout)

    def wait_until(self, condition, timeout=DEADLINE):
        """Poll a function until it is true, or a command until it succeeds."""
        def succeeds():
            return self.run(condition, check=False).status == 0

        return wait_until(condition if callable(condition) else succeeds,
                          timeout, str(condition))

    def wait_for_rdma(self):
        """Wait until the boot's variables name a port that can be used."""
        self.wait_until(
            "grep ACTIVE /sys/class/infiniband/$VCX_DEV/ports/1/state; "
            + HAS_ADDRESS[self.vm.machine.link])

    def load_driver(self):
        """Load the RDMA driver again, with the settings of the boot."""
        self.run("modprobe mlx5_ib" if self.driver == "mlx5" else
                 "modprobe vcx_ib devices=all "
                 f"mkey_cache={self.vm.machine.mkey_cache}")
        self.wait_for_rdma()

    def qmp(self, command, /, **arguments):
        return self.vm.qmp.execute(command, **arguments)

    def mkeys(self):
        return self.vm.adapter.query("mkeys")

    def counts(self, field="count"):
        """Map command names, and "UMR", to their "count" or "failed"."""
        return self.vm.adapter.counts(field)

    def faults(self):
        return self.vm.adapter.query("faults")

    def fired(self):
        return sum(rule["fired"] for rule in self.faults())

    def errors(self):
        return [each["reason"] for each in self.vm.adapter.query("errors")]

    def add_fault(self, rule):
        return self.vm.adapter.add_fault(rule)

    def clear_faults(self):
        self.vm.adapter.clear_faults()

    @property
    def has_oldest_mlx5_ib(self):
        return (self.driver, self.vm.machine.kernel) == ("mlx5", "oldest")

    def expect_kernel(self, pattern, required=True):
        """Let this test cause kernel warnings that match."""
        self.kernel_log.expect(pattern, required)

    def expect_qemu(self, pattern, required=True):
        """Let this test cause lines in QEMU's log that match."""
        self.qemu_log.expect(pattern, required)

    def problems(self):
        return [*(f"kernel: {each}" for each in self.kernel_log.problems()),
                *(f"QEMU: {each}" for each in self.qemu_log.problems())]

    def print_logs(self):
        for log in self.kernel_log, self.qemu_log:
            if log.path.exists() and (lines := log.lines()):
                print(f"{log.path}:", *lines[-100:], sep="\n")

    def tidy(self):
        """Undo what a test left behind."""
        for job in self._jobs:
            if job.process.status is None:
                job.kill()
        self._jobs = []
        if self.vm.machine.has_adapter:
            self.clear_faults()
        self.kernel_log.start_afresh()
        self.qemu_log.start_afresh()

    def set_running(self, running):
        self.qmp("cont" if running else "stop")

    def close(self):
        self._stack.close()


class Node(Guest):
    """A guest that its cluster boots and ends."""

    def __init__(self):
        pass


class Cluster(list):
    """A guest for each of the drivers, all on one segment."""

    def __init__(self, folder, drivers, **settings):
        super().__init__(Node() for _ in drivers)
        settings.setdefault("cpus", NODE_CPUS)
        self.close = boot(self, folder, [
            dict(settings, driver=driver, node=node, nodes=len(drivers))
            for node, driver in enumerate(drivers)]).close

    reusable = property(lambda self: all(node.reusable for node in self))

    def problems(self):
        return [f"node {number}: {problem}" for number, node in enumerate(self)
                for problem in node.problems()]

    def print_logs(self):
        for node in self:
            node.print_logs()

    def tidy(self):
        for node in self:
            node.tidy()

    def set_running(self, running):
        for node in self:
            node.set_running(running)


def machine(iommu=ALWAYS_IOMMU, qemu_args=(), append=(), **settings):
    """With @iommu, DMA is translated, and an unmapping takes hold at once."""
    if iommu:
        # QEMU wants it before the devices that it serves.
        qemu_args = ["-device", "intel-iommu", *qemu_args]
        append = ["intel_iommu=on", "iommu.strict=1", *append]
    if settings.get("driver") != "rxe":
        settings["device"] = ALWAYS_DEVICE | settings.get("device", {})
    settings.setdefault("kernel", USUAL_KERNEL)
    settings.setdefault("shares", [Share(SOURCE, read_only=True)])
    return Machine(qemu_args=list(qemu_args), append=list(append), **settings)


def boot(guests, folder, settings):
    """Give each guest a machine, and return what ends them."""
    name = launch.unique_name()
    stack = contextlib.ExitStack()
    for node, guest in enumerate(guests):
        guest.prepare(folder, name, node)
    machines = [machine(**each) for each in settings]
    try:
        booted = stack.enter_context(
            launch.boot(machines, name, folder / "console", folder / "qemu"))
    except VcxError:
        for guest in guests:
            guest.print_logs()
        raise
    for guest, each in zip(guests, booted):
        guest.vm = each
        # What comes before is the platform's business.
        guest.kernel_log.skip_past(b"Run /init as init process")
    return stack


def start_guests(folder, **settings):
    """Return a Cluster if the settings have "drivers", and else a Guest."""
    return (Cluster if "drivers" in settings else Guest)(folder, **settings)


def wait_until(condition, timeout=DEADLINE, what="the condition",
               interval=0.1):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value
