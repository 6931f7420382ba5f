/*
 * vcx: moving data through a signature key, block by block
 *
 * Reading checks and strips memory's fields, and adds the wire's.  Writing does
 * the reverse.  Addresses and lengths count bytes of the wire.
 *
 * A guard is computed from memory when its block ends, and tags follow from the
 * position in the key.  So it does not matter where packets begin, or whether
 * they are sent again.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/mem/translate.h"

/* One read or write of a signature key. */
typedef struct Pass {
    VcxCursor *cursor;
    VcxMkey *mkey;
    const VcxProtection *wire;
    const VcxProtection *memory;
    uint64_t copied;
    Error **errp;
} Pass;

/* Moves bytes of the memory domain, which the key's list describes. */
static bool move(Pass *pass, uint64_t position, uint8_t *data, size_t len,
                 bool is_write)
{
    VcxCursor *outer = pass->cursor;
    VcxCursor inner;
    bool ok = vcx_cursor_open_beneath(&inner, outer, is_write, position, len,
                                      pass->errp);

    for (size_t done = 0, run; ok && done < len; done += run) {
        if (++outer->pieces_beneath > VCX_MAX_PIECES) {
            error_setg(pass->errp, "the blocks lie in more than %d pieces",
                       VCX_MAX_PIECES);
            outer->denial = VCX_DENIAL_RANGE;
            return false;
        }
        run = is_write ?
            vcx_cursor_write(&inner, data + done, len - done, NULL,
                             pass->errp) :
            vcx_cursor_read(&inner, data + done, len - done, pass->errp);
        ok = run;
    }
    if (!ok) {
        outer->denial = inner.denial;
        outer->hole = inner.hole;
    }
    return ok;
}

static uint64_t left_in_block(const VcxProtection *domain, uint64_t offset)
{
    return domain->guard ? domain->block_size - offset % domain->block_size
                         : UINT64_MAX;
}

static uint64_t field_position(const VcxProtection *domain, uint64_t block)
{
    return block * (domain->block_size + domain->field_size) +
           domain->block_size;
}

/* Computes a domain's field from the data that is in memory now. */
static bool compute_field(Pass *pass, const VcxProtection *domain,
                          uint64_t block, uint64_t *field)
{
    QEMU_UNINITIALIZED uint8_t data[VCX_MAX_BLOCK];

    for (size_t done = 0, run; done < domain->block_size; done += run) {
        uint64_t offset = block * domain->block_size + done;

        run = MIN(domain->block_size - done,
                  left_in_block(pass->memory, offset));
        if (!move(pass, vcx_domain_position(pass->memory, offset), data + done,
                  run, false)) {
            return false;
        }
    }
    *field = vcx_field_compute(domain, block, data);
    return true;
}

static bool load_field(Pass *pass, uint64_t block, uint64_t *field)
{
    uint8_t bytes[sizeof(*field)] = { };
    bool ok = move(pass, field_position(pass->memory, block), bytes,
                   pass->memory->field_size, false);

    *field = ldq_be_p(bytes);
    return ok;
}

static uint64_t merge(const Pass *pass, uint64_t computed, uint64_t incoming)
{
    return (computed & ~pass->copied) | (incoming & pass->copied);
}

static bool store_field(Pass *pass, uint64_t block, uint64_t incoming)
{
    uint8_t bytes[sizeof(uint64_t)];
    uint64_t field;

    if (!compute_field(pass, pass->memory, block, &field)) {
        return false;
    }
    stq_be_p(bytes, merge(pass, field, incoming));
    return move(pass, field_position(pass->memory, block), bytes,
                pass->memory->field_size, true);
}

/* After one report, the key makes no other until software has taken note. */
static bool is_checking(const Pass *pass)
{
    const VcxSignature *signature = pass->mkey->signature;

    return pass->cursor->who.report && signature->format.checked &&
           signature->mismatches != MKC_GET(pass->mkey, expected_sigerr_count);
}

