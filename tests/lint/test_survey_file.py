# SPDX-License-Identifier: GPL-2.0-or-later
"""Surveys are read and compared rightly.  Nothing here boots a guest."""

import errno
import json
import textwrap

import pytest

from support.command import complaint, vcx
from support.profiles import CARDS
from vcxlib.build.ingredients import guest_root
from vcxlib.build.paths import SOURCE
from vcxlib.cli import survey_diff, survey_file, survey_model
from vcxlib.cli.ifc import Layouts
from vcxlib.common.errors import VcxError
from vcxlib.realhost import capabilities

# Of the profile cx5 under vcx_ib.  It stands for the files that people have,
# so it never changes.
SAMPLE = SOURCE / "tests/lint/survey-1.json"
TEXT = SAMPLE.read_text()
MODEL = survey_file.read(SAMPLE)


@pytest.fixture(scope="module")
def layouts():
    header, = guest_root().tree.glob(survey_diff.HEADER)
    return Layouts(header.read_text())


def changed(probes={}, **members):
    record = json.loads(TEXT) | members
    for name, fields in probes.items():
        record["probes"][name] = record["probes"].get(name, {}) | fields
    return json.dumps(record).encode()


def compare(data, layouts=None):
    return survey_diff.compare(survey_file.parse(data), MODEL, "cx5", layouts)


def test_version_1_is_read():
    assert (MODEL.device_id, MODEL.driver) == (0x1017, "vcx_ib")
    assert MODEL.probes["write-bad-rkey"]["vendor_err"] == 0x88
    assert MODEL.pages["general"][16:20].hex() == "0f0f0012"


@pytest.mark.parametrize("data", [
    pytest.param(data, id=name) for name, data in {
        "bom": TEXT.encode("utf-8-sig"),
        "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
        "no-bom": TEXT.encode("utf-16-be"),
        "letter": f"Grüße,\n```json\n{TEXT}```\n-- \nAnn".encode("cp1252"),
        "web-page": TEXT.replace("  ", "\xa0 ").encode(),
        "folded": "\n".join(textwrap.fill(line, 72, break_on_hyphens=False)
                            for line in TEXT.splitlines()).encode(),
        "new-member": changed(weather="fair")}.items()])
def test_file_as_it_arrives(data):
    assert survey_file.parse(data) == MODEL


@pytest.mark.parametrize("data, said", [
    pytest.param(data, said, id=said) for data, said in [
        (b" \n", "empty"),
        (b"\x1f\x8b\x08{", "not a report"),
        (changed(format="vcx-survey-log"), "not a report of"),
        (changed(version=2), "has version 2.*later vcx"),
        (changed(version=0), "no version 0"),
        (changed(version=True), "'version' is of the wrong type"),
        (TEXT[:9000].encode(), "cut short"),
        (TEXT.encode() * 2, "another survey"),
        (TEXT.replace('"host": {', "").encode(), "braces"),
        (TEXT.replace('"state"', '"status"').encode(), "'status' twice"),
        (TEXT.replace('"firmware"', '"fw"').encode(), "'firmware' is missing"),
        (changed(driver="rxe"), "no driver 'rxe'"),
        (changed({"limits": {"max_qp": [1]}}), "'max_qp' is neither"),
        (changed({"limits": {"max_cq": float("nan")}}), "'max_cq' is neither"),
        (changed(capability_pages={"roce": ["00"]}), "has 1 bytes"),
        (changed(capability_pages={"roce": [0]}), "not hexadecimal")]])
def test_unusable_file(data, said):
    with pytest.raises(VcxError, match=said):
        survey_file.parse(data)


@pytest.mark.parametrize("firmware, profile", [
    ("12.28.2006", "cx4lx"), ("14.32.1010", "cx4lx"), ("16.35.4030", "cx5"),
    ("20.43.1014", "cx6"), ("22.41.1000", "cx6dx"), ("26.36.1010", "cx6dx"),
    ("28.39.1002", "cx7"), ("32.41.1000", "cx7")])
def test_nearest_profile(firmware, profile):
    card = survey_file.parse(changed(firmware=firmware))
    assert survey_model.nearest_profile(card) == profile


def test_every_profile_can_be_chosen():
    assert survey_model.profiles().keys() == CARDS.keys() - {"vf"} | {
        "generic"}


