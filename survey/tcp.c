/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries calls over TCP to a connection's end in another process. */
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "end.h"

/* Change it with the meaning or the layout of any Call or Reply. */
#define PROTOCOL_VERSION 1
#define SILENCE_SECONDS (2 * LONGEST_WAIT_MS / MS_PER_SECOND)

/* Calls travel as they lie in memory, so both ends must agree on all this. */
typedef struct Greeting {
    char name[12];
    uint32_t version, call_size, reply_size;
} Greeting;

static void transmit(int fd, const void *data, size_t size)
{
    if (send(fd, data, size, MSG_NOSIGNAL) != (ssize_t)size) {
        die("cannot reach the other end: %m");
    }
}

/* Returns false if the other end has hung up instead. */
static bool take(int fd, void *data, size_t size)
{
    ssize_t got = recv(fd, data, size, MSG_WAITALL);

    if (got < 0) {
        die("cannot read from the other end: %m");
    }
    if (got && got != (ssize_t)size) {
        die("the other end disconnected in the middle of a message");
    }
    return got;
}

static void enable(int fd, int level, int option)
{
    setsockopt(fd, level, option, &(int) { true }, sizeof(int));
}

static void greet(int fd)
{
    struct timeval silence = { .tv_sec = SILENCE_SECONDS };
    Greeting theirs, ours = {
        "vcx-survey", PROTOCOL_VERSION, sizeof(Call), sizeof(Reply)
    };

    enable(fd, IPPROTO_TCP, TCP_NODELAY);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof(silence));
    transmit(fd, &ours, sizeof(ours));
    if (!take(fd, &theirs, sizeof(theirs)) ||
        memcmp(&ours, &theirs, sizeof(ours))) {
        die("the other end is not this version of vcx-survey");
    }
}

static int listen_at(int fd, const struct addrinfo *address)
{
    enable(fd, SOL_SOCKET, SO_REUSEADDR);
    return bind(fd, address->ai_addr, address->ai_addrlen) ?: listen(fd, 1);
}

static int connect_to(int fd, const struct addrinfo *address)
{
    return connect(fd, address->ai_addr, address->ai_addrlen);
}

static int open_socket(const char *host, const char *port,
                       int (*attach)(int fd, const struct addrinfo *address))
{
    struct addrinfo *list, hints = { .ai_socktype = SOCK_STREAM };
    int error = getaddrinfo(host, port, &hints, &list);

    if (error) {
        die("cannot find %s, port %s: %s", host, port, gai_strerror(error));
    }
    for (struct addrinfo *each = list; each; each = each->ai_next) {
        int fd = socket(each->ai_family, each->ai_socktype, each->ai_protocol);

        if (fd >= 0 && !attach(fd, each)) {
            freeaddrinfo(list);
            return fd;
        }
        error = errno;
        close(fd);
    }
    die("cannot use %s, port %s: %s", host, port, strerror(error));
}

void tcp_serve(End *end, const char *host, const char *port)
{
    int listener = open_socket(host, port, listen_at);
    int fd = accept(listener, NULL, NULL);
    Call call;

    if (fd < 0) {
        die("cannot accept a connection: %m");
    }
    close(listener);
    greet(fd);
    while (take(fd, &call, sizeof(call))) {
        Reply reply = end_execute(end, &call);

        transmit(fd, &reply, sizeof(reply));
    }
    close(fd);
}

int tcp_connect(const char *host, const char *port)
{
    int fd = open_socket(host, port, connect_to);

    greet(fd);
    return fd;
}

Reply tcp_call(int socket, const Call *call)
{
    Reply reply;

    transmit(socket, call, sizeof(*call));
    if (!take(socket, &reply, sizeof(reply))) {
        die("the other end has hung up");
    }
    return reply;
}
