/*
 * vcx: on-demand paging: reporting page faults and waiting for the driver
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/qp.h"
#include "hw/rdma/trace.h"

/* A token leads back to its fault, so that no table of them is needed. */
FIELD(TOKEN, SERIAL, 0, 4)
FIELD(TOKEN, RESPONDER, 4, 1)
FIELD(TOKEN, QPN, 5, VCX_LOG_MAX_CARD_QP + 1)
QEMU_BUILD_BUG_ON(VCX_SPARE_NUMBERS > BIT(VCX_LOG_MAX_CARD_QP));
QEMU_BUILD_BUG_ON(R_TOKEN_QPN_MASK > VCX_MASK_24);

/* The null key belongs to nobody, so an event that names it would not help. */
static bool may_fault(VcxQp *qp, const VcxHole *hole)
{
    return VCX_HAS(qp->obj.fn, PAGING) &&
           !(qp->roce->faults_by_memory && hole->key == VCX_KEY_NULL) &&
           vcx_event_is_wanted(qp->obj.fn, VCX_EVENT_PAGE_FAULT);
}

/*
 * Opens @fault, unless it is taken or the event would overrun an EQ.  A token
 * cannot name a connection, so those of one QP take turns.
 */
static bool open_fault(VcxPageFault *fault, VcxPageFaultType type, uint64_t psn,
                       const Error *cause)
{
    VcxQp *qp = fault->qp;
    bool is_responder = fault != &qp->requester.page_fault;
    uint32_t token;

    if (fault->state != VCX_PAGE_FAULT_NONE ||
        (is_responder && vcx_responder_is_paging(qp)) ||
        !vcx_event_has_room(qp->obj.fn, VCX_EVENT_PAGE_FAULT)) {
        return false;
    }
    token = qp->roce->page_faults++ & R_TOKEN_SERIAL_MASK;
    token = FIELD_DP32(token, TOKEN, QPN, qp->obj.number);
    fault->token = FIELD_DP32(token, TOKEN, RESPONDER, is_responder);
    if (is_responder) {
        qp->responder_fault = fault;
    }
    fault->state = VCX_PAGE_FAULT_REPORTED;
    fault->type = type;
    fault->psn = psn;
    g_free(fault->cause);
    fault->cause = g_strdup(error_get_pretty(cause));
    trace_vcx_page_fault(qp->obj.number, type, fault->token);
    return true;
}

static uint32_t with_type(const VcxPageFault *fault, uint32_t number)
{
    return cpu_to_be32(FIELD_DP32(number, VCX_PAGE_FAULT, TYPE, fault->type));
}

static uint32_t pages_spanned(uint64_t addr, uint32_t length)
{
    return DIV_ROUND_UP(addr % VCX_PAGE_SIZE + length, VCX_PAGE_SIZE);
}

/* The pages after those that are needed are only advice. */
static VcxEqe memory_event(const VcxPageFault *fault, const VcxHole *hole)
{
    uint32_t needed = pages_spanned(hole->addr, hole->length);
    uint32_t wanted = pages_spanned(hole->addr, MAX(hole->ahead, hole->length));

    return (VcxEqe) {
        .type = VCX_EVENT_PAGE_FAULT,
        .subtype = VCX_PAGE_FAULT_MEMORY,
        .memory_fault = {
            .flags = VCX_MEMORY_FAULT_LAST,
            .pages_after = cpu_to_be16(MIN(wanted - needed, UINT16_MAX)),
            .token_high = cpu_to_be16(VCX_MEMORY_TOKEN_HIGH),
            .token = cpu_to_be32(fault->token),
            .length = cpu_to_be32(needed * VCX_PAGE_SIZE),
            .key = cpu_to_be32(hole->key),
            .address = cpu_to_be64(QEMU_ALIGN_DOWN(hole->addr, VCX_PAGE_SIZE)),
        },
    };
}

