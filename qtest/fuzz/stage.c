/*
 * vcx fuzzing: the adapter under test, and running a script on it
 *
 * The stage is an adapter with objects of every kind.  A script is a fuzzer's
 * input, read as a series of moves.  A move is one action, such as a command.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "../driver/checked.h"
#include "../driver/state.h"
#include "stage.h"

#define REGION_SIZE     (3 * VCX_PAGE_SIZE)
/* What lies below belongs to the adapter, and outlasts a script. */
#define ARENA_START     (16 * MiB)
#define LOG_LONGEST_WAIT 29
#define MOST_MOVES      200
/* One costs as much as dozens of other moves. */
#define MOST_RELOADS    8

/* The memory is small enough that a script can use it up. */
#define PROPERTIES "max-memory=8M,blueflame=on,roce-v1=on,firmware-pages=2"

/* They leave things waiting, and spare the commands that set the stage. */
#define DELAYING_RULES                                                  \
    "packet=tx,,delay=1ms,,probability=0.3;packet=rx,,reorder,,every=3;"  \
    "wqe=read,,delay=1ms;page,,delay=1ms;cmd=QUERY_QP,,delay=1ms"

const uint8_t group_gid[GID_SIZE] = { [10] = 0xff, 0xff, 239, 0, 0, 1 };

static Region alias(Stage *stage, uint32_t key)
{
    Region region = stage->keys[KEY_PINNED];

    region.key = key;
    return region;
}

static void make_keys(Stage *stage)
{
    Adapter *a = stage->a;
    Region *keys = stage->keys;
    Pages pages = pages_new(a, VCX_PAGE_SHIFT, 0, REGION_SIZE);
    uint64_t start = pages.addresses[pages.count - 1];
    uint8_t *mkc;

    keys[KEY_PINNED] = (Region) { pages, start, REGION_SIZE };
    mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, start, REGION_SIZE, 4);
    IFC_SET(mkc, mkc, en_rinval, 1);
    pages_append(&pages);
    keys[KEY_PINNED].key = mkey_finish(a);

    /* Only its first page is there. */
    mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, start, REGION_SIZE, 4);
    pages.count = 1;
    pages_append(&pages);
    keys[KEY_PAGED] = alias(stage, mkey_finish(a));

    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, start, REGION_SIZE, 8);
    append_klm(a, keys[KEY_PINNED].key, start, 3);
    append_klm(a, a->dma_key, start, 2000);
    append_klm(a, keys[KEY_PAGED].key, start, REGION_SIZE);
    keys[KEY_PIECES] = alias(stage, mkey_finish(a));

    mkey_begin(a, VCX_MKEY_MODE_KSM, ALL_RIGHTS, start, REGION_SIZE, 1 << 20);
    append_klm(a, keys[KEY_PIECES].key, start, 0);
    keys[KEY_SPARSE] = alias(stage, mkey_finish(a));

    mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, start, REGION_SIZE,
                     1 << 16);
    IFC_SET(mkc, mkc, free, 1);
    keys[KEY_FREE] = alias(stage, mkey_finish(a));
    keys[KEY_DMA] = alias(stage, a->dma_key);
}

/* The two are connected to each other, or else both to the wire. */
static void make_pair(Stage *stage, Qp *qps)
{
    static const uint8_t services[] = {
        MLX5_QPC_ST_RC, MLX5_QPC_ST_UC, MLX5_QPC_ST_UD, MLX5_QPC_ST_XRC,
        MLX5_QPC_ST_QP1, MLX5_QPC_ST_REG_UMR,
    };
    Script *script = &stage->script;
    QpOptions options = { TAKE_ONE_OF(script, services), .cq = &stage->cq };
    uint8_t bits = take_byte(script);
    bool on_wire = extract8(bits, 0, 1);

    options.srq = extract8(bits, 1, 1) ? stage->srq.number : 0;
    options.unprivileged = extract8(bits, 2, 1);
    options.log_reads = extract8(bits, 3, 2);
    options.rnr_retry = extract8(bits, 5, 3);
    options.gid = take_choice(script, GID_V1 + 1);
    options.xrcd = stage->xrcd;
    options.lid = STAGE_LID + on_wire;

    qps[0] = qp_new(&stage->nic.v, options);
    qps[1] = qp_new(&stage->nic.v, options);
    for (int i = 0; i < 2; i++) {
        qp_connect(&qps[i], (on_wire ? peer_gids : own_gids)[options.gid],
                   on_wire ? REMOTE_QPN : qps[!i].number);
    }
}

