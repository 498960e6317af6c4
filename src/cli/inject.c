/* `weft inject`: parses the options, calls a command of inject/inject.h, and prints its report. */
#include <stdio.h>
#include <string.h>

#include "base/json_fields.h"
#include "cli/flags.h"
#include "cli/inject_container.h"
#include "cli/inject_text.h"
#include "inject/inject.h"

static const char help[] =
    "Usage: weft inject plan  --app APP... [OPTION]... SOURCE...\n"
    "       weft inject apply --app APP... [OPTION]... SOURCE...\n"
    "       weft inject apply --env PREFIX [OPTION]... SOURCE...\n"
    "       weft inject try   --app APP... [OPTION]... SOURCE... -- COMMAND...\n"
    "       weft inject check [--verify LAUNCHER] [--quiet] DIR\n"
    "       weft inject undo  [--last] DIR\n"
    "\n"
    "Makes the programs of a portable stack, such as EESSI, use the host's libfabric, UCX, MPI or\n"
    "any other library. A SOURCE is such a library, the prefix that holds it, or NAME=LIBRARY.\n"
    "\n"
    "  plan   show what would come from where, and why; changes and runs nothing\n"
    "  apply  install it, all or nothing, once the stack's own loader has tried it\n"
    "  try    run COMMAND under the plan, with nothing installed\n"
    "  check  say whether the injection in DIR still holds; exit 1 if not\n"
    "  undo   leave DIR as it was found\n"
    "\n"
    "  -a, --app APP       a program of the stack, or a module such as mpi4py's; repeatable\n"
    "      --env PREFIX    a conda environment, or any stack with no override directory: inject\n"
    "                      when it is activated; the default APPs are its MPI programs\n"
    "      --into DIR      the override directory (default: from APP's RPATH, or EESSI's "
    "variables)\n"
    "      --trusted DIR   a trusted directory of the loader, for libraries loaded on demand\n"
    "      --mode MODE     stub: follow the host's files (default); copy: patched, frozen copies\n"
    "      --from-host NAME, --from-stack NAME\n"
    "                      overrule where one library comes from; repeatable\n"
    "      --host-path DIR where else the host keeps what SOURCE needs; repeatable\n"
    "      --loader FILE   the stack's ld.so, if every APP is a library\n"
    "      --root IMAGE    plan: for a container, whose unpacked image is IMAGE and holds each "
    "APP\n"
    "      --library-path DIRS\n"
    "                      with --root: the LD_LIBRARY_PATH that the image sets\n"
    "      --apptainer     with --root: print only the list for APPTAINER_BIND\n"
    "      --cdi NAME      with --root: print only a CDI spec, for the device " INJECT_CDI_KIND
    "=NAME\n"
    "      --shim          put libweft-shim in front of libfabric\n"
    "      --all           show untouched libraries in the tree too\n"
    "      --verify WORDS  apply, check: also run an MPI job with this launcher\n"
    "      --require-use   with --verify, or try: fail if an injected library is passed by\n"
    "      --skip-trial    apply, try: do not run the stack's loader first\n"
    "      --timeout S     for each trial or job (default 120)\n"
    "      --compare       try: run with and without, and print the times\n"
    "      --runs N        try: compare the medians of N runs each\n"
    "  -q, --quiet         check: print nothing if it holds\n"
    "      --last          undo: go back to the injection before the last apply\n"
    "      --json          print the report as JSON\n"
    "\n"
    "Example:\n"
    "  weft inject apply --app gmx_mpi --verify 'mpirun -n 2' /opt/amazon/efa "
    "/opt/amazon/openmpi\n";

enum inject_action {
    PLAN = 1 << 0,
    APPLY = 1 << 1,
    TRY = 1 << 2,
    CHECK = 1 << 3,
    UNDO = 1 << 4,
    PLANNING = PLAN | APPLY | TRY,
};

static const char *const action_names[] = {"plan", "apply", "try", "check", "undo"};

struct inject_call {
    const char *name;
    enum inject_action action;
    struct inject_request request; /* `sources` holds the operands, also for check and undo */
    struct inject_verification verification;
    struct inject_command command;
    struct inject_runtime runtime;
    bool all, quiet, last, json;
};

/* The report whose findings `try` printed before its command ran. */
static json_t *printed;

