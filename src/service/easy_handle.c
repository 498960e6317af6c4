#include "service/easy_handle.h"

#include <unistd.h>

#include "base/error.h"

bool ca_file_check(const char *ca_file)
{
    return !ca_file || access(ca_file, R_OK) == 0 || FAIL(false, "cannot read %s: %m", ca_file);
}

bool easy_handle_set_up(CURL *easy, const char *ca_file)
{
    if (!ca_file_check(ca_file))
        return false;
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "weft/" WEFT_VERSION);
    curl.easy_setopt(easy, CURLOPT_PROXY, ""); /* media could not pass through a proxy */
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    if (ca_file) {
        curl.easy_setopt(easy, CURLOPT_CAINFO, ca_file);
        curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
#if LIBCURL_VERSION_NUM >= 0x075700
    curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* never wait for a name server that hangs */
#endif
    return true;
}
