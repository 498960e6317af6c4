/* weft status: prints what a running `serve` or `pull` is doing. */
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "cli/service.h"
#include "replicate/oper_status.h"
#include "service/local_status.h"
#include "service/service.h"

static const char help[] =
    "Usage: weft status [URL|DOMAIN] [OPTION]...\n"
    "\n"
    "Prints the flows of 'weft serve' or 'weft pull', with their links and each peer's clock "
    "skew.\n"
    "DOMAIN is a path with a slash first, or with './', and means the puller on this host that\n"
    "fills it, which needs no --listen. The default is http://127.0.0.1:7460, or else this host's\n"
    "only puller. It exits with 1 if a server does not answer or cannot list all its flows, or if\n"
    "a flow or link is in one of the last four states. Both ends keep trying in those.\n"
    "\n"
    "  live         media arrived lately, whole and in time\n"
    "  source idle  all is ready, and the source has nothing to send\n"
    "  standby      a link to a backup source\n"
    "  available    a placeholder, which is pulled on demand, that nobody reads\n"
    "  ended        the writer ended cleanly in the last five minutes\n"
    "  degraded     media is lost, late or made up, or a path is down; a remedy follows\n"
    "  connecting   the server or the link is not up\n"
    "  refused      a wrong token, a loop, a clash, or no provider in common\n"
    "  failed       anything else, such as a full domain\n"
    "\n"
    "  -w, --watch              print it afresh every second\n"
    "      --token-file FILE    the server's token\n"
    "      --tls                reach an mxl:// address by https\n"
    "      --ca-file FILE       the same, trusting only this certificate or authority\n"
    "      --json               print JSON\n"
    "\n"
    "Example:\n"
    "  weft status http://studio:7460 --token-file token --watch\n";

enum {
    WATCH_EVERY_MS = 1000,
    LABEL_WIDTH_MAX = 64,
    STATE_WIDTH = 11,
};

struct status_call {
    json_t *server;
    const char *domain; /* as given, or NULL */
    bool watch, json, has_no_operand;
};

/* A status comes from another program, so its text is cleaned before it is printed. */
struct printable_text {
    char text[1024];
};

static struct printable_text show(const json_t *object, const char *key)
{
    struct printable_text shown;

    text_printable(shown.text, sizeof shown.text, text_of(object, key));
    return shown;
}

