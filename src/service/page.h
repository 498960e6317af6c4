/* The routes of the page, whose files are built into the program. */
#ifndef WEFT_SERVICE_PAGE_H
#define WEFT_SERVICE_PAGE_H

#include "service/http.h"

struct reply page_html(void *context, const struct request *request);
struct reply page_css(void *context, const struct request *request);
struct reply page_js(void *context, const struct request *request);

#endif
