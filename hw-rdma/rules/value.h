/*
 * vcx: parsing and printing the values in a fault rule
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_RULES_VALUE_H
#define VCX_RULES_VALUE_H

#include "qapi/util.h"
#include "qemu/timer.h"

#define VCX_MAX_DELAY (3600 * NANOSECONDS_PER_SECOND)

/* How the value of one word is read and written. */
typedef struct VcxValueType {
    /* On failure, describes the values that there are in @choices. */
    bool (*parse)(const char *text, void *value, GString *choices);
    void (*format)(const void *value, GString *text);
} VcxValueType;

extern const VcxValueType vcx_bare_value, vcx_flag_value, vcx_count_value,
    vcx_decimal_value, vcx_hex_value, vcx_fraction_value, vcx_duration_value,
    vcx_mode_value, vcx_opcode_value, vcx_command_status_value,
    vcx_completion_status_value;

/* Returns @text in lower case, and with '-' for each '_'. */
char *vcx_plain_spelling(const char *text);

/* Adds @name to @choices, and returns whether @text matches it. */
bool vcx_offer(const char *text, const char *name, GString *choices);

/* Adds @names to @choices.  Returns the one that @text matches, or -1. */
int vcx_offer_names(const char *text, const QEnumLookup *names,
                    GString *choices);

/* Returns false, with an error that lists the choices for the word @name. */
bool vcx_bad_value(const char *name, const char *text, GString *choices,
                   Error **errp);

#endif
