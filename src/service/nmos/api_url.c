#include "service/nmos/api_url.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "service/libraries.h"
#include "service/url.h"

static bool read_parts(struct api_url *url, CURLU *parsed)
{
    char scheme[8], host[256], port[8], path[NMOS_URL_SIZE];

    return url_get_part(parsed, CURLUPART_SCHEME, 0, scheme, sizeof scheme) &&
           (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) &&
           url_get_part(parsed, CURLUPART_HOST, 0, host, sizeof host) &&
           url_get_part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT, port, sizeof port) &&
           url_get_part(parsed, CURLUPART_PATH, 0, path, sizeof path) &&
           address_split(host, url->host) &&
           snprintf(url->text, sizeof url->text, "%s://%s:%s%s", scheme, host, port,
                    path_trim(path)) < (int)sizeof url->text;
}

/* With no user, query, fragment or escape, nothing can change the meaning of what is appended. */
static bool read_url(struct api_url *url, const char *text)
{
    CURLU *parsed = curl.url();
    const bool usable = parsed && text_is_plain(text, "-._~:/[]") &&
                        curl.url_set(parsed, CURLUPART_URL, text, 0) == CURLUE_OK &&
                        read_parts(url, parsed);

    curl.url_cleanup(parsed);
    return usable;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool complete_query_path(char text[NMOS_URL_SIZE])
{
    const char *rest = strstr(text, "/x-nmos/query/v")    ? ""
                       : ends_with(text, "/x-nmos/query") ? "/v1.3"
                       : strstr(text, "/x-nmos")          ? NULL
                                                          : "/x-nmos/query/v1.3";

    return rest && text_copy(text + strlen(text), NMOS_URL_SIZE - strlen(text), rest);
}

bool api_url_of_registry(struct api_url *url, const char *text)
{
    return curl_load() &&
           ((read_url(url, text) && complete_query_path(url->text)) ||
            FAIL(false,
                 "cannot use the NMOS registry '%s': it is not like http://HOST:PORT or "
                 "https://HOST:PORT/x-nmos/query/v1.3",
                 text));
}

bool api_url_of_control(struct api_url *url, const char *text, unsigned minor)
{
    char path[48];

    snprintf(path, sizeof path, "/x-nmos/connection/v1.%u", minor);
    return read_url(url, text) && ends_with(url->text, path);
}
