/*
 * A libqos driver for vcx: the machine, commands, QMP and test cases
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_ADAPTER_H
#define VCX_DRIVER_ADAPTER_H

#include "libqtest.h"
#include "libqos/libqos-malloc.h"
#include "libqos/pci.h"
#include "qemu/units.h"
#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/vcx-wqe.h"

#define DEADLINE_US (30 * G_USEC_PER_SEC)

#define WAIT_UNTIL(condition)                                             \
    for (int64_t end_ = g_get_monotonic_time() + DEADLINE_US; !(condition); \
         g_usleep(100))                                                   \
        g_assert_cmpint(g_get_monotonic_time(), <, end_)

#define GUEST_MEMORY (256 * MiB)
#define NO_MEMORY 0xdead00000000

/* Room for any command that the tests send, with its list. */
#define COMMAND_ROOM (16 * 1024)

/* For a QEMU in this process, which has no monitor and does not run itself. */
typedef struct InProcess {
    void (*run_main_loop)(QTestState *qts);
    GByteArray *(*save)(void);
    bool (*load)(const GByteArray *state);
} InProcess;

typedef struct Adapter {
    QTestState *qts;
    const InProcess *in_process;
    QGuestAllocator memory;
    QPCIBus *bus;
    QPCIDevice *pci;
    QPCIBar bar;
    /* For a further function, the one that started QEMU. */
    struct Adapter *first;

    /* Our end of the netdev, or -1. */
    int wire;
    char *log_path;
    size_t log_read;
    /* See state_reload_if_asked(). */
    bool reloads;
    uint64_t steps;

    /* Has adapter_bring_up() choose the memory scheme of paging. */
    bool pages_by_memory;

    uint64_t queue;
    uint64_t mailboxes;
    uint8_t token;
    /* The user context that sends the commands, or 0 for the kernel. */
    uint16_t uid;
    /* The command that is being built, and the last answer. */
    uint8_t in[COMMAND_ROOM];
    size_t in_size;
    uint8_t out[COMMAND_ROOM];
    size_t answer_size;
    /* If there is one, it gets the input of each command as GBytes. */
    GPtrArray *history;

    /* Where the message of each MSI-X vector goes. */
    uint64_t messages;

    uint32_t uar;
    uint32_t pd;
    /* Reads and writes any bus address. */
    uint32_t dma_key;
} Adapter;

/* adapter.c */

/*
 * Starts QEMU, and leaves the adapter "vcx0" as it is at power-on.  After a
 * space, @properties may go on with other arguments for QEMU.
 */
void adapter_start(Adapter *a, const char *properties, bool with_wire);

/* The two halves of that, for a QEMU that is started in another way. */
char *adapter_arguments(const char *properties, int *wire, int *qemu_end);
void adapter_attach(Adapter *a);
void adapter_alloc_queue(Adapter *a);
/* Fails if the device has logged anything that was not expected. */
void adapter_stop(Adapter *a);

void adapter_enable_pci(Adapter *a);

uint32_t reg_read(Adapter *a, uint64_t offset);
void reg_write(Adapter *a, uint64_t offset, uint32_t value);
void uar_write(Adapter *a, uint32_t uar, uint32_t offset, const void *data,
               size_t len);

/* These move the virtual clock, and return its new time. */
int64_t step_clock(Adapter *a, int64_t nanoseconds);
int64_t set_clock(Adapter *a, int64_t time);
/* Returns whether @vector has fired since it was last asked about. */
bool take_interrupt(Adapter *a, unsigned vector);

/* Consumes the log so far, which must match the glob @pattern somewhere. */
void expect_log(Adapter *a, const char *pattern);
void expect_trace(Adapter *a, const char *pattern);
void ignore_log(Adapter *a);
char *take_log(Adapter *a);
unsigned count_in(const char *text, const char *word);
/* Switches the trace events that match a glob, which go to the log too. */
void set_tracing(Adapter *a, const char *events, bool on);

/* Returns zeroed guest memory. */
uint64_t guest_zalloc(Adapter *a, size_t size);

/* commands.c */

void cmd_alloc_queue(Adapter *a);
void adapter_set_queue(Adapter *a);

