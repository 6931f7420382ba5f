/*
 * InfiniBand: the performance management agent, which reports counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/ib/agent.h"

#define LOG_WORD_SIZE 2

/* A field of an attribute, which shows the sum of @count of our counters. */
typedef struct Counter {
    IfcField field;
    /* The bit of the field "select" by which a Set clears it. */
    unsigned bit;
    size_t offset;
    unsigned count;
    unsigned shift;
} Counter;

#define PLAIN(name) offsetof(IbCounters, name), 1
#define WORDS(way) PLAIN(way.octets), LOG_WORD_SIZE
#define PACKETS(way) offsetof(IbCounters, way.unicast), 2

#define NARROW(field) IFC_FIELD(ib_counters, field)
#define WIDE(field) IFC_FIELD(ib_wide_counters, field)

static const Counter narrow_counters[] = {
    { NARROW(link_downs), 2, PLAIN(link_downs) },
    { NARROW(receive_errors), 3, PLAIN(receive_errors) },
    { NARROW(relay_errors), 5, PLAIN(relay_errors) },
    { NARROW(discards), 6, PLAIN(discards) },
    { NARROW(sent_words), 12, WORDS(sent) },
    { NARROW(received_words), 13, WORDS(received) },
    { NARROW(sent_packets), 14, PACKETS(sent) },
    { NARROW(received_packets), 15, PACKETS(received) },
    { },
};

static const Counter wide_counters[] = {
    { WIDE(sent_words), 0, WORDS(sent) },
    { WIDE(received_words), 1, WORDS(received) },
    { WIDE(sent_packets), 2, PACKETS(sent) },
    { WIDE(received_packets), 3, PACKETS(received) },
    { WIDE(sent_unicast), 4, PLAIN(sent.unicast) },
    { WIDE(received_unicast), 5, PLAIN(received.unicast) },
    { WIDE(sent_multicast), 6, PLAIN(sent.multicast) },
    { WIDE(received_multicast), 7, PLAIN(received.multicast) },
    { },
};

static uint64_t *first_term(IbCounters *counters, const Counter *counter)
{
    return (void *)counters + counter->offset;
}

/* A counter stops at its largest value. */
static void report(IbCounters *counters, const Counter *counter, uint8_t *out)
{
    uint64_t sum = 0;

    for (unsigned i = 0; i < counter->count; i++) {
        sum += first_term(counters, counter)[i];
    }
    ifc_set(out, counter->field,
            MIN(sum >> counter->shift,
                MAKE_64BIT_MASK(0, counter->field.width)));
}

/* Both attributes start alike. */
static IbStatus access_counters(IbNode *node, const Counter *list,
                                const IbMad *in, uint8_t *out)
{
    int index = ib_node_port(node, IFC_GET(ib_counters, in->data, port));
    unsigned to_clear = in->method == IB_METHOD_SET ?
                        IFC_GET(ib_counters, in->data, select) : 0;

    if (index < 0) {
        return IB_STATUS_BAD_VALUE;
    }
    for (const Counter *counter = list; counter->count; counter++) {
        if (to_clear & BIT(counter->bit)) {
            memset(first_term(&node->counters[index], counter), 0,
                   counter->count * sizeof(uint64_t));
        }
    }
    for (const Counter *counter = list; counter->count; counter++) {
        report(&node->counters[index], counter, out);
    }
    IFC_COPY(ib_counters, out, in->data, port);
    IFC_COPY(ib_counters, out, in->data, select);
    return IB_STATUS_OK;
}

IbStatus ib_performance_agent(IbNode *node, const IbMad *in, uint8_t *out)
{
    switch (be16_to_cpu(in->attribute)) {
    case IB_ATTR_CLASS_INFO:
        IFC_SET(ib_class, out, base_version, IB_MAD_VERSION);
        IFC_SET(ib_class, out, class_version, IB_MAD_VERSION);
        IFC_SET(ib_class, out, has_wide_counters, true);
        IFC_SET(ib_class, out, response_time, IB_RESPONSE_TIME);
        return IB_STATUS_OK;
    case IB_ATTR_COUNTERS:
        return access_counters(node, narrow_counters, in, out);
    case IB_ATTR_WIDE_COUNTERS:
        return access_counters(node, wide_counters, in, out);
    }
    return IB_STATUS_BAD_ATTRIBUTE;
}
