/* Embeds the files of page/ with the assembler's .incbin, and serves them. */
#include "service/page.h"

#include <string.h>

#define PAGE_FILE(route, file, type)                                                               \
    __asm__(".pushsection .rodata\n" #route "_text: .incbin \"" WEFT_PAGE_FOLDER "/" file "\"\n"   \
            ".byte 0\n.popsection");                                                               \
    extern const char route##_text[] __attribute__((visibility("hidden")));                        \
                                                                                                   \
    struct http_reply route(void *context, const struct http_request *request)                     \
    {                                                                                              \
        (void)context;                                                                             \
        (void)request;                                                                             \
        return reply_copy(type "; charset=utf-8", route##_text, strlen(route##_text));             \
    }

PAGE_FILE(page_html, "index.html", "text/html")
PAGE_FILE(page_css, "page.css", "text/css")
PAGE_FILE(page_js, "page.js", "text/javascript")
