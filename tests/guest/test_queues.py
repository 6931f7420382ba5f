# SPDX-License-Identifier: GPL-2.0-or-later
"""Queues as "rdma resource" shows them, and as the device holds them."""

import json

import pytest

from support.harness import ALWAYS_IOMMU, USUAL_KERNEL

# For a ring of 64 KiB at this many KiB into a huge page: log2 of the page
# size and the offset in 64ths, of a QP, an SRQ and a CQ.
LAYOUTS = {
    # In the lower half, where 5 bits are as good as 6.
    992: {"qp": (21, 31), "srq": (21, 31), "cq": (15, 0)},
    # No 64th of 2 MiB, and in the upper half of every smaller page.
    1008: {"qp": (20, 63), "srq": (14, 0), "cq": (14, 0)},
    # One page of its own size holds it.
    1024: {"qp": (16, 0), "srq": (16, 0), "cq": (16, 0)},
    # In the upper half, which is a page of its own.
    1504: {"qp": (20, 30), "srq": (20, 30), "cq": (15, 0)},
    # It runs on into another huge page.
    2016: {"qp": (21, 63), "srq": (15, 0), "cq": (15, 0)},
}
if ALWAYS_IOMMU:
    # Wherever a ring lies, its bus address is a multiple of its size.
    LAYOUTS = dict.fromkeys(LAYOUTS, LAYOUTS[1024])
# Linux 6.1 asks no driver about its SRQs.
SHOWS_SRQS = USUAL_KERNEL != "oldest"

# Where the adapter's contexts have these fields: first bit and width.
FIELDS = {
    "qp": {"log_page_size": (0xa3, 5), "page_offset": (0x494, 6)},
    "cq": {"log_page_size": (0xc3, 5), "page_offset": (0x54, 6),
           "log_cq_size": (0x63, 5), "cqe_sz": (0x8, 3)},
    "srq": {"log_page_size": (0x293, 5), "page_offset": (0x1ab, 5)},
    "mr": {"mkey_7_0": (0x38, 8), "len": (0xc0, 64)},
}


def show(guest, flag, kind):
    # Unless told a port, rdma dumps each raw QP context twice.
    port = ["link", f"{guest.dev}/1"] if kind == "qp" else []
    return json.loads(guest.run(
        ["rdma", "-j", flag, "resource", "show", kind, *port]).stdout)


def resources(guest, kind):
    """Return verbs-test's objects, with the fields of their raw contexts."""
    listed, raw = show(guest, "-dd", kind), show(guest, "-r", kind)
    assert len(listed) == len(raw)
    for each, dump in zip(listed, raw):
        bits = "".join(f"{byte:08b}" for byte in dump["data"])
        each["raw"] = {name: int(bits[first:first + width], 2)
                       for name, (first, width) in FIELDS[kind].items()}
    own = [each for each in listed if each["comm"] == "verbs-test"]
    assert own
    return own


def checkpoints(guest, case, *labels):
    """Run a case, and yield while it waits at each label."""
    job = guest.start(["verbs-test", case], env={"VERBS_TEST_STEP": "1"})
    for label in labels:
        job.wait_for_output(f"^at {label}$")
        yield label
        job.write("\n")
    job.wait()


def test_page_size_and_offset(vcx_guest):
    for label in checkpoints(vcx_guest, "rings_in_huge_pages",
                             *(f"{offset} KiB" for offset in LAYOUTS)):
        for kind, layout in LAYOUTS[int(label.split()[0])].items():
            if kind == "srq" and not SHOWS_SRQS:
                continue
            for each in resources(vcx_guest, kind):
                raw = each["raw"]
                assert (each["drv_page_shift"], each["drv_page_offset"]) \
                    == (raw["log_page_size"] + 12, raw["page_offset"]) \
                    == layout, (label, kind)


@pytest.mark.parametrize("size", [64, 128])
def test_cq_attributes_follow_a_resize(vcx_guest, size):
    for _ in checkpoints(vcx_guest, f"cq_of_{size}_byte_entries_is_resized",
                         "grown"):
        cqs = resources(vcx_guest, "cq")
        assert sorted(cq["drv_cq_depth"] for cq in cqs) == [2, 256]
        for cq in cqs:
            assert cq["drv_cq_depth"] == cq["cqe"] + 1 \
                == 1 << cq["raw"]["log_cq_size"]
            assert cq["drv_cqe_size"] == size == 64 << cq["raw"]["cqe_sz"]


def test_attributes_of_qps_srqs_and_mrs(vcx_guest):
    for _ in checkpoints(vcx_guest, "srq_follows_its_links", "three links"):
        if SHOWS_SRQS:
            srq, = resources(vcx_guest, "srq")
            assert (srq["drv_wqe_cnt"], srq["drv_max_gs"], srq["drv_xrcdn"]) \
                == (16, 3, 0)
            assert srq["drv_srqn"]

        qps = resources(vcx_guest, "qp")
        assert sorted((qp["drv_rq_wqe_cnt"], qp["drv_rq_max_gs"])
                      for qp in qps) == 3 * [(0, 0)] + 3 * [(16, 4)]
        for qp in qps:
            assert qp["drv_qpn"] == qp["lqpn"]
            assert qp["drv_sq_wqe_cnt"] >= 16 and qp["drv_sq_max_gs"] >= 4

        for mr in resources(vcx_guest, "mr"):
            assert mr["raw"] == {"len": mr["mrlen"],
                                 "mkey_7_0": int(mr["lkey"], 16) & 0xff}
