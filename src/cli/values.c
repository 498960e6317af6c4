/* Parses sizes, rates, times and ids. */
#include "cli/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "client/id.h"

/* Reads two whole numbers from 1 to `max`, with one of `separators` between them. */
static bool read_pair(const char *text, const char *separators, uint64_t max, uint64_t pair[2])
{
    char first[32];
    const size_t length = strcspn(text, separators);

    if (length >= sizeof first || !text[length])
        return false;
    text_copy(first, length + 1, text);
    return text_to_u64(first, 1, max, &pair[0]) && text_to_u64(text + length + 1, 1, max, &pair[1]);
}

static bool read_decimal(const char *text, double max, double *value)
{
    char *end;

    *value = strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "0123456789.")] && *value <= max;
}

bool cli_size(const char *text, uint32_t *width, uint32_t *height)
{
    uint64_t pair[2];

    if (!read_pair(text, "xX", UINT16_MAX, pair)) {
        cli_complain_of_usage("--size takes a width and a height, as in 1920x1080, not '%s'", text);
        return false;
    }
    *width = (uint32_t)pair[0];
    *height = (uint32_t)pair[1];
    return true;
}

static mxlRational rate_of_decimal(double value)
{
    const double ntsc = round(value * 1.001);
    const int64_t thousandths = llround(value * 1000);

    if (thousandths % 1000 == 0)
        return (mxlRational){thousandths / 1000, 1};
    if (fmod(ntsc, 6) == 0 && fabs(ntsc / 1.001 - value) < 0.005)
        return (mxlRational){(int64_t)ntsc * 1000, 1001};
    return (mxlRational){thousandths, 1000};
}

bool cli_rate(const char *text, mxlRational *rate)
{
    uint64_t pair[2];
    double value;

    if (read_pair(text, "/", INT32_MAX, pair)) {
        *rate = (mxlRational){(int64_t)pair[0], (int64_t)pair[1]};
        return true;
    }
    if (read_decimal(text, INT32_MAX, &value) && value >= 0.01) {
        *rate = rate_of_decimal(value);
        return true;
    }
    cli_complain_of_usage("--rate takes a rate such as 50, 29.97 or 30000/1001, not '%s'", text);
    return false;
}

bool cli_seconds(const char *flag, const char *text, uint64_t *ns)
{
    double value, whole;

    if (!read_decimal(text, UINT32_MAX, &value)) {
        cli_complain_of_usage("%s takes seconds, such as 2 or 0.5, not '%s'", flag, text);
        return false;
    }
    /* Round to microseconds, which a double still holds exactly in a Unix time. */
    const double fraction = modf(value, &whole);
    *ns = (uint64_t)whole * NS_PER_S + (uint64_t)llround(fraction * 1e6) * NS_PER_US;
    return true;
}

bool cli_flow_id(const char *text)
{
    char id[FLOW_ID_SIZE];

    if (id_read(id, text))
        return true;
    cli_complain_of_usage("'%s' is not a flow's id, which is a UUID; 'weft ls DOMAIN' lists them",
                          text);
    return false;
}
