/* The service's configuration. The files that it names are not opened; the text is also a token. */
#include "base/json_fields.h"
#include "client/id.h"
#include "fuzz/harness/fuzz.h"
#include "service/pull_settings.h"
#include "service/routing.h"
#include "service/service.h"
#include "service/settings.h"

static void check_source(json_t *entry)
{
    json_t *tokenless = json_copy(entry);
    char again[FLOW_ID_SIZE];
    struct pull_settings source;

    json_object_del(tokenless, "token_file");
    REQUIRE(pull_settings_read(&source, tokenless));
    const char *server = source.url.server;
    const bool tls = strncmp(server, "https://", 8) == 0;
    const bool has_url = text_or_null(entry, "url");
    REQUIRE(has_url ? tls || strncmp(server, "http://", 7) == 0 : !*server);
    REQUIRE(!has_url || !*source.discovery.name);
    REQUIRE(!has_url || tls || !(flag_of(entry, "tls") || text_or_null(entry, "ca_file")));
    REQUIRE(text_is_printable(server) && !strpbrk(server + 8, " /?#@"));
    for (size_t i = 0; i < source.selection.ids.count; i++) {
        const char *id = source.selection.ids.items[i];
        REQUIRE(id_read(again, id) && strcmp(again, id) == 0);
        REQUIRE(selection_matches(&source.selection, again, "Camera 1", "Studio:Video"));
    }
    pull_settings_free(&source);
    json_decref(tokenless);
}

/* Whatever a route says, its domain and its files are ones that the settings name. */
static void check_route(json_t *route)
{
    json_t *settings = json_pack("{s[{ss ss ss}]}", "pull", "discover", "mdns", "domain", "/d",
                                 "token_file", "/t");
    unsigned refusal;
    json_t *entry = routing_complete(settings, route, &refusal);

    if (entry) {
        REQUIRE(strcmp(text_of(entry, "domain"), "/d") == 0 && !json_object_get(entry, "ca_file"));
        REQUIRE(strcmp(text_of(entry, "token_file"), "/t") == 0);
        check_source(entry);
    }
    json_decref(entry);
    json_decref(settings);
}

static void check(const json_t *settings)
{
    const char *listen = settings_listen(settings);
    struct listen_address address;
    json_t *entry;
    size_t i;

    REQUIRE(!listen || listen_address_resolve(&address, listen));
    REQUIRE(!listen || listen_address_is_loopback(&address) ||
            text_or_null(settings, "token_file") || flag_of(settings, "no_token"));
    REQUIRE(count_in(settings, "threads") <= LIMIT_THREADS);
    json_array_foreach (json_object_get(settings, "serve"), i, entry)
        REQUIRE(*text_of(entry, "domain") && i < LIMIT_ENTRIES);
    json_array_foreach (json_object_get(settings, "pull"), i, entry)
        check_source(entry);
}

/* A token goes into an HTTP header. */
static bool as_token(const char *data, size_t size)
{
    json_t *settings = json_pack("{ss}", "token_file", fuzz_file("token", data, size));
    char token[TOKEN_MAX + 1];
    const bool taken = token_read(settings, token) || fuzz_refused("token");

    json_decref(settings);
    REQUIRE(!taken || (strlen(token) >= TOKEN_MIN && memmem(data, size, token, strlen(token))));
    REQUIRE(!taken || (text_is_printable(token) && !strchr(token, ' ')));
    return taken;
}

bool fuzz_one(const char *data, size_t size)
{
    json_t *settings = json_parse_object(data, size, "the configuration");

    if (!settings)
        return as_token(data, size);
    check_route(json_array_get(json_object_get(settings, "pull"), 0));
    const bool usable = service_check(settings) || fuzz_refused("");
    if (usable)
        check(settings);
    json_decref(settings);
    return usable;
}

#define ID "00112233-4455-4677-8899-AABBCCDDEEFF"

void fuzz_seeds(void)
{
    fuzz_seed_json("{'version': 1, 'listen': '[::]:7460', 'token_file': '/t', 'tls_cert': '/c', "
                   "'tls_key': '/k', 'allow_hosts': ['studio'], 'threads': 2, "
                   "'serve': [{'domain': '/d', 'provider': 'tcp', 'node': '10.0.0.1'}]}");
    fuzz_seed_json("{'listen': ':80', 'no_token': true, 'pull': [{'domain': '/d', 'url': "
                   "'mxl://studio:7460/dev/shm/a%%20b?id=" ID "&id=" ID "', 'tls': true, "
                   "'ca_file': '/ca', 'token_file': '/t', 'advertise': 'here'}, "
                   "{'url': 'http://[::1]', 'domain': '/e', 'ids': ['" ID "'], "
                   "'labels': ['Cam*'], 'groups': ['Studio']}]}");
    fuzz_seed_json("{'control_token_file': '/c', 'state': '/s', 'pull': [{'domain': '/d', "
                   "'discover': 'dns:_weft._tcp.plant:80/d', 'none': true}, {'domain': '/e'}]}");
    fuzz_seed_json("\xef\xbb\xbf"
                   "0123456789abcdef0123\r\n");
}
