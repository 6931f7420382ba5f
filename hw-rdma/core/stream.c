/*
 * vcx: writing saved state, and reading it without trusting it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "migration/qemu-file-types.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/core/limits.h"
#include "hw/rdma/core/stream.h"

/* Without this, guest-controlled bytes could be mistaken for a subsection. */
#define END_OF_FIELDS 0

void vcx_save_fields(VcxStream *s, const VMStateDescription *vmsd,
                     const void *opaque)
{
    vcx_vmstate_save(s->file, vmsd, (void *)opaque);
    qemu_put_byte(s->file, END_OF_FIELDS);
}

void vcx_save_number(VcxStream *s, uint32_t value)
{
    qemu_put_be32(s->file, value);
}

void vcx_save_bytes(VcxStream *s, const void *data, size_t len)
{
    qemu_put_buffer(s->file, data, len);
}

void vcx_save_u64s(VcxStream *s, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        qemu_put_be64(s->file, values[i]);
    }
}

void vcx_save_text(VcxStream *s, const char *text)
{
    size_t len = text ? strnlen(text, VCX_MAX_SAVED_TEXT) : 0;

    vcx_save_number(s, len);
    vcx_save_bytes(s, text, len);
}

bool vcx_load_ok(VcxStream *s)
{
    if (!s->err && qemu_file_get_error(s->file)) {
        error_setg(&s->err, "it ends too early");
    }
    return !s->err;
}

bool vcx_require(VcxStream *s, bool condition, const char *fmt, ...)
{
    if (vcx_load_ok(s) && !condition) {
        g_autofree char *text = NULL;
        va_list args;

        va_start(args, fmt);
        text = g_strdup_vprintf(fmt, args);
        va_end(args);
        error_setg(&s->err, "%s", text);
    }
    return !s->err;
}

bool vcx_require_range(VcxStream *s, const char *what, uint64_t value,
                       uint64_t min, uint64_t max)
{
    return vcx_require(s, value >= min && value <= max, "%s is %" PRIu64
                       ", outside %" PRIu64 "..%" PRIu64, what, value, min,
                       max);
}

bool vcx_load_fields(VcxStream *s, const VMStateDescription *vmsd, void *opaque)
{
    return vcx_load_ok(s) &&
           vcx_require(s, vcx_vmstate_load(s->file, vmsd, opaque) &&
                       qemu_get_byte(s->file) == END_OF_FIELDS,
                       "%s is malformed", vmsd->name);
}

uint32_t vcx_load_number(VcxStream *s, const char *what, uint32_t min,
                         uint32_t max)
{
    uint32_t value = qemu_get_be32(s->file);

    return vcx_require_range(s, what, value, min, max) ? value : min;
}

bool vcx_load_bytes(VcxStream *s, void *data, size_t len)
{
    return vcx_load_ok(s) &&
           vcx_require(s, qemu_get_buffer(s->file, data, len) == len,
                       "it ends too early");
}

void vcx_load_u64s(VcxStream *s, uint64_t *values, size_t count)
{
    if (count && vcx_load_bytes(s, values, count * sizeof(*values))) {
        for (size_t i = 0; i < count; i++) {
            be64_to_cpus(&values[i]);
        }
    }
}

char *vcx_load_text(VcxStream *s)
{
    size_t len = vcx_load_number(s, "the length of a text", 0,
                                 VCX_MAX_SAVED_TEXT);
    g_autofree char *text = len ? g_malloc0(len + 1) : NULL;

    if (!len || !vcx_load_bytes(s, text, len)) {
        return NULL;
    }
    /* It may reach somebody's terminal. */
    for (size_t i = 0; i < len; i++) {
        if (!vcx_require(s, g_ascii_isprint(text[i]), "a text is garbled")) {
            return NULL;
        }
    }
    return g_steal_pointer(&text);
}

void vcx_save_vf(VcxStream *s, bool has_vf, uint32_t vf)
{
    vcx_save_number(s, has_vf ? vf + 1 : 0);
}

bool vcx_load_vf(VcxStream *s, uint32_t *vf)
{
    uint32_t id = s->version < 3 ?
                  0 : vcx_load_number(s, "a function", 0, VCX_MAX_VFS);

    *vf = id - 1;
    return id;
}
