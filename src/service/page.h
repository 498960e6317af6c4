/* The routes of the status page, whose files are built into the program. */
#pragma once

#include "service/http.h"

struct http_reply page_html(void *context, const struct http_request *request);
struct http_reply page_css(void *context, const struct http_request *request);
struct http_reply page_js(void *context, const struct http_request *request);
