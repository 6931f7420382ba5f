// SPDX-License-Identifier: GPL-2.0-or-later
/* One request and its reply, over rdma_cm.  Any failure ends the program. */
#ifndef CHANNEL_H
#define CHANNEL_H

#define CHANNEL_MESSAGE_SIZE (512 * 1024)

/* Wait for a client, and send its message back as answer() has changed it. */
void channel_serve(const char *address, void (*answer)(char *message));

/* Send message, and replace it with the reply. */
void channel_ask(const char *address, char *message);

#endif
