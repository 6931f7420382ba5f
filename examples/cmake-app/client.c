// SPDX-License-Identifier: GPL-2.0-or-later
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "channel.h"

/* A prime, so that a misplaced page shows. */
#define PERIOD 251

int main(void)
{
    static char message[CHANNEL_MESSAGE_SIZE];
    const char *peers = getenv("VCX_PEERS");

    if (!peers)
        errx(EXIT_FAILURE, "VCX_PEERS must begin with the server's address");
    for (int i = 0; i < CHANNEL_MESSAGE_SIZE; i++)
        message[i] = i % PERIOD;
    channel_ask(strtok(strdup(peers), " "), message);
    for (int i = 0; i < CHANNEL_MESSAGE_SIZE; i++) {
        if (message[i] != (char)~(i % PERIOD))
            errx(EXIT_FAILURE, "byte %d of the reply is wrong", i);
    }
    return EXIT_SUCCESS;
}
