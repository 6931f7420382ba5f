/*
 * vcx: the property firmware-timing: how long each command takes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_RULES_TIMING_H
#define VCX_RULES_TIMING_H

/* Turns the "firmware-timing" property into VcxSettings.command_costs. */
uint64_t *vcx_timing_parse(const char *text, Error **errp);

#endif