/* A mismatch does not fail the access. */
static bool check_field(Pass *pass, const VcxProtection *domain, uint64_t block,
                        uint64_t actual)
{
    VcxSignature *signature = pass->mkey->signature;
    VcxCursor *cursor = pass->cursor;
    VcxMismatch mismatch = {
        .key = vcx_mkey_value(pass->mkey),
        .in_memory = domain == pass->memory,
        .block = block,
        .offset = field_position(domain, block) + domain->field_size - 1,
        .actual = actual,
    };

    if (!compute_field(pass, domain, block, &mismatch.expected)) {
        return false;
    }
    mismatch.rule = vcx_fault_point(cursor->fn,
                                    &(VcxFaultEvent) {
        .target = VCX_FAULT_TARGET_BLOCK,
        .qp = cursor->who.qpn,
        .occasion = VCX_OCCASION_BLOCK,
    }).rule;
    if (mismatch.rule) {
        mismatch.expected = actual ^ BIT_ULL(63);
        mismatch.syndrome = VCX_MISMATCH_GUARD;
    } else {
        mismatch.syndrome = vcx_field_compare(domain, signature->format.checked,
                                              mismatch.expected, actual);
    }
    if (mismatch.syndrome) {
        signature->mismatches ^= true;
        cursor->who.report(cursor->fn, cursor->who.qpn, &mismatch);
    }
    return true;
}

static bool finish_memory_block(Pass *pass, uint64_t block, bool is_write)
{
    uint64_t field;

    if (is_write) {
        /* Bits that come from the wire's field have yet to arrive. */
        return pass->copied || store_field(pass, block, 0);
    }
    return !is_checking(pass) ||
           (load_field(pass, block, &field) &&
            check_field(pass, pass->memory, block, field));
}

/* These three return how many of the @len bytes they have moved, or 0. */
static size_t move_data(Pass *pass, uint64_t offset, uint8_t *data, size_t len,
                        bool is_write)
{
    uint64_t in_memory = left_in_block(pass->memory, offset);
    size_t run = MIN(len, MIN(in_memory, left_in_block(pass->wire, offset)));

    return move(pass, vcx_domain_position(pass->memory, offset), data, run,
                is_write) &&
           (run < in_memory ||
            finish_memory_block(pass, offset / pass->memory->block_size,
                                is_write)) ? run : 0;
}

static size_t send_field(Pass *pass, uint64_t block, size_t skip, uint8_t *data,
                         size_t len)
{
    size_t run = MIN(len, pass->wire->field_size - skip);
    uint8_t bytes[sizeof(uint64_t)];
    uint64_t field, stored = 0;

    if (!compute_field(pass, pass->wire, block, &field) ||
        (pass->copied && !load_field(pass, block, &stored))) {
        return 0;
    }
    stq_be_p(bytes, merge(pass, field, stored));
    memcpy(data, bytes + skip, run);
    return run;
}

static size_t receive_field(Pass *pass, uint64_t block, size_t skip,
                            const uint8_t *data, size_t len)
{
    uint8_t *arriving = pass->mkey->signature->arriving;
    size_t size = pass->wire->field_size;
    size_t run = MIN(len, size - skip);
    uint64_t field;

    memcpy(arriving + skip, data, run);
    if (skip + run < size) {
        return run;
    }
    field = ldn_be_p(arriving, size) << 8 * (sizeof(field) - size);
    return (!is_checking(pass) ||
            check_field(pass, pass->wire, block, field)) &&
           (!pass->copied || store_field(pass, block, field)) ? run : 0;
}

static size_t move_some(Pass *pass, uint64_t position, uint8_t *data,
                        size_t len, bool is_write)
{
    const VcxProtection *wire = pass->wire;
    unsigned whole = wire->block_size + wire->field_size;
    size_t skip;

    if (!wire->guard || position % whole < wire->block_size) {
        return move_data(pass, vcx_domain_data(wire, position), data, len,
                         is_write);
    }
    skip = position % whole - wire->block_size;
    return is_write ? receive_field(pass, position / whole, skip, data, len)
                    : send_field(pass, position / whole, skip, data, len);
}

bool vcx_blocks_move(VcxCursor *cursor, uint64_t position, uint8_t *data,
                     size_t len, bool is_write, Error **errp)
{
    VcxMkey *mkey = vcx_cursor_last_key(cursor);
    const VcxBlockFormat *format = &mkey->signature->format;
    Pass pass = {
        cursor, mkey, &format->wire, &format->memory, format->copied, errp
    };

    for (size_t done = 0, run; done < len; done += run) {
        run = move_some(&pass, position + done, data + done, len - done,
                        is_write);
        if (!run) {
            return false;
        }
    }
    return true;
}