/* @by_transport is the event in the transport scheme's format. */
static void report(const VcxPageFault *fault, const VcxHole *hole,
                   VcxEqe by_transport)
{
    VcxQp *qp = fault->qp;

    vcx_event_post(qp->obj.fn, qp->roce->faults_by_memory ?
                               memory_event(fault, hole) : by_transport);
}

static VcxEqe wqe_event(const VcxPageFault *fault, uint32_t queue,
                        uint16_t counter, uint32_t done, uint16_t packet_length)
{
    return (VcxEqe) {
        .type = VCX_EVENT_PAGE_FAULT,
        .subtype = VCX_PAGE_FAULT_WQE,
        .wqe_fault = {
            .bytes_committed = cpu_to_be32(done),
            .counter = cpu_to_be16(counter),
            .packet_length = cpu_to_be16(packet_length),
            .token = cpu_to_be32(fault->token),
            .type_queue = with_type(fault, queue),
        },
    };
}

VcxPagingVerdict vcx_paging_request(VcxQp *qp, const VcxRequest *request,
                                    uint64_t psn, uint32_t done,
                                    const VcxHole *hole, const Error *cause)
{
    VcxPageFault *fault = &qp->requester.page_fault;
    VcxPageFaultType type = vcx_request_reads(request) ? VCX_PAGE_FAULT_RESPONSE
                                                       : VCX_PAGE_FAULT_GATHER;

    if (!may_fault(qp, hole) || !qp->transport->pages_requests) {
        return VCX_PAGING_REFUSED;
    }
    if (vcx_page_fault_is_open(fault)) {
        /* An earlier read's response, which will be asked for again. */
        return VCX_PAGING_REPORTED;
    }
    if (!open_fault(fault, type, psn, cause)) {
        return VCX_PAGING_CROWDED;
    }
    report(fault, hole, wqe_event(fault, qp->obj.number, request->counter, done,
                                  MIN(request->sgl.length - done, qp->mtu)));
    return VCX_PAGING_REPORTED;
}

/* Only a reliable peer can be made to try again. */
static bool may_put_off(VcxQp *qp, const VcxHole *hole)
{
    return may_fault(qp, hole) && qp->transport->is_reliable;
}

void vcx_page_fault_blame(const VcxPageFault *fault, Error **errp)
{
    error_setg(errp, "%s, and the page fault was not resolved", fault->cause);
}

bool vcx_paging_holds_up(VcxConnection *conn, uint64_t psn, Error **errp)
{
    const VcxPageFault *fault = &conn->page_fault;

    if (fault->state == VCX_PAGE_FAULT_NONE || fault->psn != psn) {
        return false;
    }
    if (fault->state == VCX_PAGE_FAULT_FAILED) {
        vcx_page_fault_blame(fault, errp);
    }
    return true;
}

bool vcx_paging_receive(VcxConnection *conn, const VcxSrq *srq, uint32_t done,
                        uint16_t packet_length, const VcxHole *hole,
                        const Error *cause)
{
    VcxQp *qp = conn->qp;
    VcxPageFault *fault = &conn->page_fault;

    if (!may_put_off(qp, hole)) {
        return false;
    }
    if (open_fault(fault, srq ? VCX_PAGE_FAULT_SRQ : VCX_PAGE_FAULT_RECEIVE,
                   conn->expected_psn, cause)) {
        report(fault, hole,
               wqe_event(fault, srq ? srq->obj.number : qp->obj.number,
                         conn->wqe.counter, done, packet_length));
    }
    return true;
}

