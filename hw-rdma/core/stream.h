/*
 * vcx: writing saved state, and reading it without trusting it
 *
 * Plain fields use a VMStateDescription; these functions are for lists and
 * references.  The first error is kept.  From then on every load returns the
 * smallest allowed value, so loops end and callers need few checks.  Whatever
 * a failed load leaves behind must still be safe to finalize.
 *
 * docs/migration.md says how to extend the format.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_STREAM_H
#define VCX_CORE_STREAM_H

#include "migration/vmstate.h"

#define VCX_STREAM_VERSION  3
/* The longest saved reason or explanation.  Longer ones are truncated. */
#define VCX_MAX_SAVED_TEXT  1024

typedef struct VcxStream {
    QEMUFile *file;
    /* The format version of the state being loaded. */
    uint32_t version;
    Error *err;
    /* The scheduler's notes on where work stands in its lanes. */
    GHashTable *saved_places;
    GArray *loaded_places;
} VcxStream;

void vcx_save_fields(VcxStream *s, const VMStateDescription *vmsd,
                     const void *opaque);
void vcx_save_number(VcxStream *s, uint32_t value);
void vcx_save_bytes(VcxStream *s, const void *data, size_t len);
void vcx_save_u64s(VcxStream *s, const uint64_t *values, size_t count);
/* @text may be NULL. */
void vcx_save_text(VcxStream *s, const char *text);

/* For the member "vf" of a row that QMP lists. */
void vcx_save_vf(VcxStream *s, bool has_vf, uint32_t vf);
bool vcx_load_vf(VcxStream *s, uint32_t *vf);

bool vcx_load_fields(VcxStream *s, const VMStateDescription *vmsd,
                     void *opaque);
/* @what names it for the user, as in "the number of rules". */
uint32_t vcx_load_number(VcxStream *s, const char *what, uint32_t min,
                         uint32_t max);
bool vcx_load_bytes(VcxStream *s, void *data, size_t len);
void vcx_load_u64s(VcxStream *s, uint64_t *values, size_t count);
char *vcx_load_text(VcxStream *s);

static inline bool vcx_load_flag(VcxStream *s)
{
    return vcx_load_number(s, "a flag", false, true);
}

/* These return false once the load has failed. */
bool vcx_load_ok(VcxStream *s);
bool vcx_require(VcxStream *s, bool condition, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);
bool vcx_require_range(VcxStream *s, const char *what, uint64_t value,
                       uint64_t min, uint64_t max);

/* Pass this as errp to a function whose failure must fail the load. */
static inline Error **vcx_load_errp(VcxStream *s)
{
    return s->err ? NULL : &s->err;
}

#endif
