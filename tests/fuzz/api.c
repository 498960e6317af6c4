/*
 * Requests to the HTTP API of a server with two flows. An input is JSON that lists them, with %XX
 * for any byte. This file stands in for libmicrohttpd. Subscriptions are never updated, so no link
 * is made to a target that they name.
 */
#include <netinet/in.h>
#include <stdio.h>

#include "fuzz/harness/fuzz.h"

#include "base/json_fields.h"
#include "service/exchange.h"
#include "service/internal.h"

#define TOKEN "0123456789abcdef"
#define VIDEO_ID "5eed0000-0000-4000-8000-00000000000a"
#define AUDIO_ID "5eed0000-0000-4000-8000-00000000000b"

struct MHD_Connection {
    const json_t *request;
    json_t *texts; /* keeps what was handed out */
    char length[24];
    unsigned status;
};

struct MHD_Response {
    char *data;
    size_t size;
    const char *type;
};

static const char *decoded(struct MHD_Connection *connection, const char *text)
{
    json_t *copy = text ? json_string(text) : NULL;
    char *out = (char *)json_string_value(copy);

    if (!copy)
        return NULL;
    for (; *text; text++) {
        const bool is_escape = *text == '%' && strspn(text + 1, "0123456789abcdef") >= 2;
        *out++ = (char)(is_escape ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
        text += is_escape ? 2 : 0;
    }
    *out = '\0';
    json_array_append_new(connection->texts, copy);
    return json_string_value(copy);
}

static const char *look_up(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                           const char *name)
{
    const char *value = text_or_null(connection->request, name);

    if (!value && *connection->length && strcmp(name, "Content-Length") == 0)
        return connection->length;
    return decoded(connection, value);
}

static const union MHD_ConnectionInfo *get_info(struct MHD_Connection *connection,
                                                enum MHD_ConnectionInfoType type, ...)
{
    static struct sockaddr_in address = {AF_INET};
    static const union MHD_ConnectionInfo info = {.client_addr = (struct sockaddr *)&address};

    return &info;
}

static struct MHD_Response *create_response(size_t size, void *data,
                                            enum MHD_ResponseMemoryMode mode)
{
    static struct MHD_Response response;

    response = (struct MHD_Response){data, size};
    return &response;
}

static enum MHD_Result add_header(struct MHD_Response *response, const char *name,
                                  const char *value)
{
    if (strcmp(name, "Content-Type") == 0)
        response->type = value;
    return MHD_YES;
}

/* A label's value must not end its line, or its quotes. */
static void check_metrics(const struct MHD_Response *response)
{
    bool quoted = false;

    for (size_t i = 0; i < response->size; i++) {
        REQUIRE(!quoted || response->data[i] != '\n');
        quoted ^= response->data[i] == '"';
        i += response->data[i] == '\\';
    }
}

static enum MHD_Result check_response(struct MHD_Connection *connection, unsigned status,
                                      struct MHD_Response *response)
{
    json_t *body = json_loadb(response->data, response->size, 0, NULL);

    REQUIRE(connection->status == 0 && (status == MHD_HTTP_OK || status / 100 == 4));
    REQUIRE(strcmp(response->type, "application/json") != 0 || json_is_object(body));
    REQUIRE(status == MHD_HTTP_OK || *text_of(body, "error"));
    if (strstr(response->type, "version=0.0.4"))
        check_metrics(response);
    connection->status = status;
    json_decref(body);
    return MHD_YES;
}

static void destroy_response(struct MHD_Response *response)
{
    free(response->data);
}

static void check_admission(const struct http_router *router, struct MHD_Connection *connection,
                            const char *path)
{
    const char *authorization = look_up(connection, MHD_HEADER_KIND, "Authorization");
    const char *site = look_up(connection, MHD_HEADER_KIND, "Sec-Fetch-Site");

    if (strncmp(path, "/v1/", 4) != 0 && strcmp(path, "/metrics") != 0)
        return;
    REQUIRE(!*router->policy.token || (authorization && strstr(authorization, TOKEN)));
    REQUIRE(!site || strcmp(site, "cross-site") != 0);
}

static bool exchange(struct http_router *router, const json_t *request)
{
    struct MHD_Connection connection = {request, json_array()};
    const char *path = decoded(&connection, text_of(request, "path"));
    const char *method = decoded(&connection, text_of(request, "method"));
    char *dumped = json_dumps(json_object_get(request, "body"), JSON_COMPACT);
    const char *body = dumped ? dumped : decoded(&connection, text_of(request, "body"));
    size_t size = strlen(body), none = 0;
    void *own = NULL;

    if (size > 0)
        snprintf(connection.length, sizeof connection.length, "%zu", size);
    REQUIRE(exchange_advance(router, &connection, path, method, "", NULL, &none, &own) == MHD_YES);
    if (own && (size == 0 || exchange_advance(router, &connection, path, method, "", body, &size,
                                              &own) == MHD_YES))
        REQUIRE(exchange_advance(router, &connection, path, method, "", NULL, &none, &own) ==
                MHD_YES);
    if (connection.status == MHD_HTTP_OK)
        check_admission(router, &connection, path);
    exchange_end(NULL, &connection, &own, MHD_REQUEST_TERMINATED_COMPLETED_OK);
    free(dumped);
    json_decref(connection.texts);
    return connection.status == MHD_HTTP_OK;
}

PRINTF_LIKE(1, 2) static void ignore_line(const char *format, ...)
{
}

static void make_flows(void)
{
    static const char form[] =
        "{\"id\": \"%s\", \"format\": \"urn:x-nmos:format:%s\", \"label\": \"A \\\"B\\\"\\n\", "
        "\"tags\": {\"urn:x-nmos:tag:grouphint/v1.0\": [\"A:B\"]}, \"bit_depth\": 32, "
        "\"media_type\": \"video/v210\", \"frame_width\": 6, \"frame_height\": 4, "
        "\"grain_rate\": {\"numerator\": 10}, \"sample_rate\": {\"numerator\": 100}}";
    static mxlInstance instance;
    mxlFlowWriter video, audio;
    mxlGrainInfo grain;
    char definition[512];

    instance = mxlCreateInstance(fuzz_folder(), "");
    snprintf(definition, sizeof definition, form, VIDEO_ID, "video");
    REQUIRE(mxlCreateFlowWriter(instance, definition, "", &video, NULL, NULL) == MXL_STATUS_OK);
    snprintf(definition, sizeof definition, form, AUDIO_ID, "audio");
    REQUIRE(mxlCreateFlowWriter(instance, definition, "", &audio, NULL, NULL) == MXL_STATUS_OK);
    REQUIRE(mxlFlowWriterOpenGrain(video, 9, &grain, &(uint8_t *){0}) == MXL_STATUS_OK);
    grain.validSlices = grain.totalSlices;
    REQUIRE(mxlFlowWriterCommitGrain(video, &grain) == MXL_STATUS_OK);
}

static struct service *the_service(void)
{
    static struct service service = {.loop.log = ignore_line};

    if (service.parts.serve_count > 0)
        return &service;
    mhd = (struct mhd_calls){.lookup_connection_value = look_up,
                             .get_connection_info = get_info,
                             .create_response_from_buffer = create_response,
                             .add_response_header = add_header,
                             .queue_response = check_response,
                             .destroy_response = destroy_response};
    make_flows();
    struct serve *serve = &service.parts.serves[service.parts.serve_count++];
    *serve = (struct serve){json_pack("{ss}", "domain", fuzz_folder()),
                            catalog_open(fuzz_folder(), &(struct transport){0})};
    REQUIRE(serve->catalog);
    catalog_update(serve->catalog, &service.loop);
    return &service;
}

bool fuzz_one(const char *data, size_t size)
{
    struct service *service = the_service();
    json_t *input = json_loadb(data, size, 0, NULL), *request;
    struct http_router router = {{TOKEN, json_pack("[s]", "localhost")}, service_routes, service};
    bool answered = true;
    size_t i;

    if (flag_of(input, "no_token"))
        router.policy.token[0] = '\0';
    json_array_foreach (json_object_get(input, "requests"), i, request)
        answered &= i < 8 && exchange(&router, request);
    subscriptions_forget(&service->subscriptions, service->parts.serves[0].catalog);
    access_free(&router.policy);
    json_decref(input);
    return answered;
}

#define HOST "'Host': 'localhost:7460'"
#define GET(path) "{" HOST ", 'method': 'GET', 'path': '" path "'}"
#define SUBSCRIPTION(digit)                                                                        \
    "'path': '/v1/subscriptions/" #digit "0112233-4455-4677-8899-aabbccddeeff'"
#define POST(digit)                                                                                \
    "{" HOST ", 'method': 'POST', " SUBSCRIPTION(                                                  \
        digit) ", 'Content-Type': 'application/json', "                                            \
               "'body': {'domain': '', 'name': 'a \\\\ b', 'revision': 1, 'skew_ms': 0.5, "        \
               "'describe': ['" VIDEO_ID "'], 'links': [{'id': '" VIDEO_ID                         \
               "', 'generation': 1, 'target': 'none'}]}}"

void fuzz_seeds(void)
{
    fuzz_seed_json("{'requests': [{'method': 'HEAD', 'path': '/v1/flows', 'domain': '', "
                   "'Authorization': 'Bearer " TOKEN "', 'Origin': 'http://[::1]', 'Host': '[::1]',"
                   " 'Sec-Fetch-Site': 'same-origin', 'Content-Length': '0', 'role': 'source'}]}");
    fuzz_seed_json("{'no_token': true, 'requests': [" POST(0) ", " POST(1) ", " GET(
        "/metrics") ", "
                    "{" HOST ", 'method': 'DELETE', " SUBSCRIPTION(0) "}]}");
    fuzz_seed_json("{'no_token': true, 'requests': [" GET("/v1/meters/" AUDIO_ID) ", " GET(
        "/v1/thumbnails/" VIDEO_ID) ", " GET("/v1/status") ", " GET("/%%70age.js") "]}");
}