/* Starts a command in a->in.  CMD_SET() fills it, CMD_GET() reads a->out. */
#define CMD_BEGIN(a, opcode, layout) \
    cmd_begin(a, MLX5_CMD_OP_##opcode, IFC_SIZE(layout##_in))
#define CMD_SET(a, layout, field, value) \
    IFC_SET(layout##_in, (a)->in, field, value)
#define CMD_ADDR(a, layout, field) IFC_ADDR(layout##_in, (a)->in, field)
#define CMD_GET(a, layout, field) IFC_GET(layout##_out, (a)->out, field)

void cmd_begin(Adapter *a, uint16_t opcode, size_t size);
void cmd_append(Adapter *a, const void *data, size_t len);

/* The steps of a command, for tests that want to come between them. */
VcxCmdDescriptor cmd_prepare(Adapter *a, size_t out_size);
uint64_t cmd_mailbox(Adapter *a, bool output, unsigned block);
void cmd_submit(Adapter *a, unsigned slot, const VcxCmdDescriptor *descriptor);
bool cmd_is_done(Adapter *a, unsigned slot);
VcxDelivery cmd_collect(Adapter *a, unsigned slot);

VcxStatus cmd_try(Adapter *a);
void cmd_run(Adapter *a);

/* Runs a command that creates an object, and returns its number. */
uint32_t cmd_create(Adapter *a);

/* Starts a command whose third word names an object. */
void cmd_begin_for(Adapter *a, uint16_t opcode, size_t size, uint32_t number);
#define CMD_BEGIN_FOR(a, opcode, layout, number) \
    cmd_begin_for(a, MLX5_CMD_OP_##opcode, IFC_SIZE(layout##_in), number)

/* Expects the command to fail with @status and to say @why in the log. */
#define cmd_refused(a, status, why) do {            \
        g_assert_cmphex(cmd_try(a), ==, status);    \
        expect_log(a, why);                         \
    } while (0)

#define expect_syndrome(a, value) \
    g_assert_cmphex(CMD_GET(a, header, syndrome), ==, value)

/* Returns a page of capabilities: those in force, or else the most. */
uint8_t *query_caps(Adapter *a, unsigned page, bool current);

uint32_t alloc_pd(Adapter *a);
uint32_t alloc_uar(Adapter *a);

uint32_t pages_wanted(Adapter *a, unsigned stage);
/* Starts the command that gives them, and returns where the first is. */
uint64_t begin_lending(Adapter *a, uint32_t count);

/* Takes the function to its running state, and makes a UAR, PD and key. */
void adapter_bring_up(Adapter *a);

/* monitor.c */

/* Runs a query on the adapter, and returns its list. */
QList *query(QTestState *qts, const char *command);

/* Returns the first page of a listing, for a VF if @vf is not negative. */
QList *query_page(QTestState *qts, const char *topic, int vf);

/* Matches a member of one element of query-vcx-@topic against a glob. */
void expect_member(Adapter *a, const char *topic, unsigned index,
                   const char *name, const char *pattern);
void expect_in_rows(QList *list, unsigned index, const char *name,
                    const char *pattern);

/* Matches a QMP error's one line against a glob, and frees the error. */
void expect_error(QDict *error, const char *pattern);

uint64_t drop_count(Adapter *a, const char *direction, const char *cause);

/* Returns what counts against the property max-memory. */
uint64_t memory_used(Adapter *a);

/* It never fires, but makes the adapter build each frame of loopback. */
#define IDLE_PACKET_RULE "packet=tx,qp=0xffffff,drop"

void add_fault(QTestState *qts, const char *rule);
void clear_faults(QTestState *qts);

/* Returns the "count" or "failed" of a command or of "UMR". */
uint64_t command_count(QTestState *qts, const char *name, const char *member);

/* cases.c */

/* Fills @data from the test's random seed. */
void fill_random(void *data, size_t len);

typedef void AdapterTest(Adapter *a);

/* Adds a case that gets an adapter, with a wire, that has been brought up. */
void add_adapter_test(const char *name, AdapterTest *test,
                      const char *properties);

/* Like g_test_init(), but with a fixed seed unless one is given. */
void init_tests(int *argc, char ***argv);

#endif
