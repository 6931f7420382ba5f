/*
 * vcx: the QMP commands that list things, whole or a page at a time
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/clone-visitor.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-rdma.h"
#include "qapi/qapi-visit-rdma.h"
#include "qapi/qobject-output-visitor.h"
#include "qobject/qobject.h"
#include "hw/rdma/monitor/monitor.h"

/* The main loop is held while we search, and while QEMU encodes the rows. */
#define PAGE_ROWS       128
#define PAGE_SEARCH_US  3000

/*
 * A place in a listing.  It is the number of an object, error or rule where
 * those have one, so that rows may come and go between pages.
 */
typedef struct Cursor {
    VcxState *s;
    /* The VF that was asked for, or NULL. */
    VcxFunction *vf;
    const VcxFault *fault;
    uint64_t next;
    uint64_t end;
} Cursor;

/* For what each function has of its own. */
static VcxFunction *function_of(Cursor *at)
{
    return at->vf ?: &at->s->pf.fn;
}

/* For the adapter's lists, whose rows name any VF that they concern. */
static bool is_wanted(Cursor *at, bool has_vf, uint32_t vf)
{
    return !at->vf || (has_vf && vf + 1 == at->vf->id);
}

/* Each next_*() returns the next row and steps past it, or returns NULL. */

static void *next_object(Cursor *at, VcxKind kind)
{
    VcxObject *obj = vcx_object_find_next(&function_of(at)->objects, kind,
                                          at->next);

    if (!obj) {
        return NULL;
    }
    at->next = obj->number + 1;
    return obj->class->describe(obj);
}

static VcxMkeyInfo *next_mkeys(Cursor *at)
{
    return next_object(at, VCX_KIND_MKEY);
}

static VcxQpInfo *next_qps(Cursor *at)
{
    return next_object(at, VCX_KIND_QP);
}

static VcxCqInfo *next_cqs(Cursor *at)
{
    return next_object(at, VCX_KIND_CQ);
}

static VcxEqInfo *next_eqs(Cursor *at)
{
    return next_object(at, VCX_KIND_EQ);
}

static VcxObjectCount *next_objects(Cursor *at)
{
    const VcxObjects *objects = &function_of(at)->objects;
    VcxObjectCount *count;

    if (at->next >= VCX_KIND__MAX) {
        return NULL;
    }
    count = g_new(VcxObjectCount, 1);
    count->kind = g_strdup(vcx_kind_name(at->next));
    count->count = objects->count[at->next];
    count->undestroyed = objects->undestroyed[at->next++];
    return count;
}

static VcxErrorInfo *next_errors(Cursor *at)
{
    VcxErrorInfo *error;

    while ((error = vcx_errors_find_next(&at->s->adapter.errors, at->next))) {
        at->next = error->number + 1;
        if (is_wanted(at, error->has_vf, error->vf)) {
            return QAPI_CLONE(VcxErrorInfo, error);
        }
    }
    return NULL;
}

static VcxDropInfo *next_drops(Cursor *at)
{
    const VcxAdapter *adapter = &at->s->adapter;
    VcxDropInfo *info = NULL;

    while (!info && at->next < VCX_DROP_CAUSE__MAX * VCX_DIRECTION__MAX) {
        VcxDropCause cause = at->next / VCX_DIRECTION__MAX;
        VcxDirection direction = at->next++ % VCX_DIRECTION__MAX;

        info = vcx_drop_describe(at->vf ? &at->vf : adapter->functions,
                                 at->vf ? 1 : adapter->function_count,
                                 direction, cause);
    }
    return info;
}

static VcxHazardInfo *next_hazards(Cursor *at)
{
    const VcxHazards *hazards = &at->s->checker.hazards;

    while (at->next < hazards->count) {
        const VcxHazardInfo *info = hazards->found[at->next++];

        if (is_wanted(at, info->has_vf, info->vf)) {
            return QAPI_CLONE(VcxHazardInfo, info);
        }
    }
    return NULL;
}

static VcxFlowInfo *next_flows(Cursor *at)
{
    const unsigned shift = VCX_LOG_MAX_FLOW_TABLE_SIZE;
    VcxFlowTable *table;

    while ((table = vcx_object_find_next(&function_of(at)->objects,
                                         VCX_KIND_FLOW_TABLE,
                                         at->next >> shift))) {
        uint64_t first = (uint64_t)table->obj.number << shift;
        const VcxFlowEntry *entry =
            vcx_flow_entry_next(table, MAX(at->next, first) - first);

        at->next = first + (entry ? entry->index + 1 : BIT(shift));
        if (entry) {
            return vcx_flow_describe(table, entry);
        }
    }
    return NULL;
}

static VcxFunctionInfo *next_functions(Cursor *at)
{
    const VcxAdapter *adapter = &at->s->adapter;

    while (at->next < adapter->function_count) {
        VcxFunction *fn = adapter->functions[at->next++];

        if (!at->vf || fn == at->vf) {
            return vcx_function_describe(fn);
        }
    }
    return NULL;
}

