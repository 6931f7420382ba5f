/*
 * A libqos driver for vcx: a connection on an adapter with check=on
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "checked.h"

void checked_renew(Checked *c, QpOptions options)
{
    loop_reconnect(c, options);
    c->local = region_new(c->a, CHECKED_SIZE, ALL_RIGHTS);
    c->remote = region_new(c->a, CHECKED_SIZE, ALL_RIGHTS);
}

void checked_set_up(Checked *c, Adapter *a, QpOptions options)
{
    c->a = a;
    c->v = verbs_open(a);
    checked_renew(c, options);
}

void settle(Checked *c)
{
    /* The start, a reply, a flush, and one to spare. */
    for (int i = 0; i < 4; i++) {
        step_clock(c->a, LONGEST_WAIT_NS);
    }
}

void expect_sent(Checked *c, unsigned count)
{
    settle(c);
    while (count--) {
        cq_expect(&c->near.send_cq, VCX_CQE_SENT);
    }
}

Wqe rdma_wqe(uint8_t opcode, const Region *local, const Region *remote)
{
    Wqe wqe = wqe_new(opcode, 0);

    wqe_add_remote(&wqe, remote->key, remote->start);
    wqe_add_data(&wqe, local->key, local->start, local->length);
    return wqe;
}

void post_write(Checked *c)
{
    sq_post(&c->near.sq, rdma_wqe(VCX_WQE_WRITE, &c->local, &c->remote));
}

Wqe fenced(Wqe wqe, unsigned fence)
{
    wqe.control.flags = FIELD_DP8(wqe.control.flags, VCX_CONTROL, FENCE, fence);
    return wqe;
}

Wqe umr_switching(uint32_t key, bool free, unsigned rights)
{
    uint8_t mkc[IFC_SIZE(mkc)] = { };
    Wqe wqe = wqe_new(VCX_WQE_UMR, key);
    VcxUmrSeg seg = {
        .flags = VCX_UMR_INLINE,
        .mask = cpu_to_be64(VCX_UMR_MASK_FREE | VCX_UMR_MASK_LOCAL_READ |
                            VCX_UMR_MASK_LOCAL_WRITE |
                            VCX_UMR_MASK_REMOTE_READ |
                            VCX_UMR_MASK_REMOTE_WRITE),
    };

    IFC_SET(mkc, mkc, free, free);
    mkc_set_rights(mkc, rights);
    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add(&wqe, mkc, sizeof(mkc));
    return wqe;
}

uint8_t region_byte(const Region *region, size_t at)
{
    uint8_t byte;

    pages_read(&region->pages, at, &byte, 1);
    return byte;
}

void flip_byte(const Region *region, size_t at)
{
    uint8_t byte = ~region_byte(region, at);

    pages_write(&region->pages, at, &byte, 1);
}

void destroy_key(Adapter *a, uint32_t key)
{
    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey,
                  FIELD_EX32(key, VCX_KEY, INDEX));
    cmd_run(a);
}

void qp_to_error(Qp *qp)
{
    CMD_BEGIN_FOR(qp->verbs->adapter, 2ERR_QP, qp_2err, qp->number);
    cmd_run(qp->verbs->adapter);
}
