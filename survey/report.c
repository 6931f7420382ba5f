/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes the report as JSON, a field to a line. */
#include <inttypes.h>

#include "survey.h"

#define INDENT 2

static int depth;
static bool object_is_empty;

static void print_string(const char *text)
{
    putchar('"');
    for (; *text; text++) {
        unsigned char c = *text;

        if (c < ' ' || c > '~' || c == '"' || c == '\\') {
            printf("\\u%04x", c);
        } else {
            putchar(c);
        }
    }
    putchar('"');
}

static void begin_field(const char *name)
{
    printf("%s\n%*s", object_is_empty ? "" : ",", depth * INDENT, "");
    print_string(name);
    printf(": ");
    object_is_empty = false;
}

void begin_object(const char *name)
{
    if (name) {
        begin_field(name);
    }
    putchar('{');
    depth++;
    object_is_empty = true;
}

void end_object(void)
{
    depth--;
    if (!object_is_empty) {
        printf("\n%*s", depth * INDENT, "");
    }
    printf(depth ? "}" : "}\n");
    object_is_empty = false;
}

void put_number(const char *name, int64_t value)
{
    begin_field(name);
    printf("%" PRId64, value);
}

void put_flag(const char *name, bool value)
{
    begin_field(name);
    printf(value ? "true" : "false");
}

void put_text(const char *name, const char *value)
{
    begin_field(name);
    print_string(value);
}

void put_mask(const char *name, uint64_t value)
{
    begin_field(name);
    printf("\"0x%" PRIx64 "\"", value);
}

void put_ms(const char *name, double value)
{
    begin_field(name);
    printf("%.3f", value);
}
