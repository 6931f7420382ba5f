# SPDX-License-Identifier: GPL-2.0-or-later
"""Memory keys as tests see them: the driver's cache, and a program's MRs."""

import contextlib
import enum
import re

from support.harness import USUAL_KERNEL

DEBUGFS = "/sys/kernel/debug/mlx5/*"
TRACING = "/sys/kernel/tracing"
PAGE = 4096
MIB = 1 << 20
NO_KEYS = "cmd=CREATE_MKEY,status=no-resources,syndrome=0x2aac7c"
# mlx5_core limits the rate of these, so a test cannot count on seeing one.
# The second is from the mlx5_ib of Linux 6.1.
REFUSAL = r"CREATE_MKEY.*failed.*0x2aac7c|reg_create:.* create mkey failed"


class Access(enum.IntFlag):
    LOCAL_WRITE = 1
    REMOTE_WRITE = 2
    ATOMIC = 8
    RELAXED = 1 << 20


WRITABLE = Access.LOCAL_WRITE | Access.REMOTE_WRITE
RELAXED = WRITABLE | Access.RELAXED


def scenario_guest(shared_guest, kernel=USUAL_KERNEL, device=()):
    """Its adapter has ATS, and cannot switch relaxed ordering by UMR."""
    return shared_guest(driver="vcx", kernel=kernel, mkey_cache="cold",
                        device={"ats": "on", "umr-relaxed-write": "off",
                                **dict(device)})


def read(guest, name, order=2):
    return int(guest.run(f"cat {DEBUGFS}/mr_cache/{order}/{name}").stdout)


def write(guest, name, value, order=2, check=True):
    return guest.run(f"tee {DEBUGFS}/mr_cache/{order}/{name}",
                     stdin=f"{value}\n", check=check)


def has_cache_files(guest):
    """Newer kernels' mlx5_ib has pools instead, which nothing fills ahead."""
    return not guest.run(f"test -d {DEBUGFS}/mr_cache", check=False).status


def drop_idle_keys(guest):
    if guest.driver == "vcx" or has_cache_files(guest):
        guest.run(f"echo 0 | tee {DEBUGFS}/mr_cache/*/limit")
        if guest.driver == "vcx":
            age(guest, passes=2)
    else:
        guest.run("rmmod mlx5_ib")
        guest.load_driver()


def age(guest, passes=1):
    guest.run(f"echo 1 > {DEBUGFS}/mr_cache_age;" * passes)


def bring_to_rest(guest):
    """Leave vcx_ib no key to create or destroy behind the test's back."""
    guest.run(f"for limit in {DEBUGFS}/mr_cache/*/limit; "
              "do echo $(<$limit) > $limit; done")
    age(guest, passes=2)


def table(guest):
    """Return the rows of mr_cache_entries, with numbers as numbers."""
    head, *rows = (line.split() for line in guest.run(
        f"cat {DEBUGFS}/mr_cache_entries").stdout.splitlines())
    return [{name: int(word, 0) if word[0].isdigit() else word
             for name, word in zip(head, row)} for row in rows]


def stock(guest):
    """Map (ats, fixed access, descriptors) to idle keys, if there are any."""
    return {(row["ats"], row["access"], row["ndescs"]): row["idle"]
            for row in table(guest) if row["idle"]}


def objects(guest):
    """Map each kind of object in the adapter to how many there are."""
    return {row["kind"]: row["count"]
            for row in guest.vm.adapter.query("objects")}


def objects_but_keys(guest):
    """Keys stay in the cache, so they are for assert_stock_agrees()."""
    return objects(guest) | {"key index": None}


def assert_stock_agrees(guest):
    """The device's keys with tables are the cache's, and none is lent."""
    def counts_agree():
        rows = table(guest)
        keys = [key for key in guest.mkeys() if key["mode"] != "pa"]
        assert not any(row["in_use"] for row in rows)
        assert all(key["free"] for key in keys)
        return sum(row["idle"] for row in rows) == len(keys)

    # Filling or ageing may be under way, while a lost key stays lost.
    guest.wait_until(counts_agree)


def assert_driver_left_no_key(guest):
    # Only the Ethernet driver's key remains.
    assert [key["mode"] for key in guest.mkeys()] == ["pa"]


