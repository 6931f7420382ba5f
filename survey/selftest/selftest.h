/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * vcx-selftest runs one check for `vcx selftest`.  Unlike vcx-survey it makes
 * no mistakes, and whatever goes wrong ends it.
 */
#ifndef SELFTEST_H
#define SELFTEST_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#define PORT 1
#define QKEY 0x5eed
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define PATIENCE_SECONDS 60
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
                    IBV_ACCESS_REMOTE_READ)

/* What a process has of the adapter. */
typedef struct Adapter {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
} Adapter;

/* Registered memory, as a request names it. */
typedef struct Buffer {
    uint64_t *words;
    size_t size;
    uint32_t lkey, rkey;
} Buffer;

/* main.c */

extern const char *device_name;
extern int gid_index;

void fail(const char *format, ...)
    __attribute__((noreturn, format(printf, 1, 2)));
/* For what this card or host does not offer. */
void skip(const char *reason) __attribute__((noreturn));
/* For the calls that return an object and set errno. */
void *need(const char *call, void *object);
/* For those that return an error number, or -1 and set errno. */
void check(const char *call, int error);

/* adapter.c */

struct ibv_context *open_device(void);
Adapter set_up(struct ibv_context *context);
struct ibv_qp_init_attr qp_shape(Adapter adapter, enum ibv_qp_type type);
struct ibv_qp *create_qp(Adapter adapter, enum ibv_qp_type type);
struct ibv_port_attr query_port(struct ibv_context *context);
/* The way from the port to itself. */
struct ibv_ah_attr own_address(struct ibv_context *context);
void connect_qp(struct ibv_qp *qp, uint32_t peer);
/* Returns one of two RC QPs that are connected to each other. */
struct ibv_qp *connected_pair(Adapter adapter);

/* Zeroed, in small pages, and not yet touched. */
void *allocate(size_t size);
struct ibv_mr *new_mr(struct ibv_pd *pd, size_t size, int access);
Buffer buffer_of(const struct ibv_mr *mr);
struct ibv_sge sge_of(Buffer buffer);
/* Numbers the words from @first, so that a misplaced page shows. */
void fill(Buffer buffer, uint64_t first);
void verify(Buffer buffer, uint64_t first);

void await_success(struct ibv_cq *cq, const char *what);
/* An RDMA READ or WRITE of all of @local. */
void transfer(struct ibv_qp *qp, enum ibv_wr_opcode opcode, Buffer local,
              Buffer remote);
/* Fills @source with new numbers, writes it to @sink and verifies that. */
void write_and_verify(struct ibv_qp *qp, Buffer source, Buffer sink);

/* memory.c and peers.c: the checks.  Each prints what it has seen. */

void check_writes(size_t size);
void check_large_mr(size_t size);
void check_reregistration(size_t size);
void check_paging(size_t size);
void check_implicit_paging(size_t size);
void check_two_processes(size_t size);
void check_datagram(size_t size);
void check_rdma_cm(size_t size);

#endif