static void make_ethernet(Stage *stage)
{
    Adapter *a = stage->a;
    uint32_t last = table_new(a, 2, 0);
    uint32_t root = table_new(a, 1, last);
    uint32_t spread;

    if (!stage->is_infiniband) {
        stage->eth_sq = sq_new(&stage->nic);
    }
    stage->eth_rq = rq_new(&stage->nic);
    begin_rss_tir(&stage->nic, &stage->eth_rq, 1);
    CMD_SET(a, create_tir, ctx.rx_hash_symmetric, take_flag(&stage->script));
    CMD_SET(a, create_tir, ctx.rx_hash_fn,
            take_choice(&stage->script, MLX5_RX_HASH_FN_TOEPLITZ + 1));
    spread = cmd_create(a);
    add_rule(a, root, (Rule) { 0, MATCH(cvlan_tag), 0, spread });
    add_rule(a, last, (Rule) { .tir = direct_tir(&stage->nic,
                                                 &stage->eth_rq) });
    set_root(a, root);
}

void stage_set(Stage *stage)
{
    Adapter *a = stage->a;
    Script *script = &stage->script;
    CqOptions cq = { .log_size = take_flag(script) ? 1 : 6 };

    cq.wide = take_flag(script);
    adapter_bring_up(a);
    stage->nic = nic_open(a);
    begin_gid(a, GID_V1);
    cmd_run(a);
    stage->faults = eq_new(a, take_flag(script) ? 0 : 3, 2,
                           BIT_ULL(VCX_EVENT_PAGE_FAULT));
    stage->cq = cq_new(&stage->nic.v.completions, cq);
    make_keys(stage);
    stage->xrcd = alloc_xrcd(a);
    stage->srq = rmp_new(a, VCX_PAGE_SHIFT, 0);
    stage->xrc_srq = xrc_srq_new(a, stage->xrcd, &stage->cq);
    for (int i = 0; i < STAGE_QPS; i += 2) {
        make_pair(stage, &stage->qps[i]);
        stage->psns[i] = stage->psns[i + 1] = FIRST_PSN;
    }
    if (stage->qps[0].options.service == MLX5_QPC_ST_UD) {
        qp_join_group(&stage->qps[0], group_gid);
    }
    make_ethernet(stage);
}

RoceService service_of(const Qp *qp)
{
    uint8_t service = qp->options.service;

    return service == MLX5_QPC_ST_RC ? ROCE_RC :
           service == MLX5_QPC_ST_UC ? ROCE_UC :
           service == MLX5_QPC_ST_XRC ? ROCE_XRC : ROCE_UD;
}

uint32_t wire_number(const Qp *qp)
{
    return qp->options.service == MLX5_QPC_ST_QP1 ? ROCE_GSI_QPN : qp->number;
}

Qp *take_qp(Stage *stage)
{
    return &TAKE_ONE_OF(&stage->script, stage->qps);
}

uint32_t take_length(Stage *stage)
{
    static const uint32_t lengths[] = {
        8, 0, 1, 100, QP_MTU, QP_MTU + 1, 2 * QP_MTU, 3 * QP_MTU, 5000,
        REGION_SIZE,
    };

    return TAKE_ONE_OF(&stage->script, lengths);
}

uint32_t take_key(Stage *stage, uint64_t *addr)
{
    static const uint32_t offsets[] = { 0, 1, VCX_PAGE_SIZE - 4,
                                        VCX_PAGE_SIZE };
    const Region *region = &TAKE_ONE_OF(&stage->script, stage->keys);

    *addr = region->start + TAKE_ONE_OF(&stage->script, offsets);
    return region->key;
}

void submit_command(Stage *stage, size_t out_size)
{
    VcxCmdDescriptor descriptor = cmd_prepare(stage->a, out_size);

    cmd_submit(stage->a, 0, &descriptor);
}

static void pass_time(Stage *stage)
{
    step_clock(stage->a,
               BIT(take_choice(&stage->script, LOG_LONGEST_WAIT + 1)));
}

static void outwait_checker(Stage *stage)
{
    step_clock(stage->a, LONGEST_WAIT_NS);
}

/* Fix up the checksum, as a forged state would. */
static void load_damaged_state(Script *script, const InProcess *qemu)
{
    g_autoptr(GByteArray) state = qemu->save();
    g_autoptr(GByteArray) damaged = g_byte_array_new();
    Envelope *envelope;

    g_byte_array_append(damaged, state->data, state->len);
    envelope = state_envelope(damaged, ADAPTER_SECTION);
    take_damage(script, envelope->contents,
                MIN(envelope_size(envelope), MOST_CHOICES));
    envelope_seal(envelope);
    if (!qemu->load(damaged)) {
        /* Whatever the adapter has saved, it must take back. */
        g_assert_true(qemu->load(state));
    }
}

/* A QEMU of its own would exit at the first state that it refuses. */
static void reload(Stage *stage)
{
    if (stage->reloads++ >= MOST_RELOADS) {
        return;
    }
    if (stage->a->in_process) {
        load_damaged_state(&stage->script, stage->a->in_process);
    } else {
        state_reload(stage->a);
    }
}

