# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx survey, with one profile playing the card and another the model."""

import json

import pytest

from support.cards import (FIRST, OURS, SECOND, STOCK, bound_guest, drivers,
                           netdev, rdma_device, refusal, sysfs, unbound_guest,
                           wait_for_first)
from support.command import vcx

FEW = ("--only limits,extensions,counter-names,registration-times,"
       "write-bad-rkey,message-of-1-gib")
WHOLE_DEADLINE = 3600


def expect_mistakes(guest):
    guest.expect_qemu(r"QP 0x\w+ ", required=False)
    guest.expect_kernel(r"QP \d+ error: ", required=False)


def survey(guest, words, before="", **settings):
    expect_mistakes(guest)
    done = guest.run(f"{before} vcx survey --json {words}", **settings)
    return json.loads(done.stdout), done.stderr


def skipped(record):
    return {name for name, fields in record["probes"].items()
            if "skipped" in fields}


def compare(record, *words):
    done = vcx("survey", "--compare", "-", "--json", *words,
               stdin=json.dumps(record).encode(), timeout=WHOLE_DEADLINE)
    assert done.returncode in (0, 1) and b"QEMU" not in done.stderr, done
    result = json.loads(done.stdout)
    assert done.returncode == bool(result["differences"])
    return result


def test_card_against_its_own_profile_and_another(boot, driver):
    guest = boot(driver=driver, mtu=1500,
                 device={"profile": "cx6", "max-memory": "64G"})
    card, _ = survey(guest, "", timeout=WHOLE_DEADLINE)
    few, _ = survey(guest, FEW)
    assert not skipped(card) and card["host"]["root"]

    same = compare(card)
    assert (same["profile"], same["differences"]) == ("cx6", [])
    assert not same["not_compared"]
    assert any(row["field"] == "2MiB.register_ms" for row in same["timing"])

    other = compare(few, "--profile", "cx6dx")
    assert {(row["where"], row["field"], row["card"], row["model"])
            for row in other["differences"]} >= {
        ("limits", "max_qp", 1 << 18, 1 << 17),
        ("extensions", "hca_core_clock", 156250, 1000000),
        ("page:general", "log_max_pd", 24, 23)}


@pytest.mark.parametrize("address", [FIRST, SECOND])
def test_survey_changes_nothing_and_names_nobody(shared_guest, address):
    guest = bound_guest(shared_guest)
    wait_for_first(guest)
    expect_mistakes(guest)
    device = rdma_device(guest, address)
    state = f"stat -c %i {sysfs(address)}/infiniband/*; ip -br a; rdma link"
    before = guest.run(state).stdout
    text = guest.run(f"cd $(mktemp -d); vcx survey {FEW} {address}; "
                     "cat vcx-survey-*.json").stdout
    assert (guest.run(state).stdout, drivers(guest)) == (before, [OURS, STOCK])
    assert not skipped(json.loads(text))

    secrets = guest.run(
        f"cd {sysfs(address)}; cat net/*/address infiniband/*/*_guid "
        "infiniband/*/ports/1/gids/0").stdout.split()
    for secret in *secrets, device, address, guest.vm.machine.address:
        assert secret.replace(":", "") not in text.translate(
            dict.fromkeys(b": "))


def test_choice_of_device_and_port_that_is_down(shared_guest):
    guest = unbound_guest(shared_guest)
    name, device = netdev(guest, SECOND), rdma_device(guest, SECOND)
    guest.wait_until("test $(rdma link | grep -c ACTIVE) = 2")
    said = refusal(guest, "vcx survey")
    assert "several devices" in said and FIRST in said and device in said
    assert "is no mlx5 RDMA device" in refusal(guest, "vcx survey lo")
    assert "no port 2" in refusal(guest, f"vcx survey {device} --port 2")
    assert "unknown probe" in refusal(guest, f"vcx survey {name} --only x")

    guest.run(f"ip link set {name} down")
    guest.wait_until(f"rdma link show {device}/1 | grep DOWN")
    assert FIRST in survey(guest, "--only limits")[1]
    record, said = survey(guest, f"{FEW} {name}")
    assert skipped(record) == {"write-bad-rkey", "message-of-1-gib"}
    assert "bring its link up" in said


def test_user_who_may_lock_little(shared_guest):
    guest = bound_guest(shared_guest)
    wait_for_first(guest)
    record, said = survey(guest, f"{FEW} {FIRST}", "ulimit -l 8192;",
                          user="nobody")
    assert "only 8192 KiB" in said
    assert skipped(record) == {"message-of-1-gib"}
    times = record["probes"]["registration-times"]
    assert "register_ms" in times["2MiB"] and "skipped" in times["32MiB"]
    assert "Permission denied" in record["capability_pages"]["skipped"]

    record, said = survey(guest, f"{FEW} {FIRST}", "ulimit -l 0;",
                          user="nobody")
    assert "write-bad-rkey" in skipped(record) and "ulimit -l" in said


def test_no_file_is_lost_or_left(shared_guest):
    guest = unbound_guest(shared_guest)
    expect_mistakes(guest)
    folder = guest.run("mktemp -d").stdout.strip()
    command = f"vcx survey {FIRST} -o {folder}"
    guest.run(f"echo mine > {folder}/old; ln -s gone {folder}/link")
    for name in "old", "link":
        assert "File exists" in refusal(guest, f"{command}/{name}")
    assert "No such file" in refusal(guest, f"{command}/none/new")

    job = guest.start(f"echo $$; exec {command}/new 2>&1")
    group = job.wait_for_output(r"^(\d+)\n.*surveying")[1]
    guest.run(f"kill -INT -{group}")
    done = job.wait(check=False)
    assert done.status == 130 and "Traceback" not in done.stdout
    assert guest.run(f"cd {folder}; ls; cat old").stdout == "link\nold\nmine\n"


def test_guest_cannot_compare(shared_guest):
    assert "take the file to" in refusal(unbound_guest(shared_guest),
                                         "vcx survey --compare card.json")
