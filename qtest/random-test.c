/*
 * vcx: seeded random input, which may be refused but must do no harm
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/verbs.h"

#define ROUNDS 3000

/* Small numbers name real objects and pass more checks than large ones. */
static uint8_t random_byte(void)
{
    return g_test_rand_int_range(0, g_test_rand_bit() ? 4 : 256);
}

static void mutate(uint8_t *bytes, size_t start, size_t end)
{
    for (int n = g_test_rand_int_range(1, 5); n; n--) {
        bytes[g_test_rand_int_range(start, end)] = random_byte();
    }
}

static void expect_alive(Adapter *a)
{
    ignore_log(a);
    adapter_bring_up(a);
    expect_working(a);
}

static GBytes *last_command(Adapter *a)
{
    return g_bytes_new(a->in, a->in_size);
}

static void run_short(Adapter *a)
{
    VcxCmdDescriptor descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);

    cmd_submit(a, 0, &descriptor);
    g_assert_cmphex(cmd_collect(a, 0), ==, VCX_DELIVERY_OK);
}

/* Valid commands, with a few bytes changed and under every opcode. */
static void test_commands(Adapter *a)
{
    g_autoptr(GPtrArray) seeds =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GArray) opcodes = g_array_new(false, false, sizeof(uint16_t));
    g_autoptr(QList) known = query(a->qts, "query-vcx-commands");
    Verbs v = verbs_open(a);
    QListEntry *entry;
    Qp qp;

    g_ptr_array_add(seeds, last_command(a));
    cq_new(&v.completions, (CqOptions) { 4 });
    g_ptr_array_add(seeds, last_command(a));
    region_new(a, 9000, ALL_RIGHTS);
    g_ptr_array_add(seeds, last_command(a));
    qp = qp_new(&v, (QpOptions) { });
    g_ptr_array_add(seeds, last_command(a));
    qp_to_init(&qp);
    g_ptr_array_add(seeds, last_command(a));
    CMD_BEGIN_FOR(a, SET_FLOW_TABLE_ENTRY, set_fte, 1);
    g_ptr_array_add(seeds, last_command(a));

    QLIST_FOREACH_ENTRY(known, entry) {
        QDict *command = qobject_to(QDict, entry->value);
        uint16_t opcode = qdict_get_try_int(command, "opcode", 0);

        if (!g_str_has_suffix(qdict_get_str(command, "name"), "_HCA")) {
            g_array_append_val(opcodes, opcode);
        }
    }

    for (int i = 0; i < 3 * ROUNDS; i++) {
        GBytes *seed = seeds->pdata[g_test_rand_int_range(0, seeds->len)];

        a->in_size = g_bytes_get_size(seed);
        memcpy(a->in, g_bytes_get_data(seed, NULL), a->in_size);
        mutate(a->in, VCX_CMD_HEADER_SIZE - 1, MIN(a->in_size, 300));
        if (i % 2) {
            CMD_SET(a, header, opcode, g_array_index(
                opcodes, uint16_t, g_test_rand_int_range(0, opcodes->len)));
        }
        run_short(a);
    }
    expect_alive(a);
}

static Wqe plausible_wqe(Qp *qp, const Region *region)
{
    static const uint8_t opcodes[] = {
        VCX_WQE_SEND, VCX_WQE_SEND_INVALIDATE, VCX_WQE_WRITE_IMMEDIATE,
        VCX_WQE_READ, VCX_WQE_FETCH_ADD, VCX_WQE_UMR,
    };
    uint8_t opcode = opcodes[g_test_rand_int_range(0, ARRAY_SIZE(opcodes))];
    Wqe wqe = wqe_new(opcode, region->key);

    if (opcode == VCX_WQE_UMR) {
        VcxUmrSeg seg = {
            .flags = g_test_rand_int() & (VCX_UMR_INLINE | VCX_UMR_OFFSET),
            .octowords = cpu_to_be16(g_test_rand_int_range(0, 3)),
            .mask = cpu_to_be64(BIT(g_test_rand_int_range(0, 30))),
        };

        wqe_add(&wqe, &seg, sizeof(seg));
        wqe.size += IFC_SIZE(mkc);
    } else if (qp->options.service == MLX5_QPC_ST_UD) {
        wqe = datagram_new(qp, own_gids[GID_IPV4], qp->number, QKEY);
    } else if (opcode >= VCX_WQE_WRITE && opcode != VCX_WQE_SEND) {
        wqe_add_remote(&wqe, region->key, region->start);
        wqe.size += opcode == VCX_WQE_FETCH_ADD ? sizeof(VcxAtomicSeg) : 0;
    }
    wqe_add_data(&wqe, region->key, region->start,
                 g_test_rand_bit() ? 8 : 3000);
    return wqe;
}

/* QPs that are connected to themselves, so one bad WQE hits both roles. */
static void test_wqes(Adapter *a)
{
    static const uint8_t services[] = {
        MLX5_QPC_ST_RC, MLX5_QPC_ST_UC, MLX5_QPC_ST_UD, MLX5_QPC_ST_XRC,
    };
    Verbs v = verbs_open(a);
    Ring cq = cq_new(&v.completions, (CqOptions) { 4, .ignore_overrun = true });
    Region region;
    Qp qp;

    for (int i = 0; i < ROUNDS; i++) {
        Wqe wqe;

        if (i % 4 == 0) {
            qp = qp_new(&v, (QpOptions) { services[i / 4 % 4], .cq = &cq });
            qp_connect(&qp, own_gids[GID_IPV4], qp.number);
            region = region_new(a, 3000, ALL_RIGHTS);
        }
        if (qp.options.service != MLX5_QPC_ST_XRC) {
            post_recv(&qp, &region, g_test_rand_int_range(1, 4000));
        }
        wqe = plausible_wqe(&qp, &region);
        if (g_test_rand_bit()) {
            mutate(wqe.bytes, 0, wqe.size);
        }
        sq_post(&qp.sq, wqe);
        step_clock(a, 10000000);
    }
    expect_alive(a);
}

static void test_registers(Adapter *a)
{
    Verbs v = verbs_open(a);

    pair_new(&v, (QpOptions) { });
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t page = g_test_rand_bit() ? a->uar
                                          : g_test_rand_int_range(1, 8192);
        uint32_t offset = g_test_rand_int_range(0, VCX_PAGE_SIZE - 8);
        uint8_t data[8] = { };

        if (i >= ROUNDS - 300) {
            page = 0;
            offset %= 2 * A_VCX_CMD_DOORBELL;
        }
        mutate(data, 0, sizeof(data));
        uar_write(a, page, offset, data, BIT(g_test_rand_int_range(0, 4)));
        qpci_memread(a->pci, a->bar, page * VCX_PAGE_SIZE + offset, data,
                     BIT(g_test_rand_int_range(0, 4)));
    }
    expect_alive(a);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("random/commands", test_commands, NULL);
    add_adapter_test("random/wqes", test_wqes, NULL);
    add_adapter_test("random/registers", test_registers, NULL);
    return g_test_run();
}