const Target targets[TARGET_COUNT] = {
    {
        "commands", "firmware commands and registers, amid traffic",
        (Move *const[]) {
            repeat_command, new_command, repeat_command, new_command,
            access_register, resize_cq, damage_delivery, write_register,
            post_request, post_receive, post_frame, receive_frame, pass_time,
            NULL
        },
        PROPERTIES,
    }, {
        "wqes", "send, receive, UMR and Ethernet WQEs",
        (Move *const[]) {
            post_request, post_receive, post_umr, post_frame, write_record,
            arm_cq, answer_page_fault, pass_time, NULL
        },
        PROPERTIES,
    }, {
        "packets", "RoCE packets and Ethernet frames from the wire",
        (Move *const[]) {
            receive_packet, receive_packet, receive_frame, post_receive,
            post_request, answer_page_fault, pass_time, NULL
        },
        PROPERTIES,
    }, {
        "checked", "commands, WQEs and packets, with the checker on",
        (Move *const[]) {
            post_request, post_request, post_receive, post_umr, receive_packet,
            write_record, answer_page_fault, repeat_command, new_command,
            pass_time, outwait_checker, outwait_checker, NULL
        },
        PROPERTIES ",check=on",
    }, {
        "state", "damaged saved states, and what the adapter then does",
        (Move *const[]) {
            reload, reload, post_request, post_request, post_receive, post_umr,
            post_frame, receive_packet, receive_frame, answer_page_fault,
            repeat_command, new_command, arm_cq, pass_time, outwait_checker,
            NULL
        },
        PROPERTIES ",check=on,faults='" DELAYING_RULES "'",
        .restores_state = true,
    }, {
        "devx", "a process's commands, which must change nothing of others",
        (Move *const[]) { intrude, NULL },
        PROPERTIES,
        .is_extended = true,
        .checks_isolation = true,
    }, {
        "extensions", "DC, signatures and memcpy, with damaged saved states",
        (Move *const[]) {
            post_dc_request, post_dc_request, receive_dc_packet,
            receive_dc_packet, post_layout, post_extended_request, post_request,
            post_receive, answer_page_fault, repeat_command, intrude, pass_time,
            reload, NULL
        },
        PROPERTIES,
        .restores_state = true,
        .is_extended = true,
    }, {
        "card", "a VF, steering and tools, with damaged saved states",
        (Move *const[]) {
            move_as_guest, move_as_guest, move_as_guest, repeat_command,
            repeat_command, new_command, post_frame, post_request, post_receive,
            receive_frame, receive_tunnel, receive_packet, access_register,
            run_tool, disturb_guest, pass_time, reload, NULL
        },
        PROPERTIES ",vfs=1,faults='packet=tx,,mark,,every=3;"
                   "packet=rx,,delay=1ms,,every=4'",
        .restores_state = true,
        .has_guest = true,
    }, {
        "mads", "InfiniBand's management datagrams, at a port and a switch",
        (Move *const[]) {
            send_mad, send_mad, send_mad, ask_own_agent, receive_mad,
            receive_greeting, damage_switch, post_request, post_receive,
            repeat_command, access_register, access_port, pass_time, reload,
            NULL
        },
        PROPERTIES ",link=ib,ib-virt=on",
        .restores_state = true,
        .has_subnet = true,
    },
};

GPtrArray *history_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

void target_play(const Target *target, Adapter *a, const void *data,
                 size_t size)
{
    g_autoptr(GPtrArray) history = history_new();
    g_autofree Stage *stage = g_new0(Stage, 1);
    g_autoptr(GByteArray) first = target->restores_state && a->in_process ?
                                  a->in_process->save() : NULL;
    g_autoptr(GBytes) others = NULL;
    QGuestAllocator lasting = a->memory;
    size_t count = 0;

    while (target->moves[count]) {
        count++;
    }
    /* The same addresses each time, so that a script does the same again. */
    alloc_init(&a->memory, ALLOC_NO_FLAGS, ARENA_START, GUEST_MEMORY,
               VCX_PAGE_SIZE);
    a->token = 0;
    a->history = history;
    stage->a = a;
    stage->is_infiniband = target->has_subnet;
    stage->script = (Script) { data, size };
    stage_set(stage);
    if (target->is_extended) {
        stage_extend(stage);
    }
    if (target->has_guest) {
        stage_add_guest(stage);
    }
    if (target->has_subnet) {
        stage_add_subnet(stage);
    }
    others = target->checks_isolation ? describe_others(stage) : NULL;

    for (int i = 0; stage->script.left && i < MOST_MOVES; i++) {
        target->moves[take_choice(&stage->script, count)](stage);
        if (a->in_process) {
            a->in_process->run_main_loop(a->qts);
        }
        wire_discard(a);
    }
    if (others) {
        g_autoptr(GBytes) now = describe_others(stage);

        g_assert_true(g_bytes_equal(now, others));
    }

    /* This resets the function. */
    adapter_set_queue(a);
    g_assert_true(!first || a->in_process->load(first));
    if (target->has_guest) {
        stage_free_guest(stage);
    }
    if (target->has_subnet) {
        member_vanish(&stage->stranger);
    }
    a->history = NULL;
    alloc_destroy(&a->memory);
    a->memory = lasting;
}