static bool take_mode(const struct cli_flag *flag, const char *mode)
{
    bool *copy = flag->target;

    *copy = strcmp(mode, "copy") == 0;
    return *copy || strcmp(mode, "stub") == 0 ||
           cli_refuse("--mode is stub or copy, not '%s'", mode);
}

static bool take_item(const struct cli_flag *flag, const char *item)
{
    list_add(flag->target, item);
    return true;
}

static bool fits(const struct inject_call *call, const struct cli_flag *flag, const char *value)
{
    if (!(flag->actions & call->action) && strcmp(flag->name, "root") == 0)
        return cli_refuse("only plan takes --root: it gives the mounts that a runtime needs");
    if (!(flag->actions & call->action))
        return cli_refuse("%s takes no --%s", call->name, flag->name);
    return !value || *value || cli_refuse("--%s needs a value", flag->name);
}

static bool parse_flags(struct inject_call *call, int argc, char **argv)
{
    struct inject_request *request = &call->request;
    uint64_t timeout_s = 120, runs = 0;
    bool compare = false;
    const struct cli_flag flags[] = {
        {"app", 'a', .take = take_item, .target = &request->apps, .actions = PLANNING},
        {"env", .text = &request->env, .actions = PLANNING | CHECK | UNDO},
        {"into", .text = &request->into, .actions = PLANNING},
        {"trusted", .text = &request->trusted, .actions = PLANNING},
        {"mode", .take = take_mode, .target = &request->copy, .actions = PLANNING},
        {"from-host", .take = take_item, .target = &request->from_host, .actions = PLANNING},
        {"from-stack", .take = take_item, .target = &request->from_stack, .actions = PLANNING},
        {"host-path", .take = take_item, .target = &request->host_path, .actions = PLANNING},
        {"loader", .text = &request->loader, .actions = PLANNING},
        {"root", .text = &request->root, .actions = PLAN},
        {"library-path", .take = take_item, .target = &request->library_path, .actions = PLAN},
        {"apptainer", .given = &call->runtime.apptainer, .actions = PLAN},
        {"cdi", .text = &call->runtime.cdi_name, .actions = PLAN},
        {"shim", .given = &request->shim, .actions = PLANNING},
        {"all", .given = &call->all, .actions = PLAN | APPLY},
        {"verify", .text = &call->verification.launcher, .actions = APPLY | CHECK},
        {"require-use", .given = &call->verification.require_use, .actions = APPLY | CHECK | TRY},
        {"skip-trial", .given = &call->verification.skip_trial, .actions = APPLY | TRY},
        {"timeout", .number = &timeout_s, .max = 7 * UINT64_C(86400),
         .actions = APPLY | TRY | CHECK},
        {"compare", .given = &compare, .actions = TRY},
        {"runs", .number = &runs, .max = 10000, .actions = TRY},
        {"quiet", 'q', .given = &call->quiet, .actions = CHECK},
        {"last", .given = &call->last, .actions = UNDO},
        {"json", .given = &call->json, .actions = PLANNING | CHECK | UNDO},
        {0},
    };
    const struct cli_flag *flag;

    do {
        if (!cli_next_flag(argc, argv, flags, &flag))
            return false;
        if (flag && (!fits(call, flag, optarg) || !cli_take_flag(flag, optarg)))
            return false;
    } while (flag);
    call->verification.timeout_s = (unsigned)timeout_s;
    call->command.compare_runs = runs ? (unsigned)runs : compare;
    return true;
}

static int check_call(const struct inject_call *call)
{
    const struct inject_request *request = &call->request;

    if (list_has_text(&request->sources, ""))
        return cli_usage("an argument is empty");
    if (call->verification.require_use && call->action != TRY && !call->verification.launcher)
        return cli_usage("--require-use needs --verify");
    if (!(call->action & PLANNING))
        return request->sources.count == 1 ? CLI_OK
                                           : cli_usage("%s takes one directory", call->name);
    if (request->apps.count == 0 && !request->env)
        return cli_usage(
            "name one of the stack's programs with --app, or an environment with --env");
    if (request->env && (request->trusted || request->root))
        return cli_usage("--env goes with neither --trusted nor --root");
    if (request->sources.count == 0 && request->from_host.count == 0 && !request->shim)
        return cli_usage("name the host's libraries, or their prefix");
    if (call->action == TRY && !(call->command.argv && call->command.argv[0]))
        return cli_usage("try needs a command, after --");
    if (call->verification.skip_trial && call->verification.launcher)
        return cli_usage("--verify and --skip-trial rule each other out");
    return inject_container_fits(request, &call->runtime, call->json) ? CLI_OK : CLI_USAGE;
}

