/* Reads the headers and the body of an answer. client.h declares these. */
#include <stdio.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "service/nmos/client.h"

void nmos_answer_take_header(struct nmos_answer *answer, const char *line, size_t size)
{
    char text[128], name[32], value[NMOS_VERSION_SIZE];

    snprintf(text, sizeof text, "%.*s", (int)MIN(size, sizeof text), line);
    if (sscanf(text, "%31[^:]: %31[0-9:]", name, value) != 2)
        return;
    if (strcasecmp(name, "X-Paging-Until") == 0)
        text_copy(answer->until, sizeof answer->until, value);
    else if (strcasecmp(name, "X-Paging-Limit") == 0)
        text_to_u64(value, 1, UINT64_MAX, &answer->page_size);
}

bool nmos_answer_take_body(struct nmos_answer *answer, const struct nmos_request *request,
                           const char *text, size_t size)
{
    if (answer->status == MHD_HTTP_UNAUTHORIZED || answer->status == MHD_HTTP_FORBIDDEN)
        return oper_status_set(&answer->why, STATE_REFUSED,
                               "%s wants authorization (HTTP status %ld), and Weft has no IS-10",
                               request->api, answer->status);
    if (answer->status != MHD_HTTP_OK)
        return oper_status_set(&answer->why, STATE_FAILED, "%s%s answers with HTTP status %ld",
                               request->api, request->path, answer->status);
    answer->body = (request->type == JSON_ARRAY ? json_parse_array
                                                : json_parse_object)(text, size, "its answer");
    return answer->body || oper_status_set(&answer->why, STATE_FAILED, "%s%s: %s", request->api,
                                           request->path, weft_last_error());
}
