/* Finds a request's route, checks its headers before reading any body, and sends the reply. */
#include "service/exchange.h"

#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/json_fields.h"

#define JSON_TYPE "application/json"

enum {
    ALLOWED_SIZE = 64 /* of the header Allow */
};

struct http_exchange {
    const struct http_route *route;
    size_t size, room;
    char body[];
};

const char *request_parameter(const struct http_request *request, const char *name)
{
    const char *value =
        mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);

    return value ? value : "";
}

bool request_own_address(const struct http_request *request, struct sockaddr_storage *address)
{
    const union MHD_ConnectionInfo *info =
        mhd.get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);

    return info && getsockname(info->connect_fd, (struct sockaddr *)address,
                               &(socklen_t){sizeof *address}) == 0;
}

struct http_reply reply_copy(const char *type, const void *data, size_t size)
{
    void *copy = malloc(size);

    return (struct http_reply){MHD_HTTP_OK, type, copy ? memcpy(copy, data, size) : NULL, size};
}

struct http_reply reply_json(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12));

    json_decref(value);
    return (struct http_reply){MHD_HTTP_OK, JSON_TYPE, text, text ? strlen(text) : 0};
}

struct http_reply reply_error(unsigned status, const char *format, ...)
{
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct http_reply reply = reply_json(json_pack("{so}", "error", text_json(message)));
    reply.status = status;
    return reply;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct http_reply reply,
                                  const char *allowed)
{
    static const char *const headers[][2] = {
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
         "img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    };
    struct MHD_Response *response =
        reply.data ? mhd.create_response_from_buffer(reply.size, reply.data, MHD_RESPMEM_MUST_FREE)
                   : NULL;

    if (!response) {
        free(reply.data);
        return MHD_NO;
    }
    mhd.add_response_header(response, "Content-Type", reply.type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        mhd.add_response_header(response, headers[i][0], headers[i][1]);
    if (reply.status == MHD_HTTP_UNAUTHORIZED)
        mhd.add_response_header(response, "WWW-Authenticate", "Bearer");
    if (reply.status == MHD_HTTP_METHOD_NOT_ALLOWED)
        mhd.add_response_header(response, "Allow", allowed);
    const enum MHD_Result result = mhd.queue_response(connection, reply.status, response);
    mhd.destroy_response(response);
    return result;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static bool is_on_route(const struct http_route *route, const char *path)
{
    const size_t length = strlen(route->path);
    const bool is_folder = length > 1 && route->path[length - 1] == '/';

    return strncmp(path, route->path, length + !is_folder) == 0;
}

static bool takes_body(const struct http_route *route)
{
    return strcmp(route->method, "POST") == 0 || strcmp(route->method, "PUT") == 0;
}

/* The next three return 0 to accept a request, or else an HTTP status and the last error. */
static unsigned find_route(const struct http_router *router, const char *method, const char *path,
                           const struct http_route **found, char allowed[ALLOWED_SIZE])
{
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (*found = router->routes; (*found)->path; ++*found) {
        if (!is_on_route(*found, path))
            continue;
        if (strcmp(method, (*found)->method) == 0)
            return 0;
        const size_t used = strlen(allowed);
        snprintf(allowed + used, ALLOWED_SIZE - used, "%s%s", used ? ", " : "",
                 strcmp((*found)->method, "GET") == 0 ? "GET, HEAD" : (*found)->method);
    }
    if (*allowed)
        return FAIL(MHD_HTTP_METHOD_NOT_ALLOWED, "%s does not take %s", path, method);
    return FAIL(MHD_HTTP_NOT_FOUND, "there is nothing at %s", path);
}

static unsigned check_access(const struct http_router *router, enum access_level level,
                             struct MHD_Connection *connection)
{
    return access_check(&router->policy, level,
                        &(struct access_headers){
                            .host = header(connection, "Host"),
                            .origin = header(connection, "Origin"),
                            .fetch_site = header(connection, "Sec-Fetch-Site"),
                            .authorization = header(connection, "Authorization"),
                        });
}

static unsigned check_body(struct MHD_Connection *connection, bool has_body, uint64_t *size)
{
    const char *length = header(connection, "Content-Length");
    const char *type = header(connection, "Content-Type");
    const int limit = has_body ? LIMIT_BODY : 0;

    if (header(connection, "Transfer-Encoding") || (has_body && !length))
        return FAIL(MHD_HTTP_LENGTH_REQUIRED, "a body needs a Content-Length");
    if (length && !text_to_u64(length, 0, (uint64_t)limit, size))
        return FAIL(MHD_HTTP_CONTENT_TOO_LARGE, "the limit on this body is %d bytes", limit);
    /* An HTML form cannot send this type, so a web page cannot forge the request. */
    if (has_body && (!type || strncasecmp(type, JSON_TYPE, strlen(JSON_TYPE)) != 0))
        return FAIL(MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "the body's type must be " JSON_TYPE);
    return 0;
}

static enum MHD_Result begin(const struct http_router *router, struct MHD_Connection *connection,
                             const char *method, const char *path, void **own)
{
    const struct http_route *route;
    uint64_t room = 0;
    char allowed[ALLOWED_SIZE] = "";
    unsigned refusal = find_route(router, method, path, &route, allowed);

    if (!refusal)
        refusal = check_access(router, route->access, connection);
    if (!refusal)
        refusal = check_body(connection, takes_body(route), &room);
    if (refusal)
        return send_reply(connection, reply_error(refusal, "%s", weft_last_error()), allowed);

    struct http_exchange *exchange = malloc(sizeof *exchange + room + 1);
    if (!exchange)
        return MHD_NO;
    *exchange = (struct http_exchange){.route = route, .room = room};
    *own = exchange;
    return MHD_YES;
}

static struct http_reply answer(const struct http_router *router, struct MHD_Connection *connection,
                                const char *path, struct http_exchange *exchange)
{
    const struct http_route *route = exchange->route;
    struct http_request request = {
        .connection = connection, .rest = path + strlen(route->path), .policy = &router->policy};

    if (takes_body(route)) {
        exchange->body[exchange->size] = '\0';
        request.body = json_parse_object(exchange->body, exchange->size, "the body");
        if (!request.body)
            return reply_error(MHD_HTTP_BAD_REQUEST, "%s", weft_last_error());
    }
    address_print(
        mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr, false,
        request.peer, sizeof request.peer);
    const struct http_reply reply = route->answer(router->context, &request);
    json_decref(request.body);
    return reply;
}

enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **own)
{
    struct http_exchange *exchange = *own;

    (void)version;
    if (!exchange)
        return begin(context, connection, method, path, own);
    if (*size == 0)
        return send_reply(connection, answer(context, connection, path, exchange), "");
    if (*size > exchange->room - exchange->size)
        return MHD_NO;
    memcpy(exchange->body + exchange->size, data, *size);
    exchange->size += *size;
    *size = 0;
    return MHD_YES;
}

void exchange_end(void *context, struct MHD_Connection *connection, void **own,
                  enum MHD_RequestTerminationCode code)
{
    (void)context;
    (void)connection;
    (void)code;
    free(*own);
    *own = NULL;
}