/* Counts characters, which equals the columns for most scripts. */
static int width_of(const char *text)
{
    int width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void print_cell(const char *text, int width)
{
    printf("%s%*s  ", text, MAX(width - width_of(text), 0), "");
}

static bool has_trouble(const json_t *object)
{
    return *text_of(object, "trouble");
}

/* An entry of "domains" has no state, and is healthy unless it has trouble. */
static bool is_healthy(const json_t *object)
{
    const char *state = text_or_null(object, "state");

    return !has_trouble(object) && (!state || strcmp(state, state_name(STATE_CONNECTED)) == 0 ||
                                    !state_is_fault(state_by_name(state)));
}

static void print_state(const json_t *object, int width)
{
    const char *state = text_of(object, "state");
    const bool is_active = strcmp(state, "live") == 0 || strcmp(state, "connected") == 0;
    const bool colours = isatty(STDOUT_FILENO) && !getenv("NO_COLOR");

    if (colours)
        printf("\033[%dm", !is_healthy(object) ? 31 : is_active ? 32 : 33);
    printf("%-*s%s", width, show(object, "state").text, colours ? "\033[m" : "");
}

static void print_measure(const json_t *object, const char *key, const char *before,
                          const char *after)
{
    const json_t *value = json_object_get(object, key);

    /* Adding 0 makes 0.0 of -0.0. */
    if (json_is_number(value))
        printf("%s%.1f%s", before, round(json_number_value(value) * 10) / 10 + 0.0, after);
}

/* Ends the line. No entry has both a reason and trouble. */
static void print_reason(const json_t *object)
{
    const char *key = has_trouble(object) ? "trouble" : "reason";

    printf("%s%s\n", *text_of(object, key) ? ": " : "", show(object, key).text);
}

static void print_peers(const json_t *status)
{
    const json_t *each;
    size_t i;

    json_array_foreach (json_object_get(status, "domains"), i, each) {
        printf("serving %s", show(each, "domain").text);
        print_reason(each);
    }
    json_array_foreach (json_object_get(status, "pullers"), i, each) {
        printf("pulled by %s (%s)", show(each, "name").text, show(each, "address").text);
        print_measure(each, "skew_ms", ", clock skew ", " ms");
        if (json_number_value(json_object_get(each, "silent_ms")) > WATCH_EVERY_MS)
            print_measure(each, "silent_ms", ", silent for ", " ms");
        putchar('\n');
    }
    json_array_foreach (json_object_get(status, "sources"), i, each) {
        printf("pulling %s into %s, ", show(each, "url").text, show(each, "domain").text);
        print_state(each, 0);
        print_measure(each, "skew_ms", ", clock skew ", " ms");
        print_reason(each);
    }
}

static void print_notices(const json_t *status)
{
    const json_t *reload = json_object_get(status, "reload"), *each;
    char text[1024];
    size_t i;

    json_array_foreach (json_object_get(status, "discovery"), i, each) {
        printf("discovering %s for %s, %" PRIu64 " found", show(each, "discover").text,
               show(each, "domain").text, count_in(each, "servers"));
        print_reason(each);
    }
    json_array_foreach (json_object_get(status, "notices"), i, each)
        if (json_is_string(each))
            puts(text_printable(text, sizeof text, json_string_value(each)));
    if (*text_of(reload, "error"))
        printf("the last reload failed, so the earlier settings hold: %s\n",
               show(reload, "error").text);
}

static void print_bandwidth(const json_t *bandwidth)
{
    const double booked = json_number_value(json_object_get(bandwidth, "booked_bits_per_second"));
    const double most = json_number_value(json_object_get(bandwidth, "max_bits_per_second"));

    if (most > 0)
        printf("pulling %.1f Mbit/s, of at most %.1f\n", booked / 1e6, most / 1e6);
}

static void print_nmos(const json_t *nmos)
{
    const json_t *each;
    size_t i;

    if (!nmos)
        return;
    printf("NMOS registry %s, ", show(nmos, "url").text);
    print_state(nmos, 0);
    print_reason(nmos);
    json_array_foreach (json_object_get(nmos, "receivers"), i, each) {
        printf("    receiver %s (%s), %s", show(each, "id").text, show(each, "label").text,
               show(each, "state").text);
        if (*text_of(each, "flow_id"))
            printf(", flow %s", show(each, "flow_id").text);
        print_reason(each);
    }
}

static bool nmos_is_healthy(const json_t *nmos)
{
    const json_t *receiver;
    size_t i;

    json_array_foreach (json_object_get(nmos, "receivers"), i, receiver)
        if (strcmp(text_of(receiver, "state"), state_name(STATE_FAILED)) == 0)
            return false;
    return is_healthy(nmos);
}

static void print_remedy(const json_t *object)
{
    if (*text_of(object, "remedy"))
        printf("    remedy: %s\n", show(object, "remedy").text);
}

static void print_link(const json_t *link, const json_t *flow)
{
    const bool is_outward = strcmp(text_of(link, "direction"), "initiator") == 0;

    printf("    %s %s", is_outward ? "to" : "from", show(link, "peer").text);
    if (*text_of(link, "provider"))
        printf(" on %s", show(link, "provider").text);
    printf(", %" PRIu64 " lost, ", count_in(link, "lost"));
    print_state(link, 0);
    print_reason(link);
    if (strcmp(text_of(link, "remedy"), text_of(flow, "remedy")) != 0)
        print_remedy(link);
}

/* Whether one of a flow's links gives the same reason, which is then printed only there. */
static bool has_reason_of_link(const json_t *flow)
{
    const json_t *link;
    size_t i;

    json_array_foreach (json_object_get(flow, "links"), i, link)
        if (*text_of(link, "reason") && strstr(text_of(flow, "reason"), text_of(link, "reason")) &&
            strcmp(text_of(flow, "cause"), text_of(link, "cause")) == 0)
            return true;
    return false;
}

static void print_end_time(const json_t *flow)
{
    const time_t ended_at = (time_t)count_in(flow, "ended_at");
    struct tm local;
    char text[16];

    if (ended_at && localtime_r(&ended_at, &local) && strftime(text, sizeof text, "%T", &local))
        printf("  at %s", text);
}

/* Such as "3 flows: 2 live, 1 degraded". */
static void print_summary(const json_t *flows)
{
    const char *separator = ":";

    printf("%zu flow%s", json_array_size(flows), json_array_size(flows) == 1 ? "" : "s");
    for (enum oper_state state = STATE_LIVE; state < STATE_CONNECTED; state++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(flows); i++)
            count += state_by_name(text_of(json_array_get(flows, i), "state")) == state;
        if (count == 0)
            continue;
        printf("%s %zu %s", separator, count, state_name(state));
        separator = ",";
    }
    putchar('\n');
}

static int widest(const json_t *flows, const char *key, int least)
{
    for (size_t i = 0; i < json_array_size(flows); i++) {
        const int width = width_of(show(json_array_get(flows, i), key).text);
        least = MAX(least, MIN(width, LABEL_WIDTH_MAX));
    }
    return least;
}

static void print_flows(const json_t *flows)
{
    const int label_width = widest(flows, "label", 5), format_width = widest(flows, "format", 6);
    const json_t *flow, *link;
    size_t i, j;

    print_summary(flows);
    printf("\n%-36s  %-*s  %-*s  %-*s  RATE AND LAG\n", "FLOW", label_width, "LABEL", format_width,
           "FORMAT", STATE_WIDTH, "STATE");
    json_array_foreach (flows, i, flow) {
        print_cell(show(flow, "id").text, 0);
        print_cell(show(flow, "label").text, label_width);
        print_cell(show(flow, "format").text, format_width);
        print_state(flow, STATE_WIDTH);
        if (state_has_media(state_by_name(text_of(flow, "state")))) {
            print_measure(flow, "rate", "  ", "/s");
            print_measure(flow, "lag_ms", "  ", " ms");
        }
        print_end_time(flow);
        if (*text_of(flow, "demand") && strcmp(text_of(flow, "demand"), "none") != 0)
            printf("  (%s)", show(flow, "demand").text);
        if (*text_of(flow, "reason") && !has_reason_of_link(flow))
            printf("  %s", show(flow, "reason").text);
        putchar('\n');
        json_array_foreach (json_object_get(flow, "links"), j, link)
            print_link(link, flow);
        print_remedy(flow);
    }
}

