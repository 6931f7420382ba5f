# SPDX-License-Identifier: GPL-2.0-or-later
"""include/ against the stock drivers' own headers.

The device and its qtests share include/, so a wrong value would cancel out.
"""

import re
import subprocess

from vcxlib.build import ingredients
from vcxlib.build.paths import SOURCE

# What our headers take from QEMU's.
QEMU = """
#include <stddef.h>
#include <stdint.h>
#define QEMU_PACKED __attribute__((packed))
#define QEMU_BUILD_BUG_ON(x) _Static_assert(!(x), #x)
#define REG32(name, at) enum { A_##name = at };
#define FIELD(name, field, shift, bits) \\
    enum { R_##name##_##field##_MASK = ((1ULL << bits) - 1) << shift };
#define BIT(n) (1UL << (n))
"""

# Our prefix and Linux's, and the ends of the names: once if they are alike.
CONSTANTS = {
    ("VCX_WQE_", "MLX5_OPCODE_"): """NOP SEND_INVALIDATE=SEND_INVAL SEND LSO
        WRITE=RDMA_WRITE WRITE_IMMEDIATE=RDMA_WRITE_IMM SEND_IMMEDIATE=SEND_IMM
        READ=RDMA_READ COMPARE_SWAP=ATOMIC_CS FETCH_ADD=ATOMIC_FA UMR""",
    ("VCX_UMR_", "MLX5_UMR_"): """OFFSET=TRANSLATION_OFFSET_EN INLINE
        MUST_BE_FREE=CHECK_NOT_FREE MUST_BE_LIVE=CHECK_FREE""",
    ("VCX_UMR_MASK_", "MLX5_MKEY_MASK_"): """LENGTH=LEN PAGE_SIZE PD KEY QPN
        START=START_ADDR INVALIDATE=EN_RINVAL LOCAL_READ=LR LOCAL_WRITE=LW
        REMOTE_READ=RR REMOTE_WRITE=RW ATOMIC=A SMALL_FENCE FREE
        RELAXED_WRITE=RELAXED_ORDERING_WRITE PAGE_SIZE_5
        RELAXED_READ=RELAXED_ORDERING_READ""",
    ("VCX_CQE_", "MLX5_CQE_"): """SENT=REQ WRITE_IMMEDIATE=RESP_WR_IMM
        RECEIVED=RESP_SEND RECEIVED_IMMEDIATE=RESP_SEND_IMM RESIZE=RESIZE_CQ
        RECEIVED_INVALIDATE=RESP_SEND_INV SEND_ERROR=REQ_ERR
        RECEIVE_ERROR=RESP_ERR""",
    ("VCX_SYNDROME_", "MLX5_CQE_SYNDROME_"): """LOCAL_LENGTH=LOCAL_LENGTH_ERR
        LOCAL_OPERATION=LOCAL_QP_OP_ERR LOCAL_PROTECTION=LOCAL_PROT_ERR
        FLUSHED=WR_FLUSH_ERR BIND=MW_BIND_ERR BAD_RESPONSE=BAD_RESP_ERR
        REMOTE_INVALID=REMOTE_INVAL_REQ_ERR REMOTE_ACCESS=REMOTE_ACCESS_ERR
        REMOTE_OPERATION=REMOTE_OP_ERR RETRIES=TRANSPORT_RETRY_EXC_ERR
        RNR_RETRIES=RNR_RETRY_EXC_ERR LOCAL_ACCESS=LOCAL_ACCESS_ERR""",
    ("VCX_STATUS_", "MLX5_CMD_STAT_"): """OK INTERNAL_ERROR=INT_ERR
        BAD_OPCODE=BAD_OP_ERR BAD_PARAMETER=BAD_PARAM_ERR BAD_INDEX=IX_ERR
        BAD_SYSTEM_STATE=BAD_SYS_STATE_ERR BAD_RESOURCE=BAD_RES_ERR
        RESOURCE_BUSY=RES_BUSY LIMIT_EXCEEDED=LIM_ERR NO_RESOURCES=NO_RES_ERR
        BAD_RESOURCE_STATE=BAD_RES_STATE_ERR BAD_QP_STATE=BAD_QP_STATE_ERR
        BAD_CQ_SIZE=BAD_SIZE_OUTS_CQES_ERR BAD_INPUT_LENGTH=BAD_INP_LEN_ERR
        BAD_OUTPUT_LENGTH=BAD_OUTP_LEN_ERR""",
    ("VCX_CAP_", "MLX5_CAP_"): """GENERAL ETHERNET=ETHERNET_OFFLOADS PAGING=ODP
        ATOMIC ROCE FLOW_TABLE GENERAL_2""",
    ("VCX_REG_", "MLX5_REG_"): """PMTU PTYS PAOS PFCC PPCNT PDDR NODE_DESC
        HOST_ENDIANNESS DTOR PCAM MTUTC MCAM PCAP PVLC""",
    ("VCX_PPCNT_", "MLX5_"): """IEEE_802_3=IEEE_802_3_COUNTERS_GROUP
        RFC_2819=RFC_2819_COUNTERS_GROUP PRIORITY=PER_PRIORITY_COUNTERS_GROUP
        EXTENDED=ETHERNET_EXTENDED_COUNTERS_GROUP
        INFINIBAND=INFINIBAND_PORT_COUNTERS_GROUP""",
    ("VCX_QP_OPT_", "MLX5_QP_OPTPAR_"): """RRE RAE RWE PKEY_INDEX Q_KEY
        RNR_TIMEOUT PM_STATE PORT=PRI_PORT COUNTER_SET=COUNTER_SET_ID""",
    ("R_VCX_CONTROL_", "MLX5_WQE_CTRL_"): """SOLICITED_MASK=SOLICITED
        SIGNALED_MASK=CQ_UPDATE""",
    ("VCX_CHECKSUM_", "MLX5_ETH_WQE_"): "IP=L3_CSUM L4=L4_CSUM",
    ("VCX_PORT_EVENT_", "MLX5_PORT_CHANGE_SUBTYPE_"): """DOWN ACTIVE
        INIT=INITIALIZED LID PKEY GUID REREGISTER=CLIENT_REREG""",
    ("VCX_EVENT_", "MLX5_EVENT_TYPE_"): "PAGE_FAULT",
    ("VCX_PAGE_FAULT_", "MLX5_PFAULT_SUBTYPE_"): "WQE RDMA MEMORY",
}

