/* Parses the flags that choose a fabric and set how its status is reported. */
#include "cli/link_flags.h"

#include "cli/values.h"

bool link_flags_take(struct link_flags *flags, int option, const char *value)
{
    /* As in the MXL SDK's demo, an empty value counts as not given. */
    const char *text = value && *value ? value : NULL;

    switch (option) {
    case 'd':
        flags->domain = text;
        return true;
    case 'p':
        flags->transport.provider = text;
        return true;
    case 'n':
        flags->transport.node = text;
        return true;
    case 's':
        flags->transport.service = text;
        return true;
    case FLAG_NO_REMOTE_WRITE:
        return flags->transport.no_remote_write = true;
    case FLAG_NO_DIRECT:
        return flags->transport.no_direct = true;
    case FLAG_NO_SDK_PROTOCOL:
        return flags->transport.no_sdk_protocol = true;
    case FLAG_ONCE:
        return flags->once = true;
    case FLAG_INTERVAL:
        flags->has_interval = true;
        return cli_seconds("--interval", value, &flags->interval_ns);
    case FLAG_JSON:
        return flags->json = true;
    default:
        return false;
    }
}
