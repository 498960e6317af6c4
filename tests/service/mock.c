/*
 * mock-server FILE SKEW_MS: answers every puller with the JSON in FILE, and a clock that is off by
 * SKEW_MS.
 */
#include <mxl/time.h>
#include <poll.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "service/http.h"

static struct http_reply answer(void *context, const struct http_request *request)
{
    char **argv = context;
    json_t *value = json_parse_file(argv[1]);
    const int64_t skew_ns = strtol(argv[2], NULL, 10) * (int64_t)NS_PER_MS;

    if (!value)
        return reply_copy("text/html", "<html>", 6);
    json_object_set_new(value, "time_ns", count_json(mxlGetTime() + skew_ns));
    return reply_json(value);
}

int main(int argc, char **argv)
{
    static const struct http_route routes[] = {{"POST", "/v1/subscriptions/", answer, ACCESS_TOKEN},
                                               {0}};
    json_t *settings = json_pack("{ss}", "listen", "127.0.0.1:0");
    struct http *http = argc == 3 ? http_open(settings, NULL, routes, argv) : NULL;

    if (!http) {
        fprintf(stderr, "usage: mock-server FILE SKEW_MS. %s\n", weft_last_error());
        return 2;
    }
    puts(http_url(http));
    fflush(stdout);
    for (;; http_run(http)) {
        int timeout_ms = 1000;
        const int fd = http_prepare_wait(http, &timeout_ms);
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
    }
}
