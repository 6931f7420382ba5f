# SPDX-License-Identifier: GPL-2.0-or-later
"""The pages about the driver and about vcx's internals match the code."""

import functools
import operator
import re
import runpy

import pytest

from support.tables import DOCS, names, quoted, rows
from vcxlib.build.paths import DRIVER, SOURCE
from vcxlib.build.util import walk
from vcxlib.common import channel
from vcxlib.vm import logs

DEVICE = SOURCE / "hw-rdma"
PAGES = ["architecture.md", "benchmarks.md", "comparison.md",
         "contributing.md", "device.md", "device-internals.md", "driver.md",
         "driver-internals.md", "kernels.md", "migration.md", "mkey-cache.md",
         "paging.md", "security.md", "transport.md"]
CODE = ["examples", "guest-driver", "hw-rdma", "include", "qtest", "scripts",
        "survey", "tests"]
# Files of Linux, generated files, and directories of sysfs or of the build.
FOREIGN = re.compile(r"/.*|(build|drivers)/.*|mlx5_ifc\.h|vcx_features\.h"
                     r"|(hw_)?counters/")
COMMENT = re.compile(r"/\*.*?\*/", re.S)

MS = 10 ** 6
# Times are in nanoseconds.
UNITS = {"": 1, "bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
         "µs": 1000, "ms": MS, "s": 1000 * MS}
MACROS = {"SCALE_MS": MS, "HZ": 1000 * MS, "SZ_128K": 128 << 10, **UNITS}
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
# What core/limits.h has that security.md need not list.
NOT_IN_SECURITY = {
    # These apply only with a card's profile or another property.
    "VCX_MAX_GIDS", "VCX_LOG_MAX_CARD_QP", "VCX_MAX_WIDE_PAGE_SHIFT",
    # A guest cannot run into these.
    "VCX_NUMBER_BITS", "VCX_MAX_FETCHED_WQES", "VCX_ALLOCATION_OVERHEAD",
}


@functools.cache
def files():
    return [path for folder in CODE for path in walk(SOURCE / folder)]


@functools.cache
def code(*suffixes):
    return "\n".join(COMMENT.sub("", path.read_text()) for path in files()
                     if path.suffix in suffixes)


@functools.cache
def identifiers():
    return set(re.findall(r"\w+", code(".c", ".h", ".json", ".py")))


def find_all(pattern, *paths):
    return {match for path in paths
            for match in re.findall(pattern, path.read_text(), re.M)}


def exists(word):
    """Return whether the code has the file, function or symbol, if any."""
    if FOREIGN.fullmatch(word):
        return True
    if re.fullmatch(r"[\w/-]+(\.(c|h|py|json|toml|build|passes)|/)", word):
        return any(f"/{word}" in f"{path}/" if word.endswith("/")
                   else path.match(word) for path in files())
    if re.fullmatch(r"\w+\(\)", word):
        return word.removesuffix("()") in identifiers()
    if re.fullmatch(r"Vcx\w+|VCX_[A-Z_]+|vcx_[a-z_]+", word):
        return not {word, f"trace_{word}"}.isdisjoint(identifiers())
    return True


@pytest.mark.parametrize("page", PAGES)
def test_named_files_and_functions_exist(page):
    text = re.sub(r"(?s)```.*?```", "", (DOCS / page).read_text())
    assert not [word for word in quoted(text) if not exists(word)]


def documented_value(text):
    if power := re.fullmatch("2([⁰¹²³⁴⁵⁶⁷⁸⁹]+)", text):
        return 1 << int(power[1].translate(SUPERSCRIPTS))
    number, _, unit = text.partition(" ")
    return int(number.replace(",", "")) * UNITS[unit]


def defined_value(name, folder):
    """Evaluate a macro, a field of the default profile or a Python name."""
    if name.islower():
        profiles = (DEVICE / "core/profile.c").read_text()
        default = profiles[profiles.index('"generic"'):]
        return int(re.search(rf"\.{name} = (\d+)", default)[1])
    if name.startswith("Log."):
        return operator.attrgetter(name)(logs)
    if hasattr(channel, name):
        return getattr(channel, name)
    [body] = re.findall(rf"(?m)^#define {name}\s+(.*)", text_of(folder))
    return eval(re.sub(r"\b[A-Z]\w+", lambda word: str(
        MACROS.get(word[0]) or defined_value(word[0], folder)), body), {})


@functools.cache
def text_of(folder):
    return "\n".join(path.read_text() for path in folder.rglob("*.[ch]"))


@pytest.mark.parametrize("page, heading", [
    ("security.md", "Limit"), ("device-internals.md", "Value"),
    ("transport.md", "Value"), ("driver-internals.md", "Value")])
def test_constants(page, heading):
    folder = DRIVER if page.startswith("driver") else DEVICE
    for row in rows(page, "Constant"):
        [name] = quoted(row["Constant"])
        value = defined_value(name, folder)
        if re.search(r"(^|_)LOG_|_SHIFT$", name.upper()):
            value = 1 << value
        elif name.endswith("_US"):
            value *= UNITS["µs"]
        assert documented_value(row[heading]) == value, name


