/*
 * vcx: the checksummed envelope around each of our migration sections
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "migration/qemu-file.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "hw/rdma/ib/icrc.h"
#include "hw/rdma/pci/envelope.h"

#define END_MARK    0x656e642e
/* Allocate as the bytes arrive, since the length field is not trusted. */
#define READ_STEP   (1 * MiB)
/* How far QEMU may look ahead for the name of a subsection. */
#define LOOK_AHEAD  (2 + UINT8_MAX)

static void close_stream(VcxStream *s)
{
    g_clear_pointer(&s->file, qemu_fclose);
    g_clear_pointer(&s->saved_places, g_hash_table_unref);
    g_clear_pointer(&s->loaded_places, g_array_unref);
}

QIOChannelBuffer *vcx_state_buffer_new(const VcxState *vcx)
{
    const VcxPort *port = &vcx->port;

    return qio_channel_buffer_new(port->sw.outgoing.held_bytes +
                                  port->sw.incoming.held_bytes +
                                  port->backlog.bytes);
}

int vcx_envelope_put(QEMUFile *f, VcxState *vcx, VcxSectionHandler *save)
{
    g_autoptr(QIOChannelBuffer) buffer = vcx_state_buffer_new(vcx);
    VcxStream s = { .file = qemu_file_new_output(QIO_CHANNEL(buffer)) };

    vcx_save_number(&s, VCX_STREAM_VERSION);
    save(vcx, &s);
    vcx_save_number(&s, END_MARK);
    qemu_fflush(s.file);

    qemu_put_be64(f, buffer->usage);
    qemu_put_be32(f, vcx_crc32(buffer->data, buffer->usage));
    qemu_put_buffer(f, buffer->data, buffer->usage);
    close_stream(&s);
    return 0;
}

static bool read_contents(QEMUFile *f, QIOChannelBuffer *buffer,
                          uint64_t max_size, Error **errp)
{
    uint64_t size = qemu_get_be64(f);
    uint32_t checksum = qemu_get_be32(f);

    if (size > max_size) {
        error_setg(errp, "it claims %" PRIu64 " bytes, which is more than "
                   "max-memory allows", size);
        return false;
    }
    while (buffer->usage < size && !qemu_file_get_error(f)) {
        size_t step = MIN(size - buffer->usage, MAX(buffer->usage, READ_STEP));

        buffer->capacity = buffer->usage + step;
        buffer->data = g_realloc(buffer->data, buffer->capacity);
        buffer->usage += qemu_get_buffer(f, buffer->data + buffer->usage, step);
    }
    if (qemu_file_get_error(f)) {
        error_setg(errp, "it ends too early");
    } else if (!size || vcx_crc32(buffer->data, size) != checksum) {
        error_setg(errp, "it is damaged: its checksum is wrong");
    } else {
        return true;
    }
    return false;
}

static void pad(QIOChannelBuffer *buffer)
{
    buffer->capacity = buffer->usage + LOOK_AHEAD;
    buffer->data = g_realloc(buffer->data, buffer->capacity);
    memset(buffer->data + buffer->usage, 0, LOOK_AHEAD);
    buffer->usage = buffer->capacity;
}

bool vcx_envelope_is_empty(VcxStream *s)
{
    uint32_t mark = vcx_load_number(s, "the end mark", 0, UINT32_MAX);

    return vcx_require(s, mark == END_MARK, "it does not end where it should");
}

int vcx_envelope_get(QEMUFile *f, VcxState *vcx, VcxSectionHandler *load,
                     uint64_t max_size)
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(0);
    VcxStream s = { };

    if (read_contents(f, buffer, max_size, &s.err)) {
        pad(buffer);
        s.file = qemu_file_new_input(QIO_CHANNEL(buffer));
        s.version = vcx_load_number(&s, "its version", 1, UINT32_MAX);
        if (vcx_require(&s, s.version <= VCX_STREAM_VERSION, "it has version "
                        "%u of the format, and this vcx knows only up to %d",
                        s.version, VCX_STREAM_VERSION)) {
            load(vcx, &s);
        }
        close_stream(&s);
    }
    if (s.err) {
        error_reportf_err(s.err, "vcx: cannot load the saved state of %s: ",
                          vcx_name(vcx));
        return -EINVAL;
    }
    return 0;
}
