/* weft route: changes and lists the routes of a running puller. */
#include <poll.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "cli/service.h"
#include "service/routing.h"
#include "service/service.h"

static const char help[] =
    "Usage: weft route add NAME [URL] [OPTION]...\n"
    "       weft route rm NAME [OPTION]...\n"
    "       weft route ls [OPTION]...\n"
    "\n"
    "Changes what a running 'weft pull --control-token-file' mirrors, and disturbs no other flow.\n"
    "'add' sets the route of that name, and says what its server answers. Without a URL, the\n"
    "flows come from the servers that the puller discovers. 'rm' also removes the route's "
    "mirrors.\n"
    "\n"
    "      --id UUID                  mirror this flow (default: all); these three add up\n"
    "      --label PATTERN            those with such a label, as in 'Camera *'\n"
    "      --group PATTERN            those with such a group hint\n"
    "      --none                     no flow but those, even if none is given\n"
    "      --discover dns:NAME|mdns   from the servers that are found there\n"
    "      --domain PATH              into this one of the puller's domains, if it has several\n"
    "      --puller URL               the puller's --listen (default: http://127.0.0.1:7460)\n"
    "      --control-token-file FILE  its control token\n"
    "      --token-file FILE          or its ordinary token, which is enough for 'ls'\n"
    "      --tls                      reach the puller by https\n"
    "      --ca-file FILE             the same, trusting only this certificate or authority\n"
    "      --json                     print JSON\n"
    "\n"
    "Example:\n"
    "  weft route add cameras http://studio:7460 --label 'Camera *' --control-token-file control\n";

enum {
    ANSWER_POLLS = 20,
    ANSWER_POLL_MS = 100,
};

struct route_call {
    json_t *puller, *route;
    const char *action;
    char path[LIMIT_NAME + 16];
    bool json;
};

/* An answer comes from another program, so its text is cleaned before it is printed. */
static void print_text(const char *before, const char *text, const char *after)
{
    char clean[1024];

    if (text && *text)
        printf("%s%s%s", before, text_printable(clean, sizeof clean, text), after);
}

static void print_list(const json_t *route, const char *key, const char *before)
{
    const json_t *item;
    size_t i;

    json_array_foreach (json_object_get(route, key), i, item)
        print_text(before, json_string_value(item), "'");
}

static void print_route(const json_t *report)
{
    const json_t *route = json_object_get(report, "route");
    const size_t flows = json_array_size(json_object_get(report, "flows"));

    print_text("", text_of(report, "name"), ":");
    print_text(" from ", text_of(route, "url"), "");
    print_text(" from ", text_of(route, "discover"), "");
    print_text(" into ", text_of(route, "domain"), "");
    print_list(route, "ids", " id '");
    print_list(route, "labels", " label '");
    print_list(route, "groups", " group '");
    print_text("\n    ", text_of(report, "state"), "");
    printf(", %zu flow%s", flows, flows == 1 ? "" : "s");
    print_text(": ", text_of(report, "reason"), "");
    print_text("\n    ", text_of(report, "notice"), "");
    putchar('\n');
}

/* The puller answers before it has heard from the server, which is what the user wants to know. */
static json_t *await_server(const struct route_call *call, json_t *report)
{
    for (int i = 0; i < ANSWER_POLLS; i++) {
        if (json_array_size(json_object_get(report, "flows")) > 0 || *text_of(report, "notice") ||
            strcmp(text_of(report, "state"), "refused") == 0)
            break;
        poll(NULL, 0, ANSWER_POLL_MS);
        json_t *later = service_ask(call->puller, "GET", call->path, NULL);
        if (!later)
            break;
        json_decref(report);
        report = later;
    }
    return report;
}

static void print_answer(const struct route_call *call, const json_t *answer)
{
    const json_t *routes = json_object_get(answer, "routes");

    for (size_t i = 0; i < json_array_size(routes); i++)
        print_route(json_array_get(routes, i));
    if (routes && json_array_size(routes) == 0)
        cli_note("there are no routes");
    if (strcmp(call->action, "add") != 0)
        return;
    print_route(answer);
    fflush(stdout);
    if (!flag_of(answer, "stored"))
        cli_note("the puller has no --state, so the route lasts only until it stops");
}

static int act(const struct route_call *call)
{
    const bool adds = strcmp(call->action, "add") == 0;
    const char *method = adds ? "PUT" : strcmp(call->action, "rm") == 0 ? "DELETE" : "GET";
    json_t *answer = service_ask(call->puller, method, call->path, adds ? call->route : NULL);

    if (!answer)
        return cli_fail("%s", weft_last_error());
    if (adds)
        answer = await_server(call, answer);
    if (call->json) {
        cli_print_json(answer);
        return CLI_OK;
    }
    print_answer(call, answer);
    json_decref(answer);
    return CLI_OK;
}

static int parse_operands(int count, char **operands, struct route_call *call)
{
    call->action = count > 0 ? operands[0] : "";
    const bool adds = strcmp(call->action, "add") == 0, lists = strcmp(call->action, "ls") == 0;
    const int most = adds ? 3 : lists ? 1 : 2;

    if (!adds && !lists && strcmp(call->action, "rm") != 0)
        return cli_usage("give add, rm or ls");
    if (count > most)
        return cli_usage("unexpected argument '%s'", operands[most]);
    if (!lists && count < 2)
        return cli_usage("give the route's name");
    if (!lists && !routing_name_is_valid(operands[1]))
        return cli_usage("%s", weft_last_error());
    if (!adds && json_object_size(call->route) > 0)
        return cli_usage("only 'add' takes the flags that describe a route");
    snprintf(call->path, sizeof call->path, "/v1/routes%s%s", lists ? "" : "/",
             lists ? "" : operands[1]);
    return count < 3 || service_set(call->route, "url", operands[2]) ? CLI_OK : CLI_USAGE;
}

static int parse(int argc, char **argv, struct route_call *call)
{
    bool tls = false, none = false;
    const struct cli_flag flags[] = {
        {"id", APPENDS(call->route, "ids")},
        {"label", APPENDS(call->route, "labels")},
        {"group", APPENDS(call->route, "groups")},
        {"none", .given = &none},
        {"discover", SETS(call->route, "discover")},
        {"domain", SETS(call->route, "domain")},
        {"puller", SETS(call->puller, "url")},
        {"control-token-file", SETS(call->puller, "token_file")},
        {"token-file", SETS(call->puller, "token_file")},
        {"tls", .given = &tls},
        {"ca-file", SETS(call->puller, "ca_file")},
        {"json", .given = &call->json},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (tls)
        json_object_set_new(call->puller, "tls", json_true());
    if (none)
        json_object_set_new(call->route, "none", json_true());
    if (!service_check_url(call->puller))
        return cli_usage("%s", weft_last_error());
    return parse_operands(argc - optind, argv + optind, call);
}

static int run(int argc, char **argv)
{
    struct route_call call = {.puller = json_pack("{ss}", "url", "127.0.0.1"),
                              .route = json_object()};
    int status = parse(argc, argv, &call);

    if (status == CLI_OK)
        status = act(&call);
    json_decref(call.puller);
    json_decref(call.route);
    return status;
}

const struct command command_route = {
    .name = "route",
    .summary = "change what a running puller mirrors",
    .help = help,
    .run = run,
};