/* argv[0] is the action. */
static int parse(struct inject_call *call, int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(action_names); i++)
        if (strcmp(argv[0], action_names[i]) == 0)
            call->action = 1u << i;
    if (!call->action)
        return cli_usage("'%s' is not plan, apply, try, check or undo", argv[0]);
    call->name = argv[0];
    for (int i = 1; i < argc && call->action == TRY; i++)
        if (strcmp(argv[i], "--") == 0) {
            call->command.argv = argv + i + 1;
            argc = i;
        }
    if (!parse_flags(call, argc, argv))
        return CLI_USAGE;
    while (optind < argc)
        list_add(&call->request.sources, argv[optind++]);
    if (call->request.env && !(call->action & PLANNING))
        list_add(&call->request.sources, call->request.env);
    return check_call(call);
}

static void print_before_command(const json_t *report)
{
    inject_print_findings(report, NULL);
    printed = json_deep_copy(report);
}

static json_t *perform(struct inject_call *call)
{
    switch (call->action) {
    case PLAN:
        if (call->request.root)
            return inject_plan_container(&call->request, call->runtime.cdi_name);
        return inject_plan(&call->request);
    case APPLY:
        return inject_apply(&call->request, &call->verification);
    case CHECK:
        return inject_check(call->request.sources.items[0], &call->verification);
    case UNDO:
        return inject_undo(call->request.sources.items[0], call->last);
    default:
        call->command.keep_stdout_clear = call->json;
        call->command.starting = call->json ? NULL : print_before_command;
        return inject_try(&call->request, &call->verification, &call->command);
    }
}

static void print_outcome(const struct inject_call *call, const json_t *report, bool ok)
{
    const char *into = text_or_null(report, "into");
    const char *again = text_or_null(report, "apply_command");
    const json_t *times = json_object_get(report, "comparison");

    inject_print_jobs(report);
    if (times)
        printf("without %10.3f s\nwith    %10.3f s\nratio   %10.3f (above 1: faster with it)\n",
               json_real_value(json_object_get(times, "seconds_without")),
               json_real_value(json_object_get(times, "seconds_with")),
               json_real_value(json_object_get(times, "speedup")));
    if (call->action == APPLY && ok)
        inject_print_applied(report);
    else if (call->action == APPLY)
        cli_note("nothing was changed");
    else if (call->action == CHECK && ok)
        printf("The injection in %s holds.\n", into);
    else if (call->action == CHECK && again)
        printf("The injection in %s does not hold. To apply it again:\n  %s\n", into, again);
    else if (call->action == UNDO && ok && flag_of(report, "restored"))
        printf("The earlier injection is back in %s.\n", into);
    else if (call->action == UNDO && ok)
        printf("Removed the injection from %s.\n", into);
}

static int run(int argc, char **argv)
{
    struct inject_call call = {0};

    if (argc < 2)
        return cli_usage("say what to do: plan, apply, try, check or undo");
    if (parse(&call, argc - 1, argv + 1) != CLI_OK)
        return CLI_USAGE;

    json_t *report = perform(&call);
    const bool ok = flag_of(report, "ok");
    const int status = (int)json_integer_value(json_object_get(report, "status"));
    if (call.json) {
        cli_print_json(json_incref(report));
    } else if (!ok || !call.quiet) {
        if (call.request.root)
            inject_container_print(report, &call.runtime, call.all);
        else if (call.action & (PLAN | APPLY))
            inject_print_plan(report, call.all);
        inject_print_findings(report, printed);
        print_outcome(&call, report, ok);
    }
    json_decref(report);
    json_decref(printed);
    if (status != 0)
        return status;
    return ok ? CLI_OK : CLI_FAILED;
}

const struct command command_inject = {
    .name = "inject",
    .summary = "make a portable stack use the host's libfabric, UCX or MPI",
    .help = help,
    .run = run,
};
