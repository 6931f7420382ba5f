/*
 * A libqos driver for vcx: keys and queue pairs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_VERBS_H
#define VCX_DRIVER_VERBS_H

#include "qapi/qapi-types-rdma.h"
#include "qemu/timer.h"
#include "hw/rdma/vcx-devx.h"
#include "queues.h"

#define OWN_MAC     "\x02\x00\x00\x00\x00\x01"
#define PEER_MAC    "\x02\x00\x00\x00\x00\x02"
#define GID_SIZE    16

#define QKEY        0x11223344
#define USER_INDEX  0x5a5a

/* Close to the end of their range, so that every test sees PSNs wrap. */
#define FIRST_PSN   0xfffffe

enum {
    LOCAL_READ = 1 << VCX_MKEY_ACCESS_LOCAL_READ,
    LOCAL_WRITE = 1 << VCX_MKEY_ACCESS_LOCAL_WRITE,
    REMOTE_READ = 1 << VCX_MKEY_ACCESS_REMOTE_READ,
    REMOTE_WRITE = 1 << VCX_MKEY_ACCESS_REMOTE_WRITE,
    REMOTE_ATOMIC = 1 << VCX_MKEY_ACCESS_ATOMIC,
    ALL_RIGHTS = (1 << VCX_MKEY_ACCESS__MAX) - 1,
};

/* Indexes in the GID table.  The one for RoCE v1 is set only on demand. */
enum { GID_IPV4, GID_IPV6, GID_VLAN, GID_COUNT, GID_V1 = GID_COUNT };

#define VLAN_ID 7

extern const uint8_t own_gids[GID_V1 + 1][GID_SIZE];
extern const uint8_t peer_gids[GID_V1 + 1][GID_SIZE];

/* An adapter with RoCE on, and an EQ of each kind. */
typedef struct Verbs {
    Adapter *adapter;
    Ring events;
    Ring completions;
    uint32_t counters;
} Verbs;

Verbs verbs_open(Adapter *a);
/* Starts the command that fills an entry of the GID table. */
void begin_gid(Adapter *a, unsigned index);

/* Expects the event of a change of the link, and the port's new state. */
void expect_link(Verbs *v, bool up);

/* Reads one of the Q counters that all QPs share. */
#define COUNTER(v, name) \
    verbs_counter(v, (IfcField)IFC_FIELD(query_q_counter_out, name))
uint32_t verbs_counter(Verbs *v, IfcField counter);

/* Starts a CREATE_MKEY for a key that allows UMR, and returns its context. */
uint8_t *mkey_begin(Adapter *a, VcxMkeyMode mode, unsigned rights,
                    uint64_t start, uint64_t length, uint32_t octowords);
void mkc_set_rights(uint8_t *mkc, unsigned rights);

void append_klm(Adapter *a, uint32_t key, uint64_t addr, uint32_t len);
/* Takes what has been appended for the key's list, and returns the key. */
uint32_t mkey_finish(Adapter *a);

/* Returns a key with every right to every bus address. */
uint32_t open_key_new(Adapter *a);

/* Returns the key's entry in query-vcx-mkeys. */
QDict *mkey_query(Adapter *a, uint32_t key);

/* Memory behind an MTT key. */
typedef struct Region {
    Pages pages;
    uint64_t start;
    size_t length;
    uint32_t key;
} Region;

/* Has random contents, starts within a page, and has no key yet. */
Region region_alloc(Adapter *a, size_t length, unsigned page_shift);
Region region_new(Adapter *a, size_t length, unsigned rights);
/* Has all rights, and a PD of its own. */
Region region_in_other_pd(Adapter *a, size_t length);
void assert_same_bytes(const Region *a, size_t a_at, const Region *b,
                       size_t b_at, size_t len);

