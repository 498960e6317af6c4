/*
 * libcurl and libmicrohttpd, which are loaded on first use. They depend on some thirty other
 * libraries, so linking them would make every `weft` command start several times slower.
 */
#pragma once

#include <curl/curl.h>
#include <microhttpd.h>
#include <stdbool.h>

/* clang-format off */
#define CURL_CALLS(X)                                                                       \
    X(global_init) X(free) X(slist_append) X(slist_free_all)                                \
    X(url) X(url_set) X(url_get) X(url_cleanup)                                             \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_perform) X(easy_strerror)            \
    X(easy_cleanup) X(multi_init) X(multi_add_handle) X(multi_remove_handle) X(multi_poll)  \
    X(multi_perform) X(multi_info_read) X(multi_cleanup)                                    \
    X(share_init) X(share_setopt) X(share_cleanup)

#define MHD_CALLS(X)                                                                        \
    X(start_daemon) X(stop_daemon) X(add_connection) X(run) X(get_timeout) X(get_daemon_info) \
    X(get_connection_info) X(lookup_connection_value) X(create_response_from_buffer)        \
    X(add_response_header) X(queue_response) X(destroy_response)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare members */
#define CURL_MEMBER(name) __typeof__(curl_##name) *name;
#define MHD_MEMBER(name) __typeof__(MHD_##name) *name;
/* NOLINTEND(bugprone-macro-parentheses) */

/* `curl.easy_init` is curl_easy_init, and `mhd.run` is MHD_run. */
extern struct curl_calls {
    CURL_CALLS(CURL_MEMBER)
} curl;

extern struct mhd_calls {
    MHD_CALLS(MHD_MEMBER)
} mhd;

/* Call these from the main thread, as often as you like. They set the last error. */
bool curl_load(void);
bool mhd_load(void);
