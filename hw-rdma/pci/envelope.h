/*
 * vcx: the checksummed envelope around each of our migration sections
 *
 * A section is a length, a checksum and that many bytes, of which the first
 * four are the format's version.  So damage is noticed before anything is
 * replaced.  And since nothing is loaded until all has arrived, the main loop,
 * which runs while QEMU waits for a stream, never sees half an adapter.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_PCI_ENVELOPE_H
#define VCX_PCI_ENVELOPE_H

#include "io/channel-buffer.h"
#include "hw/rdma/pci/vcx.h"

/* A field whose functions get the whole VcxState. */
#define VCX_VMSTATE_ENVELOPE(label, functions) \
    { .name = (label), .info = &(functions), .flags = VMS_SINGLE }

typedef void VcxSectionHandler(VcxState *vcx, VcxStream *s);

/*
 * A buffer grows by only as much as each write needs, which may copy it.  This
 * one starts with room for the frames, which can be hundreds of megabytes.
 */
QIOChannelBuffer *vcx_state_buffer_new(const VcxState *vcx);

/* These return what the functions of a VMStateInfo do. */
int vcx_envelope_put(QEMUFile *f, VcxState *vcx, VcxSectionHandler *save);
int vcx_envelope_get(QEMUFile *f, VcxState *vcx, VcxSectionHandler *load,
                     uint64_t max_size);

/* Fails the load unless the section has been read to its end. */
bool vcx_envelope_is_empty(VcxStream *s);

#endif