def wait_for_recovery(guest, **deadline):
    """After a fatal error, mlx5_core replaces the RDMA device."""
    guest.wait_until(lambda: any("health recovery succeeded" in line for line
                                 in guest.kernel_log.lines()), **deadline)


def allow_recovery(guest):
    """mlx5_core would otherwise recover only once a minute."""
    guest.run(f"devlink health set pci/$(basename {DEBUGFS}) "
              "reporter fw_fatal grace_period 0")


def cause_fatal_error(guest):
    allow_recovery(guest)
    guest.add_fault("function,count=1")
    wait_for_recovery(guest)


@contextlib.contextmanager
def counting(guest):
    """Yield a dictionary that afterwards says what the device was asked."""
    before, spent = guest.counts(), {}
    yield spent
    spent.update({name: count - before.get(name, 0)
                  for name, count in guest.counts().items()})
    for name in "CREATE_MKEY", "DESTROY_MKEY", "UMR":
        spent.setdefault(name, 0)


@contextlib.contextmanager
def tracing(guest):
    """Yield a list that afterwards holds vcx_ib's events: (name, fields)."""
    events = []
    switch = f"{TRACING}/events/vcx_ib/enable"
    guest.run(f": > {TRACING}/trace; echo 1 > {switch}")
    yield events
    text = guest.run(f"echo 0 > {switch}; cat {TRACING}/trace").stdout
    for name, fields in re.findall(r": vcx_(\w+): (.*)", text):
        events.append((name, {key: int(value, 0) for key, value in
                              re.findall(r"(\w+)=(\S+)", fields)}))


class Refused(Exception):
    """A verb failed.  The message is the name of the errno."""


class Shell:
    """A running mr-shell, whose source describes the verbs."""

    def __init__(self, guest):
        self.guest = guest
        self.job = guest.start(["mr-shell"])
        self.pid = self.job.wait_for_output(r"^process (\d+)\n")[1]
        self._lines = self._regions = 0

    def send(self, verb, region, argument=0, size=0, memory="small"):
        self._lines += 1
        self.job.write(f"{verb} {region} {argument:d} {size} {memory}\n")

    def answer(self):
        """Return the region's key, once the last line has been answered."""
        outcome, key = self.job.wait_for_output(
            rf"^{self._lines}: (\w+) (\d+)\n").groups()
        if outcome != "ok":
            raise Refused(outcome)
        return int(key)

    def ask(self, *words):
        self.send(*words)
        return self.answer()

    def reserve(self, count=1):
        """Return regions that have yet to be registered."""
        self._regions += count
        return [Region(self, number)
                for number in range(self._regions - count, self._regions)]

    def register(self, size=PAGE, access=WRITABLE, memory="small"):
        region, = self.reserve()
        region.ask("register", access, size, memory)
        return region

    def pinned_kib(self):
        status = self.guest.run(["cat", f"/proc/{self.pid}/status"]).stdout
        return int(re.search(r"VmPin:\s*(\d+)", status)[1])

    def close(self):
        self.job.wait()


class Region:
    def __init__(self, shell, number):
        self.shell, self.number, self.key = shell, number, None

    index = property(lambda self: self.key >> 8)

    def send(self, verb, *arguments):
        self.shell.send(verb, self.number, *arguments)

    def ask(self, verb, *arguments):
        self.key = self.shell.ask(verb, self.number, *arguments)

    def succeeds(self, verb, *arguments):
        try:
            self.ask(verb, *arguments)
        except Refused:
            return False
        return True

    def keeps_key(self, verb, *arguments):
        """Re-register, and say whether the key is the same as before."""
        before = self.key
        self.ask(verb, *arguments)
        return self.key == before

    def move(self, size, memory="small"):
        return self.keeps_key("move", 0, size, memory)

    def free(self):
        self.ask("free")
        return self

    def is_writable(self, key=None):
        """Do remote writes arrive at both ends?  Refused ones must not."""
        if self.succeeds("write", key or self.key):
            return True
        self.shell.guest.expect_qemu(r"^vcx: QP 0x")
        return False

    def in_device(self):
        key, = (each for each in self.shell.guest.mkeys()
                if each["key"] == self.key)
        return key
