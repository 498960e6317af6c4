#include "cli/flags.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/id.h"

enum {
    FLAG_LIMIT = 128, /* in one table */
    FIRST_LONG = 256, /* getopt returns this plus its row for a flag's long form */
};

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

static bool read_size(const char *text, uint32_t *width, uint32_t *height)
{
    uint64_t pair[2];

    if (!read_pair(text, "xX", UINT16_MAX, pair))
        return cli_refuse("--size takes a width and a height, as in 1920x1080, not '%s'", text);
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

static bool read_rate(const char *text, mxlRational *rate)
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
    return cli_refuse("--rate takes a rate such as 50, 29.97 or 30000/1001, not '%s'", text);
}

bool cli_number(const char *flag, const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
    if (text_to_u64(text, min, max, value))
        return true;
    return cli_refuse("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", flag,
                      min, max, text);
}

bool cli_seconds(const char *flag, const char *text, uint64_t *ns)
{
    double value, whole;

    if (!read_decimal(text, UINT32_MAX, &value))
        return cli_refuse("%s takes seconds, such as 2 or 0.5, not '%s'", flag, text);
    /* Round to microseconds, which a double still holds exactly in a Unix time. */
    const double fraction = modf(value, &whole);
    *ns = (uint64_t)whole * NS_PER_S + (uint64_t)llround(fraction * 1e6) * NS_PER_US;
    return true;
}

static bool check_flow_id(const char *text)
{
    char id[FLOW_ID_SIZE];

    if (id_read(id, text))
        return true;
    cli_complain_of_usage("'%s' is not a flow's id, which is a UUID; 'weft ls DOMAIN' lists them",
                          text);
    return false;
}

static bool has_value(const struct cli_flag *flag)
{
    return flag->text || flag->text_or_null || flag->flow_id || flag->number || flag->ns ||
           flag->width || flag->rate || flag->take;
}

/* `option` is what getopt returned: ':' for a missing value, or '?' for an unknown flag. */
static bool refuse_argument(int option, const char *argument)
{
    if (option == ':')
        return cli_refuse("%s needs a value", argument);
    if (cli_is_help(argument))
        exit(fputs(cli_running->help, stdout) < 0 || fflush(stdout) != 0 ? CLI_FAILED : CLI_OK);
    if (optopt && strncmp(argument, "--", 2) != 0)
        return cli_refuse("unknown option -%c", optopt);
    return cli_refuse("unknown option %s", argument);
}

bool cli_next_flag(int argc, char **argv, const struct cli_flag *flags,
                   const struct cli_flag **found)
{
    struct option options[FLAG_LIMIT + 1] = {0};
    char letters[2 * FLAG_LIMIT + 3] = "";
    /* The plus stops getopt at the first operand, and the colon silences its messages. */
    char *end = stpcpy(letters, cli_running->runs_another ? "+:" : ":");

    for (int i = 0; flags[i].name; i++) {
        assert(i < FLAG_LIMIT);
        /* Two spellings of one flag share a value, so that their prefix is not ambiguous. */
        const bool respells = i > 0 && flags[i].text && flags[i].text == flags[i - 1].text;
        const int argument = has_value(&flags[i]) ? required_argument : no_argument;
        options[i] = (struct option){flags[i].name, argument, NULL, FIRST_LONG + i - respells};
        if (flags[i].letter)
            *end++ = flags[i].letter;
        if (flags[i].letter && has_value(&flags[i]))
            *end++ = ':';
    }
    const int option = getopt_long(argc, argv, letters, options, NULL);
    *found = NULL;
    for (int i = 0; flags[i].name; i++)
        if (option == FIRST_LONG + i || option == flags[i].letter)
            *found = &flags[i];
    return *found || option == -1 || refuse_argument(option, argv[optind - 1]);
}

bool cli_take_flag(const struct cli_flag *flag, const char *value)
{
    char name[64];

    snprintf(name, sizeof name, "--%s", flag->name);
    if (flag->given)
        *flag->given = true;
    if (flag->text)
        *flag->text = value;
    if (flag->text_or_null)
        *flag->text_or_null = *value ? value : NULL;
    if (flag->flow_id) {
        *flag->flow_id = value;
        return check_flow_id(value);
    }
    if (flag->number)
        return cli_number(name, value, !flag->from_zero, flag->max, flag->number);
    if (flag->ns)
        return cli_seconds(name, value, flag->ns);
    if (flag->width)
        return read_size(value, flag->width, flag->height);
    if (flag->rate)
        return read_rate(value, flag->rate);
    return !flag->take || flag->take(flag, value);
}

bool cli_parse(int argc, char **argv, const struct cli_flag *flags)
{
    const struct cli_flag *flag;

    while (cli_next_flag(argc, argv, flags, &flag)) {
        if (!flag)
            return true;
        if (!cli_take_flag(flag, optarg))
            return false;
    }
    return false;
}
