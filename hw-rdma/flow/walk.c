/*
 * vcx: taking a frame through a chain of flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/walk.h"

/* An edit copies the frame and sums it twice. */
#define EDIT_COST(len) (4 * (len) + VCX_LOOKUP_COST)

/* The second limit keeps one function's tables from using up the first. */
static bool is_overloaded(const VcxFunction *fn, uint64_t start)
{
    uint64_t work = fn->adapter->scheduler.slice_bytes;

    return work >= VCX_MAX_STEERING_BYTES || work - start >= VCX_MAX_WALK_BYTES;
}

static void count_hit(VcxFunction *fn, VcxFlowEntry *entry, size_t len)
{
    VcxFlowCounter *counter = entry->actions & VCX_ACTION(COUNT) ?
        vcx_find(fn, VCX_KIND_FLOW_COUNTER, entry->counter) : NULL;

    entry->hits++;
    if (counter) {
        vcx_traffic_add(&counter->traffic, len);
    }
}

/* A rewrite concerns the frame as it is outside any tunnel. */
static bool edit(VcxFunction *fn, const VcxFlowEntry *entry,
                 VcxFlowFrame *frame)
{
    bool reformats = entry->actions & VCX_ACTION(PACKET_REFORMAT);
    bool rewrites = entry->actions & VCX_ACTION(MOD_HDR);
    const VcxReformat *reformat = vcx_find(fn, VCX_KIND_REFORMAT,
                                           entry->reformat);
    const VcxRewrite *rewrite = vcx_find(fn, VCX_KIND_REWRITE, entry->rewrite);
    bool unwraps = reformat && vcx_reformat_unwraps(reformat);

    vcx_charge(fn->adapter, EDIT_COST(frame->len));
    if ((reformats && !reformat) || (rewrites && !rewrite) ||
        ((entry->actions & VCX_ACTION(DECAP)) && !vcx_unwrap_frame(frame)) ||
        (reformats && unwraps && !vcx_reformat_apply(reformat, frame))) {
        return false;
    }
    if (rewrites) {
        vcx_rewrite_apply(rewrite, frame);
    }
    return !reformats || unwraps || vcx_reformat_apply(reformat, frame);
}

static bool edits(const VcxFlowEntry *entry)
{
    return entry->actions & (VCX_ACTION(DECAP) | VCX_ACTION(MOD_HDR) |
                             VCX_ACTION(PACKET_REFORMAT));
}

static VcxFlowEnd take_actions(VcxFunction *fn, VcxFlowEntry *entry,
                               VcxFlowFrame *frame, VcxFlowSink *sink,
                               void *opaque)
{
    count_hit(fn, entry, frame->len);
    if (entry->actions & VCX_ACTION(DROP)) {
        return VCX_FLOW_DROPPED;
    }
    if (edits(entry) && !edit(fn, entry, frame)) {
        return VCX_FLOW_UNEDITABLE;
    }
    frame->tag = entry->tag ?: frame->tag;
    for (unsigned i = 0; i < entry->target_count; i++) {
        vcx_charge(fn->adapter, frame->len + VCX_LOOKUP_COST);
        sink(opaque, frame, entry->targets[i]);
    }
    return entry->target_count ? VCX_FLOW_FORWARDED : VCX_FLOW_PASSED;
}

/* A number may have come to name a table that would make a loop. */
static VcxFlowTable *follow(const VcxFlowTable *table, uint32_t number)
{
    VcxFlowTable *next = vcx_find(table->obj.fn, VCX_KIND_FLOW_TABLE, number);

    return next && next->type == table->type && next->level > table->level ?
           next : NULL;
}

VcxFlowEnd vcx_flow_walk(VcxFunction *fn, uint32_t root, VcxFlowFrame *frame,
                         VcxFlowSink *sink, void *opaque)
{
    VcxFlowTable *table = root ? vcx_find(fn, VCX_KIND_FLOW_TABLE, root) : NULL;
    uint64_t start = fn->adapter->scheduler.slice_bytes;
    bool was_forwarded = false;
    VcxFlowEnd end = VCX_FLOW_PASSED;

    while (table) {
        VcxFlowEntry *entry;
        uint32_t next;

        if (is_overloaded(fn, start)) {
            return VCX_FLOW_OVERLOADED;
        }
        entry = vcx_flow_table_search(table, &frame->key);
        end = entry ? take_actions(fn, entry, frame, sink, opaque) :
              table->miss_switches ? VCX_FLOW_SWITCHED : VCX_FLOW_PASSED;
        was_forwarded |= end == VCX_FLOW_FORWARDED;
        next = entry ? entry->table : table->miss_table;
        if (!next || end >= VCX_FLOW_DROPPED) {
            break;
        }
        table = follow(table, next);
        end = VCX_FLOW_DROPPED;
    }
    return was_forwarded ? VCX_FLOW_FORWARDED : end;
}