bool vcx_paging_remote(VcxConnection *conn, VcxPageFaultType type, uint64_t psn,
                       const VcxSegment *target, uint32_t done,
                       const VcxHole *hole, const Error *cause)
{
    VcxQp *qp = conn->qp;
    VcxPageFault *fault = &conn->page_fault;

    if (!may_put_off(qp, hole)) {
        return false;
    }
    if (open_fault(fault, type, psn, cause)) {
        report(fault, hole, (VcxEqe) {
            .type = VCX_EVENT_PAGE_FAULT,
            .subtype = VCX_PAGE_FAULT_RDMA,
            .rdma_fault = {
                .bytes_committed = cpu_to_be32(done),
                .key = cpu_to_be32(target->key),
                .packet_length = cpu_to_be16(MIN(target->length - done,
                                                 qp->mtu)),
                .length = cpu_to_be32(target->length),
                .address = cpu_to_be64(target->addr),
                .type_token = with_type(fault, fault->token),
            },
        });
    }
    return true;
}

static void close_fault(void *opaque)
{
    VcxPageFault *fault = opaque;

    if (fault->closed) {
        fault->state = VCX_PAGE_FAULT_NONE;
        fault->closed(fault);
    } else {
        fault->state = fault->unresolved ? VCX_PAGE_FAULT_FAILED
                                         : VCX_PAGE_FAULT_NONE;
    }
}

void vcx_paging_resume(VcxFunction *fn, uint32_t token, bool unresolved)
{
    VcxQp *qp = vcx_find(fn, VCX_KIND_QP, FIELD_EX32(token, TOKEN, QPN));
    VcxPageFault *fault;
    VcxFate fate;

    trace_vcx_page_fault_resume(token, unresolved);
    if (!qp) {
        return;
    }
    fault = FIELD_EX32(token, TOKEN, RESPONDER) ? qp->responder_fault
                                                : &qp->requester.page_fault;
    if (!fault || fault->state != VCX_PAGE_FAULT_REPORTED ||
        fault->token != token) {
        return;
    }

    fate = vcx_fault_point(fn, &(VcxFaultEvent) {
        .target = VCX_FAULT_TARGET_PAGE,
        .qp = qp->obj.number,
        .occasion = VCX_OCCASION_PAGE_FAULT,
    });
    if (fate.fails) {
        vcx_errors_add(fn, fate.rule,
                       "QP 0x%x: a page fault is left unresolved",
                       qp->obj.number);
    }
    fault->unresolved = unresolved || fate.fails;
    fault->state = VCX_PAGE_FAULT_DELAYED;
    if (fate.delay) {
        timer_mod(&fault->timer, vcx_now() + fate.delay);
    } else if (!fate.dropped) {
        close_fault(fault);
    }
}

void vcx_page_fault_init(VcxPageFault *fault, VcxQp *qp,
                         void (*closed)(VcxPageFault *fault))
{
    *fault = (VcxPageFault) { .qp = qp, .closed = closed };
    timer_init_ns(&fault->timer, QEMU_CLOCK_VIRTUAL, close_fault, fault);
}

void vcx_page_fault_destroy(VcxPageFault *fault)
{
    timer_del(&fault->timer);
    g_free(fault->cause);
}

static const VMStateDescription vmstate_page_fault = {
    .name = "vcx/page-fault",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(type, VcxPageFault),
        VMSTATE_UINT32(token, VcxPageFault),
        VMSTATE_UINT64(psn, VcxPageFault),
        VMSTATE_BOOL(unresolved, VcxPageFault),
        VMSTATE_TIMER(timer, VcxPageFault),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_page_fault_save(const VcxPageFault *fault, VcxStream *s)
{
    vcx_save_number(s, fault->state);
    if (fault->state != VCX_PAGE_FAULT_NONE) {
        vcx_save_fields(s, &vmstate_page_fault, fault);
        vcx_save_text(s, fault->cause);
    }
}

void vcx_page_fault_load(VcxPageFault *fault, VcxStream *s)
{
    fault->state = vcx_load_number(s, "the state of a page fault",
                                   VCX_PAGE_FAULT_NONE, VCX_PAGE_FAULT_FAILED);
    if (fault->state != VCX_PAGE_FAULT_NONE) {
        vcx_load_fields(s, &vmstate_page_fault, fault);
        fault->cause = vcx_load_text(s);
        vcx_require(s, fault->cause, "a page fault has no cause");
    }
}