def test_every_limit_is_listed():
    limits = find_all(r"^#define (\w+) ", DEVICE / "core/limits.h")
    assert limits - names("security.md", "Constant") == NOT_IN_SECURITY


def test_lanes():
    assert names("device-internals.md", "Lane") == find_all(
        r"^ +(VCX_LANE_[A-Z]\w+),", DEVICE / "core/scheduler.h")


@pytest.mark.parametrize("heading, allowed, test, table", [
    ("Layer", "May include", "test_includes.py", "DEVICE_FOLDERS"),
    ("Directory", "May import", "test_imports.py", "MAY_IMPORT")])
def test_layers(heading, allowed, test, table):
    enforced = runpy.run_path(SOURCE / "tests/lint" / test)[table]
    assert {row[heading].strip("`/"): set(quoted(row[allowed]))
            for row in rows("architecture.md", heading, allowed)} == {
        layer: set(others.split()) if isinstance(others, str) else others
        for layer, others in enforced.items() if layer != "."}


def test_fuzz_targets():
    assert names("security.md", "Target") == {
        path.stem for path in (SOURCE / "qtest/fuzz/kept").iterdir()}


def test_driver_modules():
    lower = runpy.run_path(
        SOURCE / "tests/lint/test_includes.py")["DRIVER_LOWER_LEVEL"]
    modules = {path.stem for path in DRIVER.glob("*.[ch]")}
    for heading, level in [("Lower level", lower),
                           ("Upper level", modules - lower)]:
        assert {name[:-2]
                for name in names("driver-internals.md", heading)} == level


def test_driver_locks():
    types = {"struct mutex": "mutex", "spinlock_t": "spinlock",
             "struct rw_semaphore": "rwsem", "struct semaphore": "semaphore"}
    declared = {
        f"`{struct}.{member}`": types[kind]
        for struct, body in find_all(r"(?s)^struct (\w+) \{(.*?)^\}",
                                     *DRIVER.glob("*.[ch]"))
        for kind, member in re.findall(rf"({'|'.join(types)}) (\w+);", body)}
    assert {row["Lock"]: row["Type"]
            for row in rows("driver-internals.md", "Lock")} == declared


def test_module_parameters():
    source = (DRIVER / "params.c").read_text()
    documented = {row["Parameter"].strip("`"): row
                  for row in rows("driver.md", "Parameter")}
    assert documented.keys() == find_all(r"^module_param\w*\((\w+),",
                                         *DRIVER.glob("*.c"))

    modes = dict(re.findall(r'\[(VCX_CACHE_\w+)\] = "(\w+)"', source))
    default = modes[re.search(r"vcx_cache_mode = (VCX_\w+);", source)[1]]
    assert documented["mkey_cache"]["Default"] == f"`{default}`"
    assert quoted(documented["mkey_cache"]["Values"]) == [*modes.values()]
    assert names("mkey-cache.md", "Mode") >= {*modes.values()}

    assert documented["devices"]["Default"] == "none"
    assert "static char *vcx_devices;" in source


def test_debugfs_files():
    assert {(row["File"].strip("`").rpartition("/")[2], row["Mode"])
            for row in rows("mkey-cache.md", "File")} == find_all(
        r'debugfs_create_\w+\("(\w+)", (0\d+),', *DRIVER.glob("*.c"))


def test_tracepoints():
    assert names("mkey-cache.md", "Tracepoint") == find_all(
        r"^(?:TRACE_EVENT|VCX_CACHE_KEY_EVENT)\((\w+)", DRIVER / "trace.h")


def test_warm_cache_limits():
    order = "Order (log2 of the descriptors)"
    limit = "Limit in a warm cache, on a physical function"
    last = str(defined_value("VCX_MAX_PERSISTENT_ORDER", DRIVER))
    assert {(row[order].split()[-1], row[limit])
            for row in rows("mkey-cache.md", order)} == {
        *find_all(r"^\t\{ (\d+), (\d+) \},", DRIVER / "mkey_setup.c"),
        (last, "0")}


def test_reasons_for_not_binding():
    assert {row["Reason"] for row in rows("driver.md", "Reason")} == find_all(
        r'return "(.*)";', DRIVER / "support.c")


def test_resource_attributes():
    assert names("driver.md", "Field") == find_all(
        r'rdma_nl_put_driver_\w+\(msg, "(\w+)"', DRIVER / "restrack.c")


def test_feature_probes():
    assert names("kernels.md", "`HAVE_`") == find_all(
        r"^#ifdef PROBE_(\w+)", DRIVER / "probes.c")
    for row in rows("kernels.md", "`HAVE_`"):
        user = (DRIVER / row["In"].strip("`")).read_text()
        for name in quoted(row["`HAVE_`"]):
            assert f"HAVE_{name}" in user


def test_benchmarks_that_are_behind_are_summarized():
    page = "benchmarks.md"
    behind = {}
    for row in rows(page, "Ours", "Ratio"):
        ratio = row["Ratio"].strip("*")
        if float(ratio) < float(row["Target"] or 1) or (
                float(ratio) < 1 and "Baseline is" in row):
            assert row["Ratio"].startswith("*"), row["Name"]
            behind[row["Name"]] = ratio
    assert {row["Name"]: row["Ratio"]
            for row in rows(page, "Ratio", "Meaning")} == behind
