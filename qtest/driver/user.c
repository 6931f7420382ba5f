/*
 * A libqos driver for vcx: a process that uses DEVX
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "user.h"

User become(Adapter *a, User user)
{
    User before = { a->uid, a->pd, a->uar };

    a->uid = user.uid;
    a->pd = user.pd;
    a->uar = user.uar;
    return before;
}

User user_new(Adapter *a, uint32_t rights)
{
    User before = become(a, (User) { });

    CMD_BEGIN(a, CREATE_UCTX, create_uctx);
    CMD_SET(a, create_uctx, uctx.cap, rights);
    a->uid = cmd_create(a);
    a->pd = alloc_pd(a);
    a->uar = alloc_uar(a);
    return become(a, before);
}

uint32_t umem_new(const Pages *pages, bool is_writable)
{
    Adapter *a = pages->adapter;

    CMD_BEGIN(a, CREATE_UMEM, create_umem);
    CMD_SET(a, create_umem, umem.log_page_size, pages->shift - VCX_PAGE_SHIFT);
    CMD_SET(a, create_umem, umem.page_offset, pages->offset);
    CMD_SET(a, create_umem, umem.num_of_mtt, pages->count);
    for (unsigned i = 0; i < pages->count; i++) {
        uint64_t mtt = cpu_to_be64(pages->addresses[i] | VCX_MTT_READ |
                                   (is_writable ? VCX_MTT_WRITE : 0));

        cmd_append(a, &mtt, sizeof(mtt));
    }
    return cmd_create(a);
}

uint8_t *begin_umem_key(const Region *region, uint32_t umem, unsigned rights)
{
    Adapter *a = region->pages.adapter;
    uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, rights, region->start,
                              region->length, 0);

    CMD_SET(a, create_mkey, mkey_umem_valid, 1);
    ifc_set(a->in, MKEY_IN_UMEM, umem);
    return mkc;
}

/* The doorbell record follows the ring, as it does for a QP below. */
void begin_umem_cq(const Ring *eq, uint32_t umem, unsigned log_size)
{
    Adapter *a = eq->adapter;
    uint8_t *cqc = CMD_ADDR(a, create_cq, cq_context);

    CMD_BEGIN(a, CREATE_CQ, create_cq);
    CMD_SET(a, create_cq, cq_umem_valid, 1);
    ifc_set(a->in, CQ_IN_UMEM, umem);
    IFC_SET(cqc, cqc, log_cq_size, log_size);
    IFC_SET(cqc, cqc, uar_page, a->uar);
    IFC_SET(cqc, cqc, c_eqn_or_apu_element, eq->number);
    IFC_SET(cqc, cqc, dbr_umem_valid, 1);
    IFC_SET(cqc, cqc, dbr_addr, sizeof(VcxCqe) << log_size);
    ifc_set(cqc, CQC_RECORD_UMEM, umem);
}

void begin_umem_qp(const Ring *cq, uint32_t umem, unsigned log_size)
{
    Adapter *a = cq->adapter;
    uint8_t *qpc = CMD_ADDR(a, create_qp, qpc);

    CMD_BEGIN(a, CREATE_QP, create_qp);
    CMD_SET(a, create_qp, wq_umem_valid, 1);
    CMD_SET(a, create_qp, wq_umem_id, umem);
    IFC_SET(qpc, qpc, pd, a->pd);
    IFC_SET(qpc, qpc, uar_page, a->uar);
    IFC_SET(qpc, qpc, cqn_snd, cq->number);
    IFC_SET(qpc, qpc, cqn_rcv, cq->number);
    IFC_SET(qpc, qpc, log_sq_size, log_size);
    IFC_SET(qpc, qpc, rq_type, VCX_RQ_TYPE_NONE);
    IFC_SET(qpc, qpc, dbr_umem_valid, 1);
    IFC_SET(qpc, qpc, dbr_addr, VCX_WQE_BLOCK << log_size);
    ifc_set(qpc, QPC_RECORD_UMEM, umem);
}

void begin_general(Adapter *a, uint16_t opcode, uint16_t type, uint32_t number)
{
    cmd_begin(a, opcode, VCX_AH_MAPPING_IN_SIZE);
    CMD_SET(a, general, obj_type, type);
    CMD_SET(a, general, obj_id, number);
}
