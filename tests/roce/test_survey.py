# SPDX-License-Identifier: GPL-2.0-or-later
"""The adapter answers as survey/facts.toml says that a card does."""

import contextlib

import pytest

from support.peers import Ends
from vcxlib.bench.lab import LISTENS_ON_TCP
from vcxlib.cli import facts, survey_file
from vcxlib.cli.survey_diff import TIMINGS

CATALOGUE = facts.read_catalogue()
OBSERVABLE = [fact for fact in CATALOGUE.facts if fact.probe]
USUAL = [fact for fact in OBSERVABLE if not fact.models and not fact.lengthy]
LENGTHY = [fact for fact in OBSERVABLE if fact.lengthy]
OF_MODELS = [fact for fact in OBSERVABLE if fact.models]
MODELS = sorted({model for fact in OF_MODELS for model in fact.models})
UNDER_CHECK = [fact for fact in OBSERVABLE
               if any(each.closed_by_check and fact.id in each.fields
                      for each in CATALOGUE.differences)]
DRIVERS = ("vcx", "mlx5")
SETTINGS = [f"{requester}-to-{responder}"
            for requester in DRIVERS for responder in DRIVERS]

SURVEY = "vcx-survey -d $VCX_DEV -g $VCX_GID --patience 30"
# Only then can a path MTU be above the port's.
SMALL_MTU = 1500
CARD_SLOT = "1d"
# The profiles report no more objects than fit in this.
AMPLE_MEMORY = "max-memory=64G"
PORT = 18499
BAD_CALLS = """
import errno, socket, struct, sys
ALLOCATE, REGISTER, POLL = 0, 5, 10
peer = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
greeting = peer.recv(24, socket.MSG_WAITALL)
peer.sendall(greeting)
call_size, reply_size = struct.unpack_from("II", greeting, 16)
# No such operation; no QP; too much; allowed; twice; past the memory.
for call in [(999, 0), (POLL, 0), (ALLOCATE, 1 << 30), (ALLOCATE, 4096),
             (ALLOCATE, 4096), (REGISTER, 4097 << 32)]:
    peer.sendall(struct.pack("QQ", *call).ljust(call_size, bytes(1)))
    error, = struct.unpack_from("q", peer.recv(reply_size, socket.MSG_WAITALL))
    print(errno.errorcode.get(error, "OK"))
"""


def probes_of(chosen):
    return " ".join(sorted({fact.probe for fact in chosen}))


def expect_mistakes(guest):
    guest.expect_qemu(r"QP 0x\w+ ", required=False)
    guest.expect_kernel(r"QP \d+ error: ", required=False)


def set_mtu(nodes, mtu):
    for guest in nodes.values():
        guest.run(f"ip link set $VCX_NETDEV mtu {mtu}")
    for guest in nodes.values():
        guest.wait_for_rdma()


@contextlib.contextmanager
def small_mtu(nodes):
    set_mtu(nodes, SMALL_MTU)
    yield
    set_mtu(nodes, nodes["vcx"].vm.machine.mtu)


def between(requester, responder, probes):
    return Ends(requester, responder).run(
        f"{SURVEY} --listen {{server}} -p {{port}}",
        f"{SURVEY} --connect {{server}} -p {{port}} {probes}")


def survey_every_setting(nodes):
    probes = probes_of(USUAL)
    for guest in nodes.values():
        expect_mistakes(guest)
    with small_mtu(nodes):
        # Ports have their own counters, so the loopbacks can run together.
        jobs = {f"{driver}-to-{driver}": guest.start(f"{SURVEY} {probes}")
                for driver, guest in nodes.items()}
        outputs = {name: job.wait().stdout for name, job in jobs.items()}
        for requester, responder in DRIVERS, reversed(DRIVERS):
            outputs[f"{requester}-to-{responder}"] = between(
                nodes[requester], nodes[responder], probes)
    return outputs


def survey_at_length(nodes):
    """These only wait, and do not look at counters, so all run at once."""
    for guest in nodes.values():
        expect_mistakes(guest)
    jobs = {(driver, fact.probe): guest.start(f"{SURVEY} {fact.probe}")
            for driver, guest in nodes.items() for fact in LENGTHY}
    return {key: job.wait().stdout for key, job in jobs.items()}


