/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * vcx-survey makes mistakes on purpose and prints how the adapter answers.
 * It knows no right answers: those are in facts.toml.
 */
#ifndef SURVEY_H
#define SURVEY_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MS_PER_SECOND 1000
#define KIB 1024u
#define MIB (1024 * KIB)

/* Defines a probe.  Its name in the report has hyphens for underscores. */
#define PROBE(name)                                                 \
    static void name(void);                                         \
    static void __attribute__((constructor)) register_##name(void)  \
    {                                                               \
        add_probe(#name, name);                                     \
    }                                                               \
    static void name(void)

/* main.c */

/* How long to wait for something that is on its way. */
extern uint32_t patience_ms;

void add_probe(const char *name, void (*run)(void));
/* Abandons the probe, and says why in the report. */
void skip(const char *format, ...)
    __attribute__((noreturn, format(printf, 1, 2)));
void die(const char *format, ...)
    __attribute__((noreturn, format(printf, 1, 2)));

/* clock.c */

double now_ms(void);
void sleep_ms(double ms);
/* Sleeps for a moment, unless @deadline has passed. */
bool nap_before(double deadline);

/* report.c: JSON on standard output.  The outermost object has no name. */

void begin_object(const char *name);
void end_object(void);
void put_number(const char *name, int64_t value);
void put_flag(const char *name, bool value);
void put_text(const char *name, const char *value);
/* As text, because not every reader of JSON keeps 64 bits. */
void put_mask(const char *name, uint64_t value);
void put_ms(const char *name, double value);

#endif
