/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Code shared by this directory's programs.  Each NAME.c makes one mistake that
 * a card usually tolerates, and NAME-mended.c differs only in the fix:
 *
 *   vcx run --check -- source-changed 1M
 *   vcx run --check --nodes 2 -- source-changed-mended
 *
 * The argument is the size of a message, 64 bytes unless given.  A program is
 * a client() and a server(), each a process with one RC QP.  They run on nodes
 * 1 and 0 if VCX_PEERS has two addresses, and otherwise both here.
 *
 * Build with: cc NAME.c pair.c -libverbs -lmlx5
 */
#ifndef PAIR_H
#define PAIR_H

#include <stdint.h>

#include <infiniband/verbs.h>

#define ROUNDS 8

struct end {
    size_t size;
    struct ibv_pd *pd;
    struct ibv_port_attr port;
    /* A program may change these two, or make the QP, before connect_qp(). */
    struct ibv_qp_init_attr_ex init;
    struct ibv_qp_attr attr;
    struct ibv_qp *qp;
    /* Where READs and WRITEs go. */
    uint64_t remote_addr;
    uint32_t rkey;
};

void client(struct end *end);
void server(struct end *end);

/* These, and all below, end the program if a verb has failed. */
void *need(const char *verb, void *object);
void check(const char *verb, int error);

void connect_qp(struct end *end);

/* Both ends call these at the same point.  They do not use the QP. */
uint64_t swap(uint64_t mine);
void meet(void);
void swap_buffers(struct end *end, struct ibv_mr *mine);

/* Of end->size bytes.  The peer may read and write it. */
struct ibv_mr *new_buffer(struct end *end, int more_access);

/* A message is the whole of @mr, or empty if that is NULL. */
void post_send(struct end *end, enum ibv_wr_opcode opcode, struct ibv_mr *mr,
               unsigned flags);
void post_receive(struct end *end, struct ibv_mr *mr);
struct ibv_wc await_completion(struct end *end);

/* For loops that wait: ends the program if the other end has failed. */
void check_peer(void);

/* Each round has data of its own, with no zero byte. */
uint8_t data_byte(int round, size_t offset);
void fill(struct ibv_mr *mr, int round);
/* Wrong data fails the program at its end. */
void verify(struct ibv_mr *mr, int round);

#endif