typedef struct QpOptions {
    uint8_t service;            /* MLX5_QPC_ST_* */
    bool unprivileged;
    uint32_t srq;
    uint32_t xrcd;
    /* Without one, the QP gets a send and a receive CQ of its own. */
    Ring *cq;
    bool wide_cqes;
    /* How many bytes may come with a CQE: 0, 32 or 64. */
    unsigned scatter;
    unsigned gid;
    unsigned rnr_retry;
    unsigned timeout;
    bool no_timeout;
    unsigned retries;
    bool no_retries;
    unsigned mtu;               /* MLX5_QPC_MTU_* */
    unsigned log_message;
    unsigned log_reads;
    unsigned log_ack_interval;
    unsigned ts_format;         /* MLX5_TIMESTAMP_FORMAT_* */
    unsigned denied;            /* REMOTE_* rights */
    /* On InfiniBand.  They also go into the addresses of its datagrams. */
    uint16_t lid;
    uint8_t path_bits;
    uint8_t level;
    bool has_grh;
    uint16_t pkey_index;
    bool poses_as_gsi;
    bool uses_reserved_key;
    uint32_t qkey;              /* if not QKEY */
    /* Of a DC initiator. */
    unsigned log_streams;
    unsigned log_failed_streams;
    bool copies;
    bool drains_on_mismatch;
    bool no_send_record;
} QpOptions;

#define QP_MTU          1024
#define QP_RETRIES      3
#define QP_RNR_TIMER    14
#define QP_RNR_NS       1280000
#define QP_TIMEOUT      14
/* How long the adapter really waits with that code. */
#define QP_TIMEOUT_NS   (71400LL * SCALE_US)
#define QP_LOG_ACK_INTERVAL 8
/* As rnr_retry. */
#define RETRY_FOREVER   7

typedef struct Qp {
    Verbs *verbs;
    QpOptions options;
    uint32_t number;
    WorkQueue sq;
    WorkQueue rq;
    Ring send_cq;
    Ring recv_cq;
} Qp;

Qp qp_new(Verbs *v, QpOptions options);
void qp_to_init(Qp *qp);
void qp_to_rtr(Qp *qp, const uint8_t *gid, uint32_t peer);
void qp_to_rts(Qp *qp);
void qp_connect(Qp *qp, const uint8_t *gid, uint32_t peer);
void qp_reset(Qp *qp);
void qp_join_group(const Qp *qp, const uint8_t *gid);
unsigned qp_state(Qp *qp);

/* Starts a transition that has room for an extension. */
void qp_begin_extended(Qp *qp, uint16_t opcode, uint64_t second_options);

/* Two QPs that are connected by loopback. */
typedef struct Pair {
    Qp near;
    Qp far;
} Pair;

Pair pair_new(Verbs *v, QpOptions options);

/* Posts a WRITE or READ of @len bytes between the starts of two regions. */
uint16_t post_rdma(Qp *qp, uint8_t opcode, const Region *local, uint32_t key,
                   uint64_t addr, uint32_t len);
uint16_t post_send(Qp *qp, const Region *local, uint32_t len);
void post_recv(Qp *qp, const Region *local, uint32_t len);

/* Adds the address of a UD or DC request.  A Q_Key is a key's upper half. */
void wqe_add_address(Wqe *wqe, const Qp *qp, const uint8_t *gid, uint32_t qpn,
                     uint64_t key);
/* Starts a UD send. */
Wqe datagram_new(Qp *qp, const uint8_t *gid, uint32_t qpn, uint32_t qkey);
/* Sends @len bytes of @data to a QP of the same adapter. */
void post_datagram(Qp *from, uint32_t qpn, uint32_t qkey, const Region *data,
                   size_t len);
/* Makes a UMR that stores the VCX_WQE_BLOCK bytes of @list in a key. */
Wqe umr_loading(uint32_t key, uint32_t octoword, const void *list);
/* Makes one that leaves only the first @count pages of @region present. */
Wqe umr_mapping(const Region *region, unsigned count);
/* Starts the command that answers a page fault. */
void begin_resume(Adapter *a, uint32_t token, bool error);

/* Checks that an adapter which has been brought up can move data. */
void expect_working(Adapter *a);
void expect_pair_working(Verbs *v, QpOptions options);

#endif
