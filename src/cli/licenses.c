#include "cli/licenses.h"

#include "base/embed.h"

EMBED(licenses, WEFT_LICENSES);

const char *licenses_text(void)
{
    return licenses;
}