static bool all_are_healthy(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!is_healthy(json_array_get(list, i)))
            return false;
    return true;
}

static bool status_is_healthy(const json_t *status)
{
    const json_t *flows = json_object_get(status, "flows");

    for (size_t i = 0; i < json_array_size(flows); i++)
        if (!all_are_healthy(json_object_get(json_array_get(flows, i), "links")))
            return false;
    return all_are_healthy(flows) && all_are_healthy(json_object_get(status, "domains")) &&
           all_are_healthy(json_object_get(status, "discovery")) &&
           all_are_healthy(json_object_get(status, "sources")) &&
           nmos_is_healthy(json_object_get(status, "nmos"));
}

/* Finds the puller on this host that fills `domain`, or the only one if that is NULL. */
static json_t *fetch_local(const char *domain)
{
    char path[PATH_MAX];
    json_t *all = local_status_fetch_all(), *found = NULL, *each;
    json_t *wanted = domain && realpath(domain, path) ? text_json(path) : NULL;
    size_t i;

    json_array_foreach (all, i, each)
        if (!found && (domain ? json_has(json_object_get(each, "destinations"), wanted)
                              : json_array_size(all) == 1))
            found = json_incref(each);
    if (!found && domain)
        weft_error_set("no puller of yours on this host fills %s", domain);
    else if (!found && json_array_size(all) > 1)
        weft_error_set("this host has %zu pullers; give the domain of one", json_array_size(all));
    json_decref(wanted);
    json_decref(all);
    return found;
}

static json_t *fetch(const struct status_call *call)
{
    bool is_there;

    if (call->domain)
        return fetch_local(call->domain);
    json_t *status = service_fetch_status(call->server, &is_there);
    return is_there || !call->has_no_operand ? status : fetch_local(NULL);
}

static int print_once(const struct status_call *call)
{
    json_t *status = fetch(call);
    const json_t *flows = json_object_get(status, "flows");

    if (call->watch && !call->json)
        fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", stdout);
    fflush(stdout);
    if (!status)
        return cli_fail("%s", weft_last_error());

    const int result = status_is_healthy(status) ? CLI_OK : CLI_FAILED;
    if (call->json) {
        cli_print_json(status);
        return result;
    }
    printf("weft %s on %s\n", show(status, "version").text, show(status, "host").text);
    print_peers(status);
    print_bandwidth(json_object_get(status, "bandwidth"));
    print_nmos(json_object_get(status, "nmos"));
    print_notices(status);
    if (json_array_size(flows) > 0)
        print_flows(flows);
    else
        puts("no flows");
    if (count_in(status, "unlisted"))
        printf("and %" PRIu64 " more that are available\n", count_in(status, "unlisted"));
    fflush(stdout);
    json_decref(status);
    return result;
}

static int parse(int argc, char **argv, struct status_call *call)
{
    bool tls = false;
    const struct cli_flag flags[] = {
        {"watch", 'w', .given = &call->watch},
        {"json", .given = &call->json},
        {"token-file", SETS(call->server, "token_file")},
        {"tls", .given = &tls},
        {"ca-file", SETS(call->server, "ca_file")},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (tls)
        json_object_set_new(call->server, "tls", json_true());
    if (argc - optind > 1)
        return cli_usage("unexpected argument '%s'", argv[optind + 1]);
    call->has_no_operand = optind == argc;
    if (optind < argc && (*argv[optind] == '/' || *argv[optind] == '.')) {
        call->domain = argv[optind];
        return CLI_OK;
    }
    if (!service_set(call->server, "url", optind < argc ? argv[optind] : "127.0.0.1"))
        return CLI_USAGE;
    return service_check_url(call->server) ? CLI_OK : cli_usage("%s", weft_last_error());
}

static int watch(const struct status_call *call)
{
    cli_catch_signals();
    while (!cli_stopping() && !ferror(stdout)) {
        print_once(call);
        if (!cli_stopping())
            poll(NULL, 0, WATCH_EVERY_MS);
    }
    return CLI_OK;
}

static int run(int argc, char **argv)
{
    struct status_call call = {.server = json_object()};
    int status = parse(argc, argv, &call);

    if (status == CLI_OK)
        status = call.watch ? watch(&call) : print_once(&call);
    json_decref(call.server);
    return status;
}

const struct command command_status = {
    .name = "status",
    .summary = "show what a server or a puller is doing",
    .help = help,
    .run = run,
};
