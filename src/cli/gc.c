/* weft gc: removes the mirrors that no puller fills any more. */
#include <stdlib.h>
#include <weft/flow.h>

#include "base/error.h"
#include "cli/flags.h"
#include "client/listing.h"
#include "replicate/mirror_domain.h"

static const char help[] =
    "Usage: weft gc DOMAIN [OPTION]...\n"
    "\n"
    "Removes the mirrors that 'weft ls' shows as abandoned, and prints each. Their readers then\n"
    "learn that the flow is gone. A flow that has a writer or a running puller is never touched.\n"
    "\n"
    "      --all       also remove the other flows whose writers died\n"
    "      --dry-run   only print what would be removed\n"
    "\n"
    "Example:\n"
    "  weft gc /dev/shm/mirror\n";

struct gc_call {
    struct domain domain;
    struct mirror_domain mirrors; /* opened only for a mirror, since that adds files to a domain */
    bool all, dry_run, has_mirrors;
};

enum gc_result {
    GC_KEPT,
    GC_REMOVED,
    GC_FAILED,
};

static enum gc_result remove_flow(const struct gc_call *call, const char *id)
{
    const mxlStatus status =
        call->dry_run ? MXL_STATUS_OK : weft_flow_remove(call->domain.instance, id);

    return status == MXL_STATUS_OK ? GC_REMOVED : status == MXL_ERR_CONFLICT ? GC_KEPT : GC_FAILED;
}

/* The claim keeps a puller from taking the mirror up just as it goes. */
static enum gc_result remove_mirror(struct gc_call *call, const char *id)
{
    if (!call->has_mirrors && !mirror_domain_open(&call->mirrors, call->domain.path)) {
        mirror_domain_close(&call->mirrors);
        return GC_FAILED;
    }
    call->has_mirrors = true;
    if (!mirror_domain_claim(&call->mirrors, id))
        return GC_KEPT;
    const enum gc_result result = remove_flow(call, id);
    if (result == GC_REMOVED && !call->dry_run)
        mirror_domain_remove(&call->mirrors, id);
    mirror_domain_unclaim(&call->mirrors, id);
    return result;
}

static enum gc_result collect_flow(struct gc_call *call, const struct flow_listing *flow)
{
    const char *id = flow->info.id;

    if (flow->state != FLOW_ABANDONED)
        return GC_KEPT;
    struct path_vector via = mirror_path_vector(call->domain.path, id, false);
    const bool is_mirror = via.count > 0;
    path_vector_free(&via);
    return is_mirror ? remove_mirror(call, id) : call->all ? remove_flow(call, id) : GC_KEPT;
}

static int collect(struct gc_call *call)
{
    struct flow_listing *flows;
    size_t count, removed = 0;
    int status = CLI_OK;

    if (!domain_list_flows(&call->domain, &flows, &count))
        return cli_fail("%s", weft_last_error());
    for (size_t i = 0; i < count; i++) {
        const enum gc_result result = collect_flow(call, &flows[i]);
        if (result == GC_FAILED)
            status = cli_fail("cannot remove %s: %s", flows[i].info.id, weft_last_error());
        if (result == GC_REMOVED)
            printf("%s %s  %s\n", call->dry_run ? "would remove" : "removed", flows[i].info.id,
                   flows[i].info.label);
        removed += result == GC_REMOVED;
    }
    if (removed == 0 && status == CLI_OK)
        cli_note("%s has no abandoned %s", call->domain.path, call->all ? "flows" : "mirrors");
    free(flows);
    return status;
}

static int run(int argc, char **argv)
{
    struct gc_call call = {0};
    const struct cli_flag flags[] = {
        {"all", .given = &call.all}, {"dry-run", .given = &call.dry_run}, {0}};

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (argc - optind != 1)
        return cli_usage("give one domain");
    if (!domain_open(&call.domain, argv[optind], false))
        return cli_fail("%s", weft_last_error());
    const int status = collect(&call);
    if (call.has_mirrors)
        mirror_domain_close(&call.mirrors);
    domain_close(&call.domain, false);
    return status;
}

const struct command command_gc = {
    .name = "gc",
    .summary = "remove the mirrors that nothing fills any more",
    .help = help,
    .run = run,
};