static VcxCommandCount *describe_tally(const char *name, const VcxTally *tally)
{
    VcxCommandCount *count = g_new0(VcxCommandCount, 1);

    count->name = g_strdup(name);
    count->count = tally->count;
    count->failed = tally->failed;
    count->time = tally->nanoseconds;
    return count;
}

static VcxCommandCount *next_commands(Cursor *at)
{
    size_t known = vcx_opcode_count();
    uint64_t index = at->next++;
    const VcxFunction *fn = function_of(at);
    VcxCommandCount *count;

    if (index >= known) {
        return index == known ?
               describe_tally("UNKNOWN", &fn->fw->tallies[known]) :
               index == known + 1 ? describe_tally("UMR", &fn->roce->umrs) :
               NULL;
    }
    count = describe_tally(vcx_opcode_name(vcx_opcode_at(index)),
                           &fn->fw->tallies[index]);
    count->has_opcode = true;
    count->opcode = vcx_opcode_at(index);
    return count;
}

static VcxFaultInfo *next_faults(Cursor *at)
{
    for (GSList *link = at->s->adapter.faults.armed; link; link = link->next) {
        const VcxFault *fault = link->data;

        if (fault->number >= at->next &&
            is_wanted(at, fault->rule->has_vf, fault->rule->vf)) {
            at->next = fault->number + 1ULL;
            return vcx_fault_describe(fault);
        }
    }
    return NULL;
}

static VcxFaultRun *next_fault_matches(Cursor *at)
{
    GArray *runs = at->fault->runs;

    return at->next < runs->len ?
           QAPI_CLONE(VcxFaultRun,
                      &g_array_index(runs, VcxFaultRun, at->next++)) : NULL;
}

/* Defines row_of_TOPIC(), for pages. */
#define DEFINE_PAGED(topic, Row)                                \
    static bool row_of_##topic(Cursor *at, Visitor *v)          \
    {                                                           \
        g_autoptr(Row) row = next_##topic(at);                  \
                                                                \
        return row && visit_type_##Row(v, NULL, &row, NULL);    \
    }

