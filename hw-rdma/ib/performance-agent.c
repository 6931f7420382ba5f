/*
 * InfiniBand: the performance management agent, which reports counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/ib/agent.h"

typedef enum Unit {
    PLAIN,
    /* The counter is of octets. */
    WORDS,
    /* It is of unicast packets, and the next one of multicast. */
    PACKETS,
} Unit;

/* A field of an attribute, and which of our counters it shows. */
typedef struct Counter {
    IfcField field;
    /* The bit of the field "select" by which a Set clears it. */
    unsigned bit;
    size_t offset;
    Unit unit;
} Counter;

#define OURS(name) offsetof(IbCounters, name)
#define NARROW(field) IFC_FIELD(ib_counters, field)
#define WIDE(field) IFC_FIELD(ib_wide_counters, field)

static const Counter narrow_counters[] = {
    { NARROW(link_downs), 2, OURS(link_downs) },
    { NARROW(receive_errors), 3, OURS(receive_errors) },
    { NARROW(relay_errors), 5, OURS(relay_errors) },
    { NARROW(discards), 6, OURS(discards) },
    { NARROW(sent_words), 12, OURS(sent.octets), WORDS },
    { NARROW(received_words), 13, OURS(received.octets), WORDS },
    { NARROW(sent_packets), 14, OURS(sent.unicast), PACKETS },
    { NARROW(received_packets), 15, OURS(received.unicast), PACKETS },
    { },
};

static const Counter wide_counters[] = {
    { WIDE(sent_words), 0, OURS(sent.octets), WORDS },
    { WIDE(received_words), 1, OURS(received.octets), WORDS },
    { WIDE(sent_packets), 2, OURS(sent.unicast), PACKETS },
    { WIDE(received_packets), 3, OURS(received.unicast), PACKETS },
    { WIDE(sent_unicast), 4, OURS(sent.unicast) },
    { WIDE(received_unicast), 5, OURS(received.unicast) },
    { WIDE(sent_multicast), 6, OURS(sent.multicast) },
    { WIDE(received_multicast), 7, OURS(received.multicast) },
    { },
};

static uint64_t *first_term(IbCounters *counters, const Counter *counter)
{
    return (void *)counters + counter->offset;
}

/* A counter stops at its largest value. */
static void report(IbCounters *counters, const Counter *counter, uint8_t *out)
{
    const uint64_t *terms = first_term(counters, counter);
    uint64_t value = counter->unit == WORDS ? terms[0] / sizeof(uint32_t) :
                     counter->unit == PACKETS ? terms[0] + terms[1] : terms[0];

    ifc_set(out, counter->field,
            MIN(value, MAKE_64BIT_MASK(0, counter->field.width)));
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
    for (const Counter *counter = list; counter->field.width; counter++) {
        if (to_clear & BIT(counter->bit)) {
            memset(first_term(&node->counters[index], counter), 0,
                   (counter->unit == PACKETS ? 2 : 1) * sizeof(uint64_t));
        }
    }
    for (const Counter *counter = list; counter->field.width; counter++) {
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
