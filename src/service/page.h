/* The routes of the status page, whose files are built into the program. */
#ifndef WEFT_SERVICE_PAGE_H
#define WEFT_SERVICE_PAGE_H

#include "service/http.h"

struct http_reply page_html(void *context, const struct http_request *request);
struct http_reply page_css(void *context, const struct http_request *request);
struct http_reply page_js(void *context, const struct http_request *request);

#endif
