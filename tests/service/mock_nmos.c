/*
 * mock-nmos ADDRESS PORT: a small stand-in for an NMOS registry, or for a Node. It prints its URL,
 * logs each request, and keeps its state in the current folder:
 *
 *     registered     one {"list": "nodes", "resource": {...}} a line. A line's number is the time
 *                    of its update, and a later line with the same id replaces it
 *     ID.active      a Receiver's /active. A PATCH of /staged replaces it, and registers a version
 *     ID.constraints
 *     PORT.raw       if it is there, the body of every answer
 *     PORT.quirks    words: "unpaged", "unfiltered", "slashes", "stuck", "locked"
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "base/util.h"
#include "service/libraries.h"

enum {
    PAGE_SIZE = 10,
    FILE_LIMIT = 16 << 20,
};

struct reply {
    unsigned status;
    char *text;
    char until[32]; /* "" unless it is a page */
};

struct upload {
    char text[4096];
    size_t size;
};

static const char *port;

static char *read_named(const char *name, const char *extension)
{
    char path[128];
    size_t size;

    snprintf(path, sizeof path, "%s%s", name, extension);
    return file_read(path, FILE_LIMIT, &size);
}

static bool has_quirk(const char *word)
{
    char *quirks = read_named(port, ".quirks");
    const bool has = quirks && strstr(quirks, word);

    free(quirks);
    return has;
}

/* Returns the latest line for each id, with its "time", in the order of those. */
static json_t *read_registered(void)
{
    char *text = read_named("registered", ""), *rest = text;
    json_t *latest = json_object();

    for (json_int_t time = 1; rest && strchr(rest, '\n'); time++) {
        json_t *entry = json_loads(strsep(&rest, "\n"), 0, NULL);
        const char *id = text_of(json_object_get(entry, "resource"), "id");
        json_object_set_new(entry, "time", json_integer(time));
        json_object_del(latest, id);
        json_object_set_new(latest, id, entry);
    }
    free(text);
    return latest;
}

static struct reply query(struct MHD_Connection *connection, const char *list)
{
    const char *since =
        mhd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "paging.since");
    const char *transport =
        mhd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "transport");
    const bool is_paged = !has_quirk("unpaged");

    if ((since && !is_paged) || (transport && has_quirk("unfiltered")))
        return (struct reply){.status = MHD_HTTP_NOT_IMPLEMENTED};

    json_t *registered = read_registered(), *page = json_array(), *entry;
    uint64_t until = since ? strtoull(since, NULL, 10) : 0;
    const char *id;
    json_object_foreach (registered, id, entry) {
        json_t *resource = json_object_get(entry, "resource");
        if (count_in(entry, "time") <= until || (is_paged && json_array_size(page) == PAGE_SIZE))
            continue;
        until = count_in(entry, "time");
        if (strcmp(text_of(entry, "list"), list) == 0 &&
            (!transport || strcmp(text_of(resource, "transport"), transport) == 0))
            json_array_append(page, resource);
    }
    struct reply reply = {.status = MHD_HTTP_OK, .text = json_dumps(page, 0)};
    if (is_paged)
        snprintf(reply.until, sizeof reply.until, "%ju:0",
                 has_quirk("stuck") ? 0 : (uintmax_t)until);
    json_decref(page);
    json_decref(registered);
    return reply;
}

static struct reply activate(const char *id, const struct upload *upload)
{
    json_t *registered = read_registered(), *entry = json_object_get(registered, id);
    json_t *staged = json_loadb(upload->text, upload->size, 0, NULL);
    FILE *file = fopen("registered", "ae");
    char path[128];

    snprintf(path, sizeof path, "%s.active", id);
    const bool is_done = file && json_dump_file(staged, path, 0) == 0;
    if (is_done && entry) {
        json_object_set_new(json_object_get(entry, "resource"), "version",
                            json_sprintf("%ju:0", (uintmax_t)count_in(entry, "time") + 1));
        json_dumpf(entry, file, JSON_COMPACT);
        fputc('\n', file);
    }
    if (file)
        fclose(file);
    json_decref(staged);
    json_decref(registered);
    return (struct reply){.status = is_done ? MHD_HTTP_OK : MHD_HTTP_BAD_REQUEST};
}

static struct reply route(struct MHD_Connection *connection, const char *method, const char *path,
                          const struct upload *upload)
{
    char id[37], name[16], extension[20], *text = read_named(port, ".raw");

    if (text)
        return (struct reply){.status = MHD_HTTP_OK, .text = text};
    if (has_quirk("locked"))
        return (struct reply){.status = MHD_HTTP_UNAUTHORIZED};
    if (has_quirk("slashes") && path[strlen(path) - 1] != '/')
        return (struct reply){.status = MHD_HTTP_MOVED_PERMANENTLY};
    if (sscanf(path, "/x-nmos/query/v1.3/%15[a-z]", name) == 1)
        return query(connection, name);
    if (sscanf(path, "/x-nmos/connection/v1.2/single/receivers/%36[-0-9a-f]/%15[a-z]", id, name) !=
        2)
        return (struct reply){.status = MHD_HTTP_NOT_FOUND};
    if (strcmp(method, "PATCH") == 0 && strcmp(name, "staged") == 0)
        return activate(id, upload);
    snprintf(extension, sizeof extension, ".%s", name);
    text = read_named(id, extension);
    return (struct reply){.status = text ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, .text = text};
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state)
{
    struct upload *upload = *state;

    (void)context;
    (void)version;
    if (!upload)
        return (*state = calloc(1, sizeof *upload)) ? MHD_YES : MHD_NO;
    if (*size > 0) {
        const size_t part = MIN(*size, sizeof upload->text - upload->size);
        memcpy(upload->text + upload->size, data, part);
        upload->size += part;
        *size = 0;
        return MHD_YES;
    }
    const char *token = mhd.lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
    fprintf(stderr, "%s %s %s\n", method, path, token ? token : "");
    const struct reply reply = route(connection, method, path, upload);
    struct MHD_Response *response = mhd.create_response_from_buffer(
        reply.text ? strlen(reply.text) : 0, reply.text, MHD_RESPMEM_MUST_FREE);
    if (*reply.until) {
        mhd.add_response_header(response, "x-paging-limit", "10");
        mhd.add_response_header(response, "X-Paging-Until", reply.until);
    }
    if (reply.status == MHD_HTTP_MOVED_PERMANENTLY)
        mhd.add_response_header(response, "Location", "/elsewhere");
    const enum MHD_Result result = mhd.queue_response(connection, reply.status, response);
    mhd.destroy_response(response);
    free(upload);
    return result;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    uint64_t number;

    if (argc != 3 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1 ||
        !text_to_u64(argv[2], 0, UINT16_MAX, &number) || !mhd_load()) {
        fputs("usage: mock-nmos ADDRESS PORT\n", stderr);
        return 2;
    }
    port = argv[2];
    address.sin_port = htons((uint16_t)number);
    struct MHD_Daemon *daemon =
        mhd.start_daemon(MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_ERROR_LOG, (uint16_t)number,
                         NULL, NULL, answer, NULL, MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    if (!daemon)
        return 1;
    printf("http://%s:%u\n", argv[1], mhd.get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    pause();
}
