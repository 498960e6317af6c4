#include "service/libraries.h"

#include "base/error.h"
#include "base/imports.h"

struct curl_calls curl;
struct mhd_calls mhd;

#define CURL_IMPORT(name) {"curl_" #name, &curl.name},
#define MHD_IMPORT(name) {"MHD_" #name, &mhd.name},

bool curl_load(void)
{
    static const struct imported_symbol imports[] = {CURL_CALLS(CURL_IMPORT)};
    static bool loaded;

    loaded = loaded || (imports_load("libcurl.so.4", "libcurl4", imports, COUNT_OF(imports)) &&
                        (curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
                         FAIL(false, "libcurl cannot start")));
    return loaded;
}

bool mhd_load(void)
{
    static const struct imported_symbol imports[] = {MHD_CALLS(MHD_IMPORT)};
    static bool loaded;

    loaded = loaded ||
             imports_load("libmicrohttpd.so.12", "libmicrohttpd12", imports, COUNT_OF(imports));
    return loaded;
}
