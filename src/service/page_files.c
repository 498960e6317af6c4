#include "service/page_files.h"

#include <microhttpd.h>
#include <string.h>

#include "base/embed.h"

static struct http_reply reply_text(const char *type, const char *text)
{
    return reply_copy(type, text, strlen(text));
}

#define CHARSET "; charset=utf-8"

#define PAGE_FILE(route, file, type)                                                               \
    EMBED(route##_text, WEFT_PAGE_FOLDER "/" file);                                                \
                                                                                                   \
    struct http_reply route(void *context, const struct http_request *request)                     \
    {                                                                                              \
        (void)context;                                                                             \
        (void)request;                                                                             \
        return reply_text(type CHARSET, route##_text);                                             \
    }

PAGE_FILE(page_html, "index.html", "text/html")
PAGE_FILE(page_css, "page.css", "text/css")
PAGE_FILE(page_js, "page.js", "text/javascript")

/* CMake defines WEFT_PAGE_MODULES as MODULE(name) for each file of page/js. */
#define MODULE(name) EMBED(page_module_##name, WEFT_PAGE_FOLDER "/js/" #name ".js");
WEFT_PAGE_MODULES
#undef MODULE

static const struct module {
    const char *file, *text;
} modules[] = {
#define MODULE(name) {#name ".js", page_module_##name},
    WEFT_PAGE_MODULES{0},
};

struct http_reply page_module(void *context, const struct http_request *request)
{
    (void)context;
    for (const struct module *module = modules; module->file; module++)
        if (strcmp(module->file, request->rest) == 0)
            return reply_text("text/javascript" CHARSET, module->text);
    return reply_error(MHD_HTTP_NOT_FOUND, "the page has no such file");
}
