/*
 * vcx fuzzing: the adapter under test, and running a script on it
 *
 * The stage is an adapter with objects of every kind.  A script is a fuzzer's
 * input, read as a series of moves.  A move is one action, such as a command.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FUZZ_STAGE_H
#define VCX_FUZZ_STAGE_H

#include "../driver/dc.h"
#include "../driver/ethernet.h"
#include "../driver/fabric.h"
#include "../driver/subnet.h"
#include "../driver/user.h"
#include "script.h"

#define STAGE_QPS       4
#define REMOTE_QPN      0x1234
#define STAGE_LID       4

enum {
    KEY_PINNED, KEY_PAGED, KEY_PIECES, KEY_SPARSE, KEY_FREE, KEY_DMA, KEY_COUNT
};

typedef struct Stage {
    Adapter *a;
    Script script;
    bool is_infiniband;
    Nic nic;
    Ring faults;
    Ring cq;
    /* All have the start and the length of the first, and its pages. */
    Region keys[KEY_COUNT];
    uint32_t xrcd;
    WorkQueue srq;
    WorkQueue xrc_srq;
    Qp qps[STAGE_QPS];
    /* What each QP would expect of a peer on the wire that loses nothing. */
    uint32_t psns[STAGE_QPS];
    EthQueue eth_sq;
    EthQueue eth_rq;
    unsigned reloads;

    /* These come with stage_extend(). */
    Qp dci;
    Qp dct;
    Pair copiers;
    uint32_t psv;
    User bystander;
    User intruder;

    /* The stage of a VF, which comes with stage_add_guest(). */
    struct Stage *guest;

    /* These come with stage_add_subnet(). */
    Node node;
    Member stranger;
} Stage;

/* Reads its own choices from the script.  The device may refuse any. */
typedef void Move(Stage *stage);

typedef struct Target {
    const char *name;
    const char *description;
    /* Ends with NULL. */
    Move *const *moves;
    const char *properties;
    /* What a reset leaves, such as rules and the link, is put back too. */
    bool restores_state;
    bool is_extended;
    bool has_guest;
    bool has_subnet;
    /* Only the intruder makes moves, so no other's object may change. */
    bool checks_isolation;
} Target;

#define TARGET_COUNT 9
extern const Target targets[TARGET_COUNT];

/* Brings the adapter up and makes its objects, as the script chooses. */
void stage_set(Stage *stage);
/* Adds processes, DC, device memory and a signature key. */
void stage_extend(Stage *stage);
/* Adds flow actions, a VF and the e-switch. */
void stage_add_guest(Stage *stage);
void stage_free_guest(Stage *stage);
/* Adds QPs 0 and 1, a switch that is set up, and another member. */
void stage_add_subnet(Stage *stage);
void expect_subnet_working(Adapter *a);
/* Returns the target's properties, with those of a fabric if it needs one. */
char *target_properties(const Target *target);
GPtrArray *history_new(void);
/* Returns what commands say of the objects that are not the intruder's. */
GBytes *describe_others(Stage *stage);
/* Resets the adapter, sets the stage, and plays a script to its end. */
void target_play(const Target *target, Adapter *a, const void *data,
                 size_t size);

/* The first QP is a member if it can be. */
extern const uint8_t group_gid[GID_SIZE];

RoceService service_of(const Qp *qp);
uint32_t wire_number(const Qp *qp);

Qp *take_qp(Stage *stage);
uint32_t take_length(Stage *stage);
/* Returns a key, and an address that it covers. */
uint32_t take_key(Stage *stage, uint64_t *addr);
/* Hands over the current command, and does not wait for the outcome. */
void submit_command(Stage *stage, size_t out_size);

/* commands.c */
Move repeat_command, new_command, access_register, resize_cq, damage_delivery,
     write_register, intrude;
uint16_t take_register(Script *script);
/* wqes.c */
Move post_request, post_umr, post_frame, post_receive, write_record, arm_cq,
     answer_page_fault, post_dc_request, post_layout, post_extended_request;
/* packets.c */
Move receive_packet, receive_dc_packet, receive_frame;
Frame take_frame(Stage *stage, bool outgoing);
/* card.c */
Move move_as_guest, disturb_guest, receive_tunnel, run_tool;
/* mads.c */
Move ask_own_agent, access_port, send_mad, receive_mad, receive_greeting,
     damage_switch;

#endif
