/*
 * vcx: parsing, validating and printing fault rules
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_RULES_RULE_H
#define VCX_RULES_RULE_H

#include "hw/rdma/core/fault.h"

/* Returns a valid rule, or an error that names the offending word. */
VcxFaultRule *vcx_rule_parse(const char *text, Error **errp);
bool vcx_rule_check(const VcxFaultRule *rule, Error **errp);
char *vcx_rule_format(const VcxFaultRule *rule);

/* Says in words what a rule has hit. */
char *vcx_event_format(const VcxFaultEvent *event);

/* state.c */

void vcx_faults_save(VcxFaults *faults, VcxStream *s);
void vcx_faults_load(VcxFaults *faults, VcxStream *s);

#endif
