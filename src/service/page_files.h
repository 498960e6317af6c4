/* The routes for the files of the status page, which are built into the program. */
#pragma once

#include "service/http.h"

struct http_reply page_html(void *context, const struct http_request *request);
struct http_reply page_css(void *context, const struct http_request *request);
struct http_reply page_js(void *context, const struct http_request *request);

/* Answers with the file of page/js that the rest of the path names. */
struct http_reply page_module(void *context, const struct http_request *request);