# Our layout and libmlx5's, and their members in the same way.
LAYOUTS = {
    ("VcxControlSeg", "mlx5_wqe_ctrl_seg"): """qpn_size=qpn_ds signature
        flags=fm_ce_se immediate=imm""",
    ("VcxDataSeg", "mlx5_wqe_data_seg"): "byte_count key=lkey address=addr",
    ("VcxRemoteSeg", "mlx5_wqe_raddr_seg"): "address=raddr key=rkey",
    ("VcxAtomicSeg", "mlx5_wqe_atomic_seg"): "swap_add compare",
    ("VcxNextSeg", "mlx5_wqe_srq_next_seg"): "next=next_wqe_index",
    ("VcxDatagramSeg", "mlx5_wqe_av"): """qkey=key qpn=dqp_dct udp_port=rlid
        rate_priority=stat_rate_sl mac=rmac traffic_class=tclass hop_limit
        gid_flow=grh_gid_fl gid=rgid path_bits=fl_mlid lid=rlid""",
    ("VcxUmrSeg", "mlx5_wqe_umr_ctrl_seg"): """flags octowords=klm_octowords
        offset=translation_offset mask=mkey_mask""",
    ("VcxCqe", "mlx5_cqe64"): """source=flags_rqpn checks=hds_ip_ext
        headers=l4_hdr_type_etc vlan=vlan_info user_index=srqn_uidx
        immediate=imm_inval_pkey byte_count=byte_cnt timestamp
        opcode_qpn=sop_drop_qpn wqe_counter op_own source_lid=slid
        path_bits=ml_path""",
    ("VcxCqe", "mlx5_err_cqe"): """error.syndrome=syndrome
        error.vendor_syndrome=vendor_err_synd""",
}


def pairs(table):
    for (ours, theirs), words in table.items():
        for word in words.split():
            yield ours, theirs, word.split("=")[0], word.split("=")[-1]


def assert_equal(their_header, expressions):
    source = QEMU + their_header
    for name in "vcx-wqe.h", "vcx-regs.h":
        source += re.sub("#include .*", "",
                         (SOURCE / "include" / name).read_text())
    source += "".join(f'_Static_assert({ours} == {theirs}, "{ours}");\n'
                      for ours, theirs in expressions)
    done = subprocess.run(
        ingredients.guest_root().command(
            ["gcc", "-fsyntax-only", "-x", "c", "-"], SOURCE),
        cwd=SOURCE, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_constants():
    names = [(ours + our_end, theirs + their_end)
             for ours, theirs, our_end, their_end in pairs(CONSTANTS)]
    wanted = {theirs for _, theirs in names}
    folder = ingredients.guest_root().headers / "include/linux/mlx5"
    # The headers themselves compile only within the kernel.
    enums = [enum for path in folder.glob("*.h")
             for enum in re.findall(r"^enum\s*\w*\s*\{.*?^\};",
                                    path.read_text(), re.M | re.S)
             if wanted.intersection(re.findall(r"\w+", enum))]
    assert_equal("\n".join(enums), names)


def test_layouts():
    assert_equal("#include <infiniband/mlx5dv.h>\n", [
        (f"offsetof({ours}, {our_member})",
         f"offsetof(struct {theirs}, {their_member})")
        for ours, theirs, our_member, their_member in pairs(LAYOUTS)])
