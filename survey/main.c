/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line of vcx-survey, and the loop that runs the probes. */
#include <getopt.h>
#include <setjmp.h>
#include <stdarg.h>

#include "pair.h"

/* Raise it when a field of the report changes its meaning. */
#define REPORT_VERSION 1
#define MOST_PROBES 256
#define DEFAULT_PATIENCE_SECONDS 10
#define MOST_PATIENCE_SECONDS 300
#define EXIT_USAGE 2
#define REQUESTER_FILL 0x5a
#define RESPONDER_FILL 0xc3

typedef struct Probe {
    char *name;
    void (*run)(void);
    bool chosen;
} Probe;

typedef struct Options {
    const char *device, *listen, *connect, *tcp_port;
    int port, gid_index;
} Options;

static const char usage[] =
    "Usage: vcx-survey [OPTION...] [PROBE...]\n"
    "Make mistakes with verbs, and print the adapter's answers as JSON.\n"
    "Without a PROBE, all are run.  Without -l or -c, both ends are here.\n"
    "\n"
    "  -d, --device NAME       the RDMA device (the first)\n"
    "  -i, --port N            its port (1)\n"
    "  -g, --gid-index N       the port's GID (0)\n"
    "  -l, --listen ADDRESS    be the responder, for one requester\n"
    "  -c, --connect ADDRESS   be the requester, and print the report\n"
    "  -p, --tcp-port N        where the two meet (18515)\n"
    "  -w, --patience SECONDS  how long an answer may take (10)\n"
    "      --list              print the names of the probes\n";

uint32_t patience_ms = DEFAULT_PATIENCE_SECONDS * MS_PER_SECOND;

static Probe probes[MOST_PROBES];
static unsigned probe_count;
static jmp_buf end_of_probe;

void die(const char *format, ...)
{
    char message[256];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    fprintf(stderr, "vcx-survey: %s\n", message);
    exit(EXIT_FAILURE);
}

void skip(const char *format, ...)
{
    char reason[256];
    va_list args;

    va_start(args, format);
    vsnprintf(reason, sizeof(reason), format, args);
    va_end(args);
    put_text("skipped", reason);
    longjmp(end_of_probe, true);
}

void add_probe(const char *name, void (*run)(void))
{
    char *hyphenated = strdup(name);

    if (!hyphenated || probe_count == MOST_PROBES) {
        die("there is no room for the probe %s", name);
    }
    for (char *c = hyphenated; *c; c++) {
        *c = *c == '_' ? '-' : *c;
    }
    probes[probe_count++] = (Probe) { .name = hyphenated, .run = run };
}

static void choose_probe(const char *name)
{
    for (unsigned i = 0; i < probe_count; i++) {
        if (!strcmp(probes[i].name, name)) {
            probes[i].chosen = true;
            return;
        }
    }
    die("there is no probe called %s; see --list", name);
}

static void run_probe(const Probe *probe)
{
    begin_object(probe->name);
    pair_plan();
    if (!setjmp(end_of_probe)) {
        probe->run();
    }
    end_object();
    pair_close();
    fflush(stdout);
}

/* Nothing in the report tells one host or card from another of its kind. */
static void report(bool runs_all)
{
    struct ibv_device_attr device;

    if (ibv_query_device(requester.end.context, &device)) {
        die("cannot query the device");
    }
    begin_object(NULL);
    put_text("format", "vcx-survey");
    put_number("version", REPORT_VERSION);
    put_number("vendor_id", device.vendor_id);
    put_number("vendor_part_id", device.vendor_part_id);
    put_text("firmware", device.fw_ver);
    put_number("active_mtu", mtu_bytes(requester_port().active_mtu));
    put_flag("loopback", is_loopback());
    begin_object("probes");
    for (unsigned i = 0; i < probe_count; i++) {
        if (runs_all || probes[i].chosen) {
            run_probe(&probes[i]);
        }
    }
    end_object();
    end_object();
}

static int number(const char *text, int least, int most)
{
    char *rest;
    long value = strtol(text, &rest, 10);

    if (rest == text || *rest || value < least || value > most) {
        die("'%s' is not a number from %d to %d", text, least, most);
    }
    return value;
}

static void take_option(Options *options, int letter)
{
    switch (letter) {
    case 'd':
        options->device = optarg;
        break;
    case 'i':
        options->port = number(optarg, 1, UINT8_MAX);
        break;
    case 'g':
        options->gid_index = number(optarg, 0, UINT8_MAX);
        break;
    case 'l':
        options->listen = optarg;
        break;
    case 'c':
        options->connect = optarg;
        break;
    case 'p':
        number(optarg, 1, UINT16_MAX);
        options->tcp_port = optarg;
        break;
    case 'w':
        patience_ms = number(optarg, 1, MOST_PATIENCE_SECONDS) * MS_PER_SECOND;
        break;
    case 'L':
        for (unsigned i = 0; i < probe_count; i++) {
            puts(probes[i].name);
        }
        exit(EXIT_SUCCESS);
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    default:
        fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
}

static Options parse_options(int argc, char **argv)
{
    static const struct option names[] = {
        { "device", required_argument, NULL, 'd' },
        { "port", required_argument, NULL, 'i' },
        { "gid-index", required_argument, NULL, 'g' },
        { "listen", required_argument, NULL, 'l' },
        { "connect", required_argument, NULL, 'c' },
        { "tcp-port", required_argument, NULL, 'p' },
        { "patience", required_argument, NULL, 'w' },
        { "list", no_argument, NULL, 'L' },
        { "help", no_argument, NULL, 'h' },
        {}
    };
    Options options = { .tcp_port = "18515", .port = 1 };
    int letter;

    while ((letter = getopt_long(argc, argv, "d:i:g:l:c:p:w:h", names,
                                 NULL)) != -1) {
        take_option(&options, letter);
    }
    for (int i = optind; i < argc; i++) {
        choose_probe(argv[i]);
    }
    if (options.listen && (options.connect || optind < argc)) {
        die("--listen cannot be used with --connect or a probe name");
    }
    return options;
}

static void open_side(Side *side, const Options *options, uint8_t fill)
{
    end_open(&side->end, options->device, options->port, options->gid_index,
             fill);
}

int main(int argc, char **argv)
{
    Options options = parse_options(argc, argv);

    if (options.connect) {
        responder.end.socket = tcp_connect(options.connect, options.tcp_port);
    } else {
        open_side(&responder, &options, RESPONDER_FILL);
    }
    if (options.listen) {
        tcp_serve(&responder.end, options.listen, options.tcp_port);
    } else {
        open_side(&requester, &options, REQUESTER_FILL);
        report(optind == argc);
    }
    if (fflush(stdout) || ferror(stdout)) {
        die("cannot write the report");
    }
    return EXIT_SUCCESS;
}
