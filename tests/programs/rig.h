/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the test programs share.  Every helper exits if it fails. */
#ifndef RIG_H
#define RIG_H

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#define DEADLINE_SECONDS 60
#define PORT 1
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define PAGE 4096
#define HUGE_PAGE (2 * MIB)
#define QKEY 0x1234abcd
#define MAX_SGE 4
#define MAX_INLINE 256
#define RNR_FOR_EVER 7
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
                    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK(condition) \
    ((condition) ? (void)0 : fail(__FILE__, __LINE__, "not so: %s", #condition))
#define CHECK_EQ(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, actual, expected)

/* Defines a case.  The guest tests find the names by this macro. */
#define CASE(name)                                                  \
    static void name(void);                                         \
    static void __attribute__((constructor)) register_##name(void)  \
    {                                                               \
        add_case(#name, name);                                      \
    }                                                               \
    static void name(void)

/* Zero in a field chooses its default. */
typedef struct LinkOptions {
    enum ibv_qp_type type;
    enum ibv_mtu mtu;
    /* Rights that the responder's QP withholds. */
    int denied;
    bool no_rnr_retry;
    uint8_t timeout;
    /* Reads and atomics in flight. */
    int reads;
    /* Where the responder takes its receives from. */
    struct ibv_srq *srq;
} LinkOptions;

/* Two connected QPs, each with one CQ. */
typedef struct Link {
    struct ibv_qp *requester, *responder;
} Link;

typedef struct Xrc {
    struct ibv_xrcd *domain;
    struct ibv_qp *initiator, *target;
    struct ibv_srq *srq;
    struct ibv_cq *recv_cq;
    uint32_t srq_number;
} Xrc;

extern struct ibv_context *context;
extern struct ibv_pd *pd;

void add_case(const char *name, void (*run)(void));
void fail(const char *file, int line, const char *format, ...)
    __attribute__((noreturn, format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *what,
                 long long actual, long long expected);

struct ibv_context *open_device(void);
struct ibv_ah_attr own_address(void);
/* Takes a QP from RESET to RTS.  This one returns 0 or an error number. */
int qp_try_connect(struct ibv_qp *qp, struct ibv_qp *peer,
                   struct ibv_ah_attr address, LinkOptions options);
Link link_open(LinkOptions options);
Link link_connect(struct ibv_qp *requester, struct ibv_qp *responder,
                  LinkOptions options);
void link_close(Link link);
/* Leaves the QPs in RESET. */
Xrc xrc_open(void);
void xrc_close(Xrc xrc);
enum ibv_qp_state qp_state(struct ibv_qp *qp);
/* If VERBS_TEST_STEP is set, prints "at LABEL" and waits for a line. */
void checkpoint(const char *label);

/* Maps the first @window bytes of @fd over and over, aligned to a huge page. */
uint8_t *map_repeatedly(int fd, size_t window, size_t size);
/* Huge pages, of which the first @window bytes repeat. */
uint8_t *huge_buffer_new(size_t window, size_t size);
/* Returns a dma-buf, and in @view the same memory. */
int dmabuf_new(size_t size, uint8_t **view);

/* Registers @size bytes at @addr for paging; or every address, if @implicit. */
struct ibv_mr *paged_region_new(void *addr, size_t size, int access,
                                bool implicit);

/* Fresh pages that hold a pattern, different for each buffer. */
uint8_t *buffer_new(size_t size);
struct ibv_mr *region_new(size_t size, int access);
uint8_t *snapshot(const struct ibv_mr *mr);
struct ibv_sge slice(const struct ibv_mr *mr, size_t offset, size_t length);

/* A signalled request; @remote may be NULL for a send. */
struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *local,
                           int count, const struct ibv_sge *remote);
void post_send(struct ibv_qp *qp, struct ibv_send_wr wr);
void post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge *list, int count);
void post_srq_recv(struct ibv_srq *srq, uint64_t id, struct ibv_sge *list,
                   int count);
enum ibv_wc_status next_status(struct ibv_qp *qp);
/* Writes to @remote, which must then be found at @lands if that succeeds. */
enum ibv_wc_status try_write(struct ibv_sge remote, const void *lands);

bool event_is_pending(int milliseconds);
/* Waits for the next asynchronous event, which must be this one. */
void expect_event(const void *object, enum ibv_event_type type);

/* Waits for the QP's next completion, which must have this status. */
#define EXPECT(qp, status) expect(__FILE__, __LINE__, qp, status)
struct ibv_wc expect(const char *file, int line, struct ibv_qp *qp,
                     enum ibv_wc_status status);

#endif