/* Defines all_TOPIC() too, for the whole listing. */
#define DEFINE_ROWS(topic, Row, RowList)                        \
    static RowList *all_##topic(Cursor *at)                     \
    {                                                           \
        RowList *list = NULL, **tail = &list;                   \
        Row *row;                                               \
                                                                \
        while ((row = next_##topic(at))) {                      \
            QAPI_LIST_APPEND(tail, row);                        \
        }                                                       \
        return list;                                            \
    }                                                           \
                                                                \
    DEFINE_PAGED(topic, Row)

#define DEFINE_QUERY(topic, Row, RowList)                           \
    DEFINE_ROWS(topic, Row, RowList)                                \
                                                                    \
    RowList *qmp_query_vcx_##topic(const char *id, Error **errp)    \
    {                                                               \
        Cursor at = { .s = vcx_find_adapter(id, errp) };            \
                                                                    \
        return at.s ? all_##topic(&at) : NULL;                      \
    }

DEFINE_QUERY(mkeys, VcxMkeyInfo, VcxMkeyInfoList)
DEFINE_QUERY(qps, VcxQpInfo, VcxQpInfoList)
DEFINE_QUERY(cqs, VcxCqInfo, VcxCqInfoList)
DEFINE_QUERY(eqs, VcxEqInfo, VcxEqInfoList)
DEFINE_QUERY(objects, VcxObjectCount, VcxObjectCountList)
DEFINE_QUERY(errors, VcxErrorInfo, VcxErrorInfoList)
DEFINE_QUERY(drops, VcxDropInfo, VcxDropInfoList)
DEFINE_QUERY(hazards, VcxHazardInfo, VcxHazardInfoList)
DEFINE_QUERY(commands, VcxCommandCount, VcxCommandCountList)
DEFINE_QUERY(faults, VcxFaultInfo, VcxFaultInfoList)
DEFINE_ROWS(fault_matches, VcxFaultRun, VcxFaultRunList)
DEFINE_PAGED(flows, VcxFlowInfo)
DEFINE_PAGED(functions, VcxFunctionInfo)

static bool find_rule(Cursor *at, uint32_t number, Error **errp)
{
    at->fault = vcx_faults_find(&at->s->adapter.faults, number, errp);
    return at->fault;
}

VcxFaultRunList *qmp_query_vcx_fault_matches(const char *id, uint32_t number,
                                             Error **errp)
{
    Cursor at = { .s = vcx_find_adapter(id, errp) };

    return at.s && find_rule(&at, number, errp) ? all_fault_matches(&at) : NULL;
}

static const struct {
    bool (*visit_next)(Cursor *at, Visitor *v);
    /*
     * Every member that rdma.json gives a row, so a misspelt filter is an
     * error.
     */
    const char *members;
} topics[VCX_TOPIC__MAX] = {
    [VCX_TOPIC_MKEYS] = {
        row_of_mkeys, "key free umr mode pd access relaxed-read relaxed-write "
        "ats start length capacity memory pbl-hop-num ba-pg-shift buf-pg-shift "
        "interleaved signature user"
    },
    [VCX_TOPIC_QPS] = {
        row_of_qps, "number service state pd send-cq receive-cq srq "
        "peer.address peer.lid peer.qp peer.mtu peer.send-psn peer.receive-psn "
        "sends receives paging wait.cause wait.reason error user connections "
        "failed-streams"
    },
    [VCX_TOPIC_CQS] = {
        row_of_cqs, "number state size entry-size eq armed produced unread "
        "user"
    },
    [VCX_TOPIC_EQS] = {
        row_of_eqs, "number state size vector events armed produced unread"
    },
    [VCX_TOPIC_OBJECTS] = { row_of_objects, "kind count undestroyed" },
    [VCX_TOPIC_ERRORS] = { row_of_errors, "number time count reason rule vf" },
    [VCX_TOPIC_DROPS] = { row_of_drops, "direction cause count time reason" },
    [VCX_TOPIC_HAZARDS] = {
        row_of_hazards, "number id qp count time explanation vf"
    },
    [VCX_TOPIC_COMMANDS] = { row_of_commands, "name opcode count failed time" },
    [VCX_TOPIC_FAULTS] = {
        row_of_faults, "number text rule.target matched fired last-hit"
    },
    [VCX_TOPIC_FAULT_MATCHES] = { row_of_fault_matches, "opcode count" },
    [VCX_TOPIC_FLOWS] = {
        row_of_flows, "table type level index hits match actions"
    },
    [VCX_TOPIC_FUNCTIONS] = {
        row_of_functions, "vf address state link mac vlan mtu qps"
    },
};

static QObject *next_row(Cursor *at, VcxTopic topic)
{
    QObject *row = NULL;
    Visitor *v = qobject_output_visitor_new(&row);

    if (topics[topic].visit_next(at, v) && at->next <= at->end) {
        visit_complete(v, &row);
    }
    visit_free(v);
    return row;
}

static VcxPage *fill_page(Cursor *at, VcxTopic topic, const GPtrArray *filter,
                          uint32_t room)
{
    int64_t deadline = g_get_monotonic_time() + PAGE_SEARCH_US;
    VcxPage *page = g_new0(VcxPage, 1);
    struct anyList **tail = &page->rows;

    do {
        QObject *row = next_row(at, topic);

        if (!row) {
            return page;
        }
        if (vcx_filter_passes(filter, row)) {
            QAPI_LIST_APPEND(tail, row);
            room--;
        } else {
            qobject_unref(row);
        }
    } while (room && g_get_monotonic_time() < deadline);

    page->rest = g_new(VcxPageRange, 1);
    *page->rest = (VcxPageRange) { .start = at->next, .end = at->end };
    return page;
}

/* Errors and rules can come faster than they are read, and have no limit. */
static uint64_t present_end(VcxState *s, VcxTopic topic)
{
    return topic == VCX_TOPIC_ERRORS ? s->adapter.errors.last_number + 1 :
           topic == VCX_TOPIC_FAULTS ? s->adapter.faults.last_number + 1ULL :
           UINT32_MAX;
}

VcxPage *qmp_query_vcx_page(const char *id, VcxTopic topic, bool has_number,
                            uint32_t number, const char *conditions,
                            bool has_limit, uint32_t limit, bool has_start,
                            uint64_t start, bool has_end, uint64_t end,
                            bool has_vf, uint32_t vf, Error **errp)
{
    Cursor at = { .s = vcx_find_adapter(id, errp), .next = start };
    g_autoptr(GPtrArray) filter = NULL;

    if (!at.s) {
        return NULL;
    }
    if (has_number != (topic == VCX_TOPIC_FAULT_MATCHES)) {
        error_setg(errp,
                   "'number' is required with 'fault-matches', and not "
                   "allowed otherwise");
        return NULL;
    }
    if (has_vf && vf >= at.s->settings.vfs) {
        error_setg(errp, "there is no VF %u; the adapter has vfs=%u", vf,
                   at.s->settings.vfs);
        return NULL;
    }
    at.vf = has_vf ? &at.s->vfs[vf]->fn : NULL;
    if (has_limit && !limit) {
        error_setg(errp, "'limit' must be at least 1");
        return NULL;
    }
    filter = vcx_filter_parse(conditions ?: "", topics[topic].members, errp);
    if (!filter || (has_number && !find_rule(&at, number, errp))) {
        return NULL;
    }
    at.end = has_end ? end : present_end(at.s, topic);
    return fill_page(&at, topic, filter,
                     has_limit ? MIN(limit, PAGE_ROWS) : PAGE_ROWS);
}
