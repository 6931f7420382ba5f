# SPDX-License-Identifier: GPL-2.0-or-later
"""The harness notices what it promises to notice."""

import re
from pathlib import Path

import pytest

from vcxlib.build.paths import SOURCE


@pytest.fixture
def rxe_guest(shared_guest):
    return shared_guest(driver="rxe")


def test_failing_command_fails_the_test(rxe_guest):
    with pytest.raises(pytest.fail.Exception, match="exited with 1\nwhy"):
        rxe_guest.run("echo why; false | true; echo unreached")


def test_jobs_run_side_by_side(rxe_guest):
    job = rxe_guest.start("echo ready; cat")
    job.wait_for_output("^ready$")
    assert rxe_guest.run(["cat"], stdin="other").stdout == "other"
    job.write("more")
    assert job.wait().stdout == "ready\nmore"


def test_kernel_warning_is_a_problem_unless_expected(rxe_guest):
    rxe_guest.run("rdma link add again type rxe netdev $VCX_NETDEV",
                  check=False)
    assert any("kernel: unexpected" in each for each in rxe_guest.problems())
    rxe_guest.expect_kernel("rxe")
    assert not rxe_guest.problems()


def test_expected_line_must_appear(rxe_guest):
    rxe_guest.expect_qemu("never said")
    assert rxe_guest.problems() == [
        "QEMU: expected but not logged: never said"]
    rxe_guest.expect_qemu("never said", required=False)


def test_tsc_rate_is_the_hosts(rxe_guest):
    def bogomips(text):
        return float(re.search(r"^bogomips\s*: (.*)", text, re.M)[1])

    assert bogomips(rxe_guest.run("cat /proc/cpuinfo").stdout) == \
        pytest.approx(bogomips(Path("/proc/cpuinfo").read_text()), rel=0.01)
    assert "Using PIT calibration" not in rxe_guest.run("dmesg").stdout


def test_miscalibrated_tsc_is_given_up(rxe_guest):
    sources = rxe_guest.run(["python3", "-BSc", f"""if True:
        import sys
        sys.path.insert(0, "{SOURCE}/scripts")
        from vcxlib.agent import clock
        before = clock.SOURCE.read_text()
        with open("/dev/kmsg", "w") as log:
            log.write("<6>tsc: PIT calibration deviates from HPET: 1 9\\n")
        clock.mend()
        print(clock.SOURCE.read_text(), end="")
        clock.SOURCE.write_text(before)
    """]).stdout
    assert sources == "hpet\n"
