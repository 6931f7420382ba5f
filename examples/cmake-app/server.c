// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "channel.h"

static void invert(char *message)
{
    for (int i = 0; i < CHANNEL_MESSAGE_SIZE; i++)
        message[i] = ~message[i];
}

int main(void)
{
    channel_serve(getenv("VCX_ADDR"), invert);
    return EXIT_SUCCESS;
}