def survey_other_adapters(boot):
    """Each node has a checking adapter, and each card without a link."""
    cards = [word for number, model in enumerate(MODELS) for word in (
        "-device", f"vcx,id={model},addr={CARD_SLOT}.{number},"
                   f"multifunction=on,profile={model},{AMPLE_MEMORY}")]
    guests = boot(drivers=DRIVERS, mkey_cache="cold", device={"check": "on"},
                  qemu_args=cards)
    outputs = {}
    for guest in guests:
        guest.expect_qemu(r"nic cx\w+ has no peer")
        # The checker delays a process most at its start.
        for fact in UNDER_CHECK:
            outputs[guest.driver, fact.id] = guest.run(
                f"{SURVEY} {fact.probe}").stdout
        for number, model in enumerate(MODELS):
            folder = f"/sys/bus/pci/devices/0000:00:{CARD_SLOT}.{number}"
            guest.wait_until(f"ls {folder}/infiniband_verbs/*")
            outputs[guest.driver, model] = guest.run(
                f"vcx-survey -d $(ls {folder}/infiniband) "
                + probes_of(OF_MODELS)).stdout
    return outputs


def assert_as_described(fact, report, driver):
    surprises = list(facts.surprises(fact, report, driver,
                                     CATALOGUE.differences))
    if surprises:
        pytest.fail("\n".join([fact.case, *surprises]), pytrace=False)


@pytest.fixture(scope="module")
def surveys():
    return {}


@pytest.fixture
def report(request, surveys):
    """Only the first test that needs a survey runs it, and uses its guests."""
    def get(survey, fixture, key):
        if survey not in surveys:
            surveys[survey] = {}
            surveys[survey] = {
                name: survey_file.parse(output.encode()) for name, output
                in survey(request.getfixturevalue(fixture)).items()}
        assert surveys[survey], "the survey failed in an earlier test"
        return surveys[survey][key]

    return get


def named(chosen):
    return [pytest.param(fact, id=fact.id) for fact in chosen]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("fact", named(USUAL))
def test_fact(report, fact, setting):
    requester, responder = setting.split("-to-")
    observed = report(survey_every_setting, "nodes", setting)
    assert observed.loopback == (requester == responder)
    assert_as_described(fact, observed, requester)


@pytest.mark.parametrize("fact", named(LENGTHY))
def test_slow_fact(report, fact, driver):
    observed = report(survey_at_length, "nodes", (driver, fact.probe))
    assert_as_described(fact, observed, driver)


@pytest.mark.parametrize("fact, model", [
    pytest.param(fact, model, id=f"{fact.id}-{model}")
    for fact in OF_MODELS for model in fact.models])
def test_fact_of_model(report, fact, model, driver):
    observed = report(survey_other_adapters, "boot", (driver, model))
    assert_as_described(fact, observed, driver)


@pytest.mark.parametrize("fact", named(UNDER_CHECK))
def test_checking_removes_difference(report, fact, driver):
    observed = report(survey_other_adapters, "boot", (driver, fact.id))
    assert not list(map(str, facts.compare(fact, observed)))


def test_each_probe_has_a_fact(nodes):
    probes = nodes["vcx"].run("vcx-survey --list").stdout.split()
    probes.remove(TIMINGS)
    assert sorted(probes) == probes_of(OBSERVABLE).split()


def test_program_needs_only_libibverbs(nodes):
    libraries = nodes["vcx"].run("ldd $(command -v vcx-survey)").stdout
    assert "libibverbs" in libraries
    assert "libmlx5" not in libraries and "librdmacm" not in libraries


@pytest.mark.parametrize("words, complaint", [
    ("no-such-probe", "no probe called no-such-probe"),
    ("-d none", "no RDMA device called none"),
    ("-i 9", "no port 9"),
    ("-g x", "'x' is not a number"),
    ("--listen 127.0.0.1 limits", "--listen cannot be used with"),
])
def test_bad_arguments(nodes, words, complaint):
    done = nodes["vcx"].run(f"vcx-survey {words}", check=False)
    assert done.status == 1 and complaint in done.stderr and not done.stdout


def test_responder_refuses_bad_calls(nodes):
    guest = nodes["vcx"]
    listener = guest.start(f"{SURVEY} --listen 127.0.0.1 -p {PORT}")
    guest.wait_until(LISTENS_ON_TCP.format(port=PORT))
    errors = guest.run(["python3", "-c", BAD_CALLS, PORT]).stdout.split()
    assert errors == ["EINVAL"] * 3 + ["OK"] + ["EINVAL"] * 2
    listener.wait()


def test_responder_refuses_another_version(nodes):
    guest = nodes["vcx"]
    listener = guest.start(f"{SURVEY} --listen 127.0.0.1 -p {PORT}")
    guest.wait_until(LISTENS_ON_TCP.format(port=PORT))
    guest.run(f"exec 3<>/dev/tcp/127.0.0.1/{PORT}; printf %024d 0 >&3; "
              "cat <&3")
    done = listener.wait(check=False)
    assert done.status == 1 and "not this version" in done.stderr
