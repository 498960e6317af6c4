#include "service/url.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "client/id.h"
#include "service/libraries.h"
#include "service/limits.h"

char *path_trim(char *path)
{
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

/* Escapes can decode to any bytes, so the text is checked. */
bool url_get_part(CURLU *url, CURLUPart part, unsigned flags, char *out, size_t size)
{
    char *text = NULL;
    const CURLUcode code = curl.url_get(url, part, &text, flags);
    const bool is_whole = text_copy(out, size, text ? text : "") && text_is_printable(out);

    curl.free(text);
    return (is_whole && code != CURLUE_URLDECODE) ||
           FAIL(false, "a part is too long, or not UTF-8 text");
}

static bool read_ids(CURLU *url, json_t *ids)
{
    char *query = NULL, id[FLOW_ID_SIZE];
    bool usable = true;

    curl.url_get(url, CURLUPART_QUERY, &query, 0);
    for (char *rest = query, *pair; usable && (pair = strsep(&rest, "&"));) {
        if (strncmp(pair, "id=", 3) == 0 && id_read(id, pair + 3))
            json_array_append_new(ids, json_string(id));
        else if (*pair)
            usable = FAIL(false, "'%s' is not id=UUID", pair);
    }
    curl.free(query);
    return usable;
}

static bool read_parts(struct server_url *address, CURLU *url, bool tls)
{
    char scheme[16], user[256], host[256], port[8];

    if (!url_get_part(url, CURLUPART_SCHEME, 0, scheme, sizeof scheme) ||
        !url_get_part(url, CURLUPART_USER, 0, user, sizeof user) ||
        !url_get_part(url, CURLUPART_HOST, 0, host, sizeof host) ||
        !url_get_part(url, CURLUPART_PORT, 0, port, sizeof port) ||
        !url_get_part(url, CURLUPART_PATH, CURLU_URLDECODE, address->domain,
                      sizeof address->domain))
        return false;
    if (*user)
        return FAIL(false, "it has a user's name; a token goes in a file");
    if (strcmp(scheme, "mxl") == 0)
        text_copy(scheme, sizeof scheme, tls ? "https" : "http");
    if (strcmp(scheme, "https") != 0 && (tls || strcmp(scheme, "http") != 0))
        return FAIL(false, "it must start with %shttps:// or mxl://", tls ? "" : "http://, ");
    if (!*port)
        snprintf(port, sizeof port, "%d", DEFAULT_PORT);
    snprintf(address->server, sizeof address->server, "%s://%s:%s", scheme, host, port);
    path_trim(address->domain);
    return true;
}

/* Supplies what may be left out: the scheme, and the host of mxl:///DOMAIN. */
static json_t *complete(const char *url)
{
    static const char local[] = "mxl:///";

    if (strncmp(url, local, strlen(local)) == 0)
        return json_sprintf("mxl://localhost/%s", url + strlen(local));
    return json_sprintf("%s%s", strstr(url, "://") ? "" : "mxl://", url);
}

bool server_url_parse(struct server_url *address, const char *text, bool tls, json_t *ids)
{
    if (!curl_load())
        return false;

    json_t *whole = complete(text);
    CURLU *url = curl.url();
    const bool is_url = whole && url && *text != '/' &&
                        curl.url_set(url, CURLUPART_URL, json_string_value(whole),
                                     CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
    const bool usable =
        is_url ? read_parts(address, url, tls) && read_ids(url, ids)
               : FAIL(false, "it is not like http://HOST:PORT or mxl://HOST/DOMAIN?id=UUID");

    curl.url_cleanup(url);
    json_decref(whole);
    return usable || FAIL_IN(false, "cannot use the address '%s'", text);
}
