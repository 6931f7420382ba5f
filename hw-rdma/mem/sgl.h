/*
 * vcx: scatter/gather lists (SGLs) of work requests, and copying by them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_SGL_H
#define VCX_MEM_SGL_H

#include "hw/rdma/mem/cursor.h"

typedef struct VcxSegment {
    uint32_t length;
    uint32_t key;
    uint64_t addr;
    /* Inline bytes, within our copy of the WQE; then there is no key. */
    const uint8_t *data;
} VcxSegment;

typedef struct VcxSgl {
    VcxSegment *segments;
    unsigned count;
    uint64_t length;
} VcxSgl;

/* A list together with who uses it, and with which right. */
typedef struct VcxBuffer {
    const VcxSgl *sgl;
    const VcxDomain *who;
    VcxMkeyAccess right;
    VcxDenial denial;           /* after an access has failed */
    VcxHole hole;               /* after VCX_DENIAL_ABSENT */
    VcxPlacer *placer;          /* NULL to write at once */
} VcxBuffer;

/* Bytes of a buffer, mapped if they are contiguous and copied if not. */
typedef struct VcxView {
    const uint8_t *data;
    bool is_mapped;
} VcxView;

static inline bool vcx_buffer_lacks_page(const VcxBuffer *buffer)
{
    return buffer->denial == VCX_DENIAL_ABSENT;
}

static inline VcxFailure vcx_buffer_failure(const VcxBuffer *buffer)
{
    return vcx_access_failure(buffer->right, buffer->denial);
}

/* Makes a list of one segment. */
VcxSgl vcx_sgl_of(VcxSegment *segment);

/*
 * These two decode @size bytes of data segments into @segments, which needs
 * an element for each octoword.
 */
bool vcx_sgl_parse_gather(VcxSgl *sgl, VcxSegment *segments,
                          const uint8_t *wqe, size_t size, Error **errp);
void vcx_sgl_parse_scatter(VcxSgl *sgl, VcxSegment *segments,
                           const uint8_t *wqe, size_t size);

/* In all of these, @offset and @len must lie within the list. */
bool vcx_buffer_read(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                     void *data, size_t len, Error **errp);
bool vcx_buffer_write(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                      const void *data, size_t len, Error **errp);

/* @bounce has room for @len bytes.  Release the view within the step. */
bool vcx_buffer_view(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                     size_t len, void *bounce, VcxView *view, Error **errp);
void vcx_view_release(VcxView *view);

#endif
