// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Moves checked data over an RC connection that rdma_cm makes.
 *
 *   peer-check server ADDRESS
 *   peer-check client ADDRESS BYTES
 *
 * The client prints "connected", and starts once it has read a line.  With
 * BYTES of 0 it goes on until its input ends.  In each round it writes, sends
 * and reads back a block, and adds 1 to a counter, so that anything lost,
 * repeated or out of order shows on one side or the other.
 *
 * PEER_CHECK_TIMEOUT sets the QP's attribute "timeout".
 */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_verbs.h>

#define SERVICE "7471"
#define BLOCK (256 * 1024)
#define RECEIVES 4
#define FOR_EVER 7
/* 67 ms, as most programs ask for. */
#define ACK_TIMEOUT 14

typedef struct Memory {
    uint64_t counter;
    uint8_t written[BLOCK];
    uint8_t received[RECEIVES][BLOCK];
} Memory;

typedef struct Target {
    uint64_t address;
    uint32_t key;
} Target;

static struct rdma_cm_id *id;
static struct ibv_mr *mr;
static Memory memory;

#define REQUIRE(condition) require(condition, #condition)

static void require(bool condition, const char *text)
{
    if (!condition) {
        fprintf(stderr, "peer-check: not so: %s (%s)\n", text, strerror(errno));
        exit(1);
    }
}

/* Starts with one byte below, at and above each path MTU. */
static uint32_t size_of(uint32_t round)
{
    return round < 15 ? (256 << round / 3) + round % 3 - 1
                      : 1 + round * 2654435761u % BLOCK;
}

static void fill(uint8_t *block, uint32_t round)
{
    uint64_t state = round;

    for (size_t at = 0; at < size_of(round); at += sizeof(state)) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        memcpy(block + at, &state, sizeof(state));
    }
}

static bool holds(const uint8_t *block, uint32_t round)
{
    static uint8_t expected[BLOCK];

    fill(expected, round);
    return !memcmp(block, expected, size_of(round));
}

static void open_endpoint(const char *address, bool passive)
{
    struct rdma_addrinfo hints = {
        .ai_flags = passive ? RAI_PASSIVE : 0,
        .ai_port_space = RDMA_PS_TCP,
    };
    struct ibv_qp_init_attr attr = {
        .cap = { 4, RECEIVES, 1, 1 },
        .sq_sig_all = 1,
    };
    struct rdma_addrinfo *info;
    const char *chosen = getenv("PEER_CHECK_TIMEOUT");
    uint8_t timeout = chosen ? atoi(chosen) : ACK_TIMEOUT;

    REQUIRE(!rdma_getaddrinfo(address, SERVICE, &hints, &info));
    REQUIRE(!rdma_create_ep(&id, info, NULL, &attr));
    if (passive) {
        REQUIRE(!rdma_listen(id, 1));
        puts("listening");
        REQUIRE(!rdma_get_request(id, &id));
    }
    REQUIRE(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
                             &timeout, sizeof(timeout)));
    mr = ibv_reg_mr(id->pd, &memory, sizeof(memory),
                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC);
    REQUIRE(mr);
}

static struct rdma_conn_param parameters(void)
{
    return (struct rdma_conn_param) {
        .responder_resources = 2,
        .initiator_depth = 2,
        .retry_count = 7,
        .rnr_retry_count = FOR_EVER,
    };
}

static void post_receive(uint32_t round)
{
    REQUIRE(!rdma_post_recv(id, NULL, memory.received[round % RECEIVES], BLOCK,
                            mr));
}

static void serve(void)
{
    Target target = { (uintptr_t)&memory, mr->rkey };
    struct rdma_conn_param accept = parameters();
    uint32_t round;
    struct ibv_wc wc;

    for (round = 0; round < RECEIVES; round++) {
        post_receive(round);
    }
    accept.private_data = &target;
    accept.private_data_len = sizeof(target);
    REQUIRE(!rdma_accept(id, &accept));

    /* An empty message is the last. */
    for (round = 0; ; round++) {
        REQUIRE(rdma_get_recv_comp(id, &wc) == 1 && !wc.status);
        if (!wc.byte_len) {
            break;
        }
        REQUIRE(ntohl(wc.imm_data) == round && wc.byte_len == size_of(round));
        REQUIRE(holds(memory.received[round % RECEIVES], round));
        post_receive(round);
    }
    REQUIRE(memory.counter == round && holds(memory.written, round - 1));
    printf("verified %" PRIu32 " rounds\n", round);

    /* Our last acknowledgement may have to be repeated. */
    while (getchar() != EOF) {
    }
}

static void post(enum ibv_wr_opcode opcode, void *local, uint32_t length,
                 Target remote, uint32_t round)
{
    struct ibv_sge sge = { (uintptr_t)local, length, mr->lkey };
    struct ibv_send_wr *bad, wr = {
        .opcode = opcode,
        .sg_list = &sge,
        .num_sge = length > 0,
        .imm_data = htonl(round),
        .wr.rdma = { remote.address + offsetof(Memory, written), remote.key },
    };

    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        wr.wr.atomic.remote_addr = remote.address + offsetof(Memory, counter);
        wr.wr.atomic.rkey = remote.key;
        wr.wr.atomic.compare_add = 1;
    }
    REQUIRE(!ibv_post_send(id->qp, &wr, &bad));
}

/* Prints the status of each request that failed. */
static void complete(int count)
{
    bool succeeded = true;
    struct ibv_wc wc;

    while (count--) {
        REQUIRE(rdma_get_send_comp(id, &wc) == 1);
        if (wc.status) {
            puts(ibv_wc_status_str(wc.status));
            succeeded = false;
        }
    }
    REQUIRE(succeeded);
}

static bool input_has_ended(void)
{
    struct pollfd input = { .fd = fileno(stdin), .events = POLLIN };

    return poll(&input, 1, 0) > 0;
}

static void drive(uint64_t bytes)
{
    struct rdma_conn_param connect = parameters();
    uint32_t round = 0;
    uint64_t moved = 0;
    Target remote;

    REQUIRE(!rdma_connect(id, &connect));
    memcpy(&remote, id->event->param.conn.private_data, sizeof(remote));
    puts("connected");
    getchar();

    do {
        uint32_t size = size_of(round);

        fill(memory.written, round);
        post(IBV_WR_RDMA_WRITE, memory.written, size, remote, round);
        post(IBV_WR_SEND_WITH_IMM, memory.written, size, remote, round);
        post(IBV_WR_RDMA_READ, memory.received[0], size, remote, round);
        post(IBV_WR_ATOMIC_FETCH_AND_ADD, &memory.counter,
             sizeof(memory.counter), remote, round);
        complete(4);
        REQUIRE(memory.counter == round && holds(memory.received[0], round));
        moved += 3 * size;
        if (++round % 8 == 0) {
            printf("round %" PRIu32 "\n", round);
        }
    } while (bytes ? moved < bytes : !input_has_ended());

    post(IBV_WR_SEND, NULL, 0, remote, round);
    complete(1);
    printf("verified %" PRIu32 " rounds\n", round);
}

int main(int argc, char **argv)
{
    bool is_server = argc == 3 && !strcmp(argv[1], "server");

    if (!is_server && (argc != 4 || strcmp(argv[1], "client"))) {
        fputs("usage: peer-check server ADDRESS | client ADDRESS BYTES\n",
              stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    open_endpoint(argv[2], is_server);
    if (is_server) {
        serve();
    } else {
        drive(strtoull(argv[3], NULL, 0));
    }
    return 0;
}
