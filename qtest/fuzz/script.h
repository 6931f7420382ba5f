/*
 * vcx fuzzing: reading the fuzzer's input as a series of choices
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FUZZ_SCRIPT_H
#define VCX_FUZZ_SCRIPT_H

/* After its end come zeros, which always make the most ordinary choice. */
typedef struct Script {
    const uint8_t *data;
    size_t left;
} Script;

static inline uint8_t take_byte(Script *script)
{
    if (!script->left) {
        return 0;
    }
    script->left--;
    return *script->data++;
}

static inline uint32_t take_number(Script *script, size_t bytes)
{
    uint32_t value = 0;

    while (bytes--) {
        value = value << 8 | take_byte(script);
    }
    return value;
}

#define MOST_CHOICES 65536

/* Returns less than @count, which is at most MOST_CHOICES. */
static inline unsigned take_choice(Script *script, size_t count)
{
    return take_number(script, count > 256 ? 2 : 1) % count;
}

static inline bool take_flag(Script *script)
{
    return take_byte(script) & 1;
}

#define TAKE_ONE_OF(script, array) \
    ((array)[take_choice(script, ARRAY_SIZE(array))])

/*
 * Overwrites a few short runs of something that was well-formed, so that
 * most inputs get past all checks but one.
 */
static inline void take_damage(Script *script, void *data, size_t len)
{
    enum { MOST_RUNS = 7, LONGEST_RUN = 8 };

    for (unsigned runs = take_choice(script, MOST_RUNS + 1); len && runs--;) {
        size_t at = take_choice(script, len);
        size_t end = at + 1 + take_choice(script, LONGEST_RUN);

        while (at < MIN(end, len)) {
            ((uint8_t *)data)[at++] = take_byte(script);
        }
    }
}

#endif
