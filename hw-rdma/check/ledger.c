/*
 * vcx: the checker's list of a queue's outstanding WQEs and their keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"

void vcx_ledger_init(VcxLedger *ledger, VcxChecker *checker)
{
    *ledger = (VcxLedger) {
        .checker = checker,
        .keys = g_hash_table_new(NULL, NULL),
    };
    QTAILQ_INIT(&ledger->postings);
}

void vcx_ledger_destroy(VcxLedger *ledger)
{
    while (!QTAILQ_EMPTY(&ledger->postings)) {
        vcx_ledger_remove(ledger, QTAILQ_FIRST(&ledger->postings));
    }
    g_hash_table_destroy(ledger->keys);
}

bool vcx_ledger_has_room(const VcxLedger *ledger)
{
    return ledger->checker->posting_memory < VCX_MAX_POSTING_MEMORY;
}

static void count_keys(VcxLedger *ledger, const VcxSgl *sgl, int change)
{
    for (unsigned i = 0; i < sgl->count; i++) {
        gpointer index = GUINT_TO_POINTER(vcx_key_index(sgl->segments[i].key));
        int count = GPOINTER_TO_INT(g_hash_table_lookup(ledger->keys, index));

        if (count + change) {
            g_hash_table_insert(ledger->keys, index,
                                GINT_TO_POINTER(count + change));
        } else {
            g_hash_table_remove(ledger->keys, index);
        }
    }
}

VcxPosting *vcx_posting_of_send(VcxRequest *request)
{
    VcxPosting *posting = g_new(VcxPosting, 1);

    *posting = (VcxPosting) {
        .memory = VCX_REQUEST_MEMORY(request->size),
        .sgl = request->sgl,
        .request = request,
    };
    return posting;
}

VcxPosting *vcx_posting_of_receive(const VcxSgl *sgl)
{
    size_t size = sgl->count * sizeof(VcxSegment);
    VcxPosting *posting = g_malloc(sizeof(*posting) + size);

    *posting = (VcxPosting) { .memory = size, .sgl = *sgl };
    posting->sgl.segments = memcpy(posting->segments, sgl->segments, size);
    return posting;
}

void vcx_ledger_add(VcxLedger *ledger, VcxPosting *posting)
{
    posting->memory += sizeof(*posting) +
                       (1 + posting->sgl.count) * VCX_ALLOCATION_OVERHEAD;
    ledger->checker->posting_memory += posting->memory;
    vcx_charge(ledger->checker->adapter, posting->memory);
    count_keys(ledger, &posting->sgl, 1);
    QTAILQ_INSERT_TAIL(&ledger->postings, posting, link);
}

void vcx_ledger_remove(VcxLedger *ledger, VcxPosting *posting)
{
    QTAILQ_REMOVE(&ledger->postings, posting, link);
    count_keys(ledger, &posting->sgl, -1);
    ledger->checker->posting_memory -= posting->memory;
    g_free(posting->request);
    g_free(posting->sums);
    g_free(posting);
}

bool vcx_sgl_names(const VcxSgl *sgl, uint32_t key)
{
    for (unsigned i = 0; i < sgl->count; i++) {
        if (!sgl->segments[i].data &&
            vcx_key_index(sgl->segments[i].key) == vcx_key_index(key)) {
            return true;
        }
    }
    return false;
}

const VcxPosting *vcx_ledger_find(const VcxLedger *ledger, uint32_t key)
{
    const VcxPosting *posting;

    if (!g_hash_table_contains(ledger->keys,
                               GUINT_TO_POINTER(vcx_key_index(key)))) {
        return NULL;
    }
    QTAILQ_FOREACH(posting, &ledger->postings, link) {
        vcx_charge(ledger->checker->adapter, VCX_LOOKUP_COST);
        if (vcx_sgl_names(&posting->sgl, key)) {
            return posting;
        }
    }
    return NULL;
}
