/*
 * What an NMOS registry and its Nodes answer, in turn. Each answer is its headers, a line with its
 * status, and its body; a form feed ends it. Whatever they say, only the registry and the listed
 * Nodes may be called, at the paths of their APIs, and all that is kept must be fit to show.
 */
#include <fnmatch.h>
#include <unistd.h>

#include "base/json_fields.h"
#include "fuzz/harness/fuzz.h"
#include "service/nmos/registry.h"

#define REGISTRY "http://registry:80/x-nmos/query/v1.3"

static struct fuzz_script script;
static size_t requests_past_end;

static void check_request(const struct nmos_request *request)
{
    char id[FLOW_ID_SIZE];

    if (strcmp(request->api, REGISTRY) == 0) {
        REQUIRE(!strpbrk(request->query, " #/%") && text_is_printable(request->query));
        return;
    }
    const char *host = strstr(request->api, "://");
    REQUIRE(host &&
            (strncmp(host, "://192.0.2.", 11) == 0 || strncasecmp(host, "://[2001:db8:", 13) == 0 ||
             strncasecmp(host, "://mixer:", 9) == 0 ||
             strncasecmp(host, "://mixer.local:", 15) == 0));
    REQUIRE(fnmatch("http*/x-nmos/connection/v1.*[0-9]", request->api, 0) == 0);
    REQUIRE(!strpbrk(request->api, "?#@% ") && !*request->query);
    REQUIRE(sscanf(request->path, "/single/receivers/%36[-0-9a-f]/", id) == 1 && id_read(id, id));
}

WRAPS(nmos_get);
bool __wrap_nmos_get(struct nmos_client *client, const struct nmos_request *request,
                     struct nmos_answer *answer)
{
    const char *feed = memchr(script.data, '\f', script.left);
    size_t size = feed ? (size_t)(feed - script.data) : script.left;
    const char *text = fuzz_take_bytes(&script, &size), *end = text + size, *line_end;

    check_request(request);
    *answer = (struct nmos_answer){0};
    REQUIRE(feed || ++requests_past_end < 100000);
    fuzz_take(&script, 1);
    for (; (line_end = memchr(text, '\n', (size_t)(end - text))); text = line_end + 1) {
        nmos_answer_take_header(answer, text, (size_t)(line_end - text));
        if (line_end - text != 3)
            continue;
        answer->status = strtol(text, NULL, 10);
        return nmos_answer_take_body(answer, request, line_end + 1, (size_t)(end - line_end - 1));
    }
    return oper_status_set(&answer->why, STATE_CONNECTING, "no answer");
}

/* This host is called mixer and has no address, so that the results are the same everywhere. */
WRAPS(getifaddrs);
int __wrap_getifaddrs(struct ifaddrs **interfaces)
{
    return -1;
}

WRAPS(gethostname);
int __wrap_gethostname(char *name, size_t size)
{
    return text_copy(name, size, "mixer") ? 0 : -1;
}

static bool has_demand(const struct nmos_registry *registry)
{
    bool has_flow = false;
    char id[FLOW_ID_SIZE];

    REQUIRE(text_is_printable(registry->status.reason));
    REQUIRE(registry->status.state == STATE_CONNECTED || *registry->status.reason);
    REQUIRE(registry->receivers.count <= NMOS_LIMIT_LOCAL);
    for (size_t i = 0; i < registry->receivers.count; i++) {
        const struct nmos_receiver *each = registry->receivers.items[i];
        const char *flow_id = each->connection.flow_id;
        REQUIRE(text_is_printable(each->label) && text_is_printable(each->trouble));
        REQUIRE(!*flow_id || (id_read(id, flow_id) && strcmp(id, flow_id) == 0));
        has_flow |= *flow_id != '\0';
    }
    return has_flow;
}

bool fuzz_one(const char *data, size_t size)
{
    json_t *listed = json_pack("[ss]", "192.0.2.0/24", "2001:db8::/32");
    struct nmos_registry registry;
    struct api_url url;
    bool is_taken = false;

    script = (struct fuzz_script){data, size};
    requests_past_end = 0;
    REQUIRE(api_url_of_registry(&url, "http://registry") && strcmp(url.text, REGISTRY) == 0);
    registry_open(&registry, &url, listed);
    for (uint64_t now = clock_now_ns(), round = 0; round < 20; round++) {
        now += (round % 8 == 7 ? 200 : 2) * NS_PER_S;
        registry_update(&registry, NULL, now);
        is_taken |= has_demand(&registry);
    }
    registry_close(&registry);
    json_decref(listed);
    return is_taken;
}

/* clang-format off */
#define ID(digit) "'0000000" #digit "-4455-4677-8899-AABBCCDDEEFF'"
#define PAGE(limit, until) "X-Paging-Limit: " #limit "\r\nX-Paging-Until: " #until ":0\r\n200\n"
#define RECEIVERS "[{'id': " ID(3) ", 'device_id': " ID(2) ", 'version': '1:0', 'label': 'In', " \
                  "'transport': 'urn:x-nmos:transport:mxl'}]\f"
#define DEVICES(host) "[{'id': " ID(2) ", 'node_id': " ID(1) ", 'controls': [{'type': " \
                      "'urn:x-nmos:control:sr-ctrl/v1.2', " \
                      "'href': '" host "/x-nmos/connection/v1.2/'}]}]\f"
#define NODES(host) "[{'id': " ID(1) ", 'api': {'endpoints': [{'host': '" host "'}]}}]\f"
#define ACTIVE "200\n{'master_enable': true, 'transport_params': " \
               "[{'mxl_flow_id': " ID(4) ", 'mxl_domain_id': 'auto'}]}\f"
#define CONSTRAINTS "200\n[{'mxl_domain_id': {'enum': [" ID(5) "]}, 'mxl_flow_id': {}}]\f"

void fuzz_seeds(void)
{
    fuzz_seed_json(PAGE(10, 3) RECEIVERS PAGE(10, 2) DEVICES("http://192.0.2.7:80")
                   PAGE(1, 1) NODES("192.0.2.7") PAGE(1, 3) "[]\f" ACTIVE CONSTRAINTS
                   PAGE(10, 3) "[]\f404\n\f");
    fuzz_seed_json("501\n\f501\n\f200\n" RECEIVERS "200\n" DEVICES("https://[2001:db8::7]/a")
                   "200\n" NODES("2001:db8::7") ACTIVE CONSTRAINTS "200\n[]\f401\n\f");
    fuzz_seed_json("200\n" RECEIVERS "200\n" DEVICES("http://Mixer") "200\n" NODES("mixer")
                   ACTIVE "200\n[{}]\f");
}
/* clang-format on */
