/* Runs the replication service in the foreground, and reloads it on SIGHUP. */
#include "cli/service.h"

#include <locale.h>
#include <signal.h>

#include "base/error.h"
#include "base/json.h"
#include "service/service.h"

static volatile sig_atomic_t wants_reload;

static json_t *string_of(const char *text)
{
    json_t *string = json_string(text);

    if (!string)
        cli_complain_of_usage("'%s' is not UTF-8 text", text);
    return string;
}

bool service_set(json_t *object, const char *key, const char *text)
{
    return json_object_set_new(object, key, string_of(text)) == 0;
}

bool service_take_text(const struct cli_flag *flag, const char *text)
{
    return service_set(flag->target, flag->key, text);
}

bool service_take_item(const struct cli_flag *flag, const char *text)
{
    if (!json_object_get(flag->target, flag->key))
        json_object_set_new(flag->target, flag->key, json_array());
    return json_array_append_new(json_object_get(flag->target, flag->key), string_of(text)) == 0;
}

bool service_spread(struct service_call *call, const char *list, const char *key, char **values,
                    int count)
{
    if (call->encrypt)
        json_object_set_new(call->entry, "encrypt", json_true());
    if (call->dscp)
        json_object_set_new(call->entry, "dscp", json_integer((json_int_t)call->dscp));
    for (int i = 0; i < count; i++) {
        json_t *entry = i == 0 ? call->entry : json_copy(call->entry);
        if (i > 0 && json_array_append_new(json_object_get(call->settings, list), entry) != 0)
            return false;
        if (!service_set(entry, key, values[i]))
            return false;
    }
    return true;
}

/* Returns a new reference to the checked settings, or NULL. */
static json_t *load(const struct service_call *call)
{
    json_t *settings = call->config ? json_parse_file(call->config) : json_incref(call->settings);

    if (!settings)
        return NULL;
    if (service_check(settings)) {
        service_warn(settings, cli_note);
        return settings;
    }
    json_decref(settings);
    return call->config ? FAIL_IN(NULL, "%s", call->config) : NULL;
}

static void note_hangup(int number)
{
    (void)number;
    wants_reload = 1;
}

static void reload(const struct service_call *call, struct service *service)
{
    json_t *settings = load(call);
    const bool is_reloaded = settings && service_reload(service, settings);

    service_note_reload(service, is_reloaded ? NULL : weft_last_error());
    if (is_reloaded)
        cli_note("reloaded");
    else
        cli_note("not reloaded, and running on as before: %s", weft_last_error());
    json_decref(settings);
}

static int keep_running(const struct service_call *call, json_t *settings)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* so that ? in a pattern is a character, not a byte */
    cli_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = note_hangup, .sa_flags = SA_RESTART}, NULL);

    struct service *service = service_start(settings, cli_note);
    if (!service)
        return cli_fail("%s", weft_last_error());
    if (service_url(service))
        puts(service_url(service));
    fflush(stdout);
    while (!cli_stopping()) {
        service_step(service);
        if (wants_reload) {
            wants_reload = 0;
            reload(call, service);
        }
    }
    service_stop(service);
    return CLI_OK;
}

static int run_call(const struct service_call *call)
{
    if (call->no_token)
        json_object_set_new(call->settings, "no_token", json_true());
    if (call->realtime)
        json_object_set_new(call->settings, "realtime", json_true());
    if (call->threads)
        json_object_set_new(call->settings, "threads", json_integer((json_int_t)call->threads));
    if (call->config && (call->encrypt || call->dscp ||
                         json_object_size(call->settings) + json_object_size(call->entry) > 1))
        return cli_usage("with --config, all other settings go in the file");

    json_t *settings = load(call);
    if (!settings)
        return call->config ? cli_fail("%s", weft_last_error())
                            : cli_usage("%s", weft_last_error());
    const int status = call->only_checks ? CLI_OK : keep_running(call, settings);
    json_decref(settings);
    return status;
}

int service_command(const char *list, int (*parse)(int, char **, struct service_call *), int argc,
                    char **argv)
{
    json_t *entry = json_object();
    struct service_call call = {.settings = json_pack("{s[o]}", list, entry), .entry = entry};
    const int status = parse(argc, argv, &call) == CLI_OK ? run_call(&call) : CLI_USAGE;

    json_decref(call.settings);
    return status;
}