def test_model_is_set_up_like_the_card():
    card = survey_file.parse(changed(vendor_part_id=0x101e, driver="mlx5_ib",
                                     active_mtu=4096))
    machine = survey_model.machine_like(card, "cx6dx")
    assert (machine.driver, machine.mtu) == ("mlx5", 9000)
    assert machine.device["virtual-function"] == "on"


@pytest.mark.parametrize("part, link", [(0x1017, "ib"), (0x101e, "eth")])
def test_model_of_an_infiniband_card(part, link):
    card = survey_file.parse(changed(vendor_part_id=part,
                                     link_layer="InfiniBand"))
    assert survey_model.machine_like(card, "cx5").link == link


def test_differences_are_explained():
    names = MODEL.probes["counter-names"]["names"]
    result = compare(changed({
        "write-bad-rkey": {"vendor_err": 0x89, "ms": 99},
        "write-correct": {"counters": {"rx_write_requests": 1, "other": 2}},
        "capabilities": {"AUTO_PATH_MIG": True},
        "counter-names": {"names": f"new {names}"},
        "time-of-execution": {"percent_at_once": 1},
        "no-receive": {"skipped": "no QP"},
        "from-a-later-vcx": {"status": 0}}))
    assert set(result.differences) == {
        ("write-bad-rkey", "vendor_err", 0x89, 0x88, None, "write-bad-rkey"),
        ("write-correct", "counters.other", 2, 0, None, "write-correct"),
        ("capabilities", "AUTO_PATH_MIG", True, False, "absent-features",
         None),
        ("counter-names", "new", True, False, None, None)}
    assert {row.field for row in result.timing} == {"ms", "percent_at_once"}
    assert result.not_compared.keys() == {"no-receive", "from-a-later-vcx"}


def test_fields_of_pages_are_named(layouts):
    data = TEXT.replace("0f0f0012", "0f0f0011").encode()
    assert [row[:4] for row in compare(data, layouts).differences] == [
        ("page:general", "log_max_qp", 17, 18)]
    assert [row[1:4] for row in compare(data).differences] == [
        ("bits_0x80_to_0x9f", 0x0f0f0011, 0x0f0f0012)]


@pytest.mark.parametrize("name", capabilities.PAGES)
def test_every_bit_is_compared_and_no_identifier_kept(layouts, name):
    page = capabilities.PAGES[name]
    fields = list(survey_diff.fields_of(name, layouts))
    assert [bit for each in fields
            for bit in range(each.offset, each.offset + each.width)] == list(
                range(8 * capabilities.KEPT_BYTES))
    kept = capabilities.anonymous(page, b"\xff" * 4096)
    assert {each.name: each.read(kept) for each in fields
            if each.read(kept) != (1 << each.width) - 1} == dict.fromkeys(
                page.identifiers, 0)


def test_pages_are_asked_of_the_firmware(layouts):
    """In place of DEVX, this plays a card that has two pages."""
    def ask(command, size):
        fields = {each.name: each.read(command)
                  for each in layouts.fields("query_hca_cap_in")}
        assert 8 * len(command) == layouts.bits("query_hca_cap_in")
        assert fields["opcode"] == 0x100
        if not (name := {1: "general", 9: "roce"}.get(fields["op_mod"])):
            raise OSError(errno.EREMOTEIO, "refused")
        return (bytes(16) + MODEL.pages[name]).ljust(size, b"\xff")

    pages = json.loads(TEXT)["capability_pages"]
    assert capabilities.as_rows(capabilities.from_firmware(ask)) == {
        name: pages[name] for name in ("general", "roce")}


def test_command_says_whether_anything_differs():
    words = "survey", "--compare", "-", "--against", SAMPLE
    same = vcx(*words, stdin=TEXT.encode())
    assert same.returncode == 0 and b"\n0 of " in same.stdout
    other = vcx(*words, stdin=changed({"limits": {"max_sge": "\x1b[2J"}}))
    assert other.returncode == 1 and b"\x1b" not in other.stdout
    assert b"contradicts: fixed-limits" in other.stdout


@pytest.mark.parametrize("words, said", [
    (["--compare", "/dev/zero"], "larger than any survey"),
    (["--compare", SAMPLE, "--profile", "cx9"], "choose from generic"),
    (["--compare", SAMPLE, "--output", SAMPLE], "File exists"),
    (["--compare", SAMPLE, "mlx5_0"], "DEVICE does not go with"),
    (["--profile", "cx5"], "goes with --compare")])
def test_bad_arguments(words, said):
    assert said in complaint(vcx("survey", *words))
