/*
 * What one `weft probe` says to another: its greeting, its plans and how its trials ended. The
 * report has only printable text. No child is started, so this end's own trials come to nothing.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_fields.h"
#include "diagnose/probe/probe.h"
#include "diagnose/trial/message.h"
#include "diagnose/trial/sandbox.h"
#include "diagnose/trial/worker.h"
#include "fuzz/harness/fuzz.h"

WRAPS(sandbox_fork);
WRAPS(sandbox_wait);

pid_t __wrap_sandbox_fork(void)
{
    return 1;
}

int __wrap_sandbox_wait(pid_t child, const _Atomic uint64_t *deadline)
{
    return 0;
}

static void check_report(const json_t *report)
{
    const json_t *peer = json_object_get(report, "peer"), *provider, *result;
    const char *name;
    size_t i;

    REQUIRE(peer && text_is_printable(text_of(peer, "name")));
    REQUIRE(text_is_printable(text_of(peer, "libfabric")));
    json_array_foreach (json_object_get(report, "providers"), i, provider) {
        REQUIRE(strcmp(text_of(provider, "name"), "tcp") == 0);
        json_object_foreach (json_object_get(provider, "operations"), name, result)
            REQUIRE(*text_of(result, "verdict") && text_is_printable(text_of(result, "detail")));
    }
}

/* A byte that says who leads; then frames, each a kind and a blob that zeros fill up. */
bool fuzz_one(const char *data, size_t size)
{
    static const struct ofi_library ofi = {.version = FI_VERSION(2, 3), .path = "libfabric"};
    static struct discovery discovery = {
        2, .entries = {{{"tcp", "lo", FI_EP_RDM}, .stays_on_host = true},
                       {{"tcp", "eth0", FI_EP_RDM}}}};
    const struct probe probe = {&ofi, &discovery, .ops = TRIAL_BIT(TRIAL_WRITEDATA)};
    struct fuzz_script script = {data, size};
    const bool leads = fuzz_take(&script, 1) & 1;
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    for (int i = 0; script.left > 0 && i < 40; i++) {
        const enum trial_message kind = fuzz_take(&script, 1);
        size_t length = fuzz_take(&script, 2) % (TRIAL_MESSAGE_BODY + 1);
        const char *body = fuzz_take_bytes(&script, &length);

        REQUIRE(trial_message_send(ends[0], kind, body, length));
    }
    shutdown(ends[0], SHUT_WR);

    json_t *report = probe_with_peer(&probe, ends[1], leads, 0);
    const bool taken = report || fuzz_refused("peer");
    if (report)
        check_report(report);
    json_decref(report);
    close(ends[0]);
    close(ends[1]);
    return taken;
}

static void put_frame(struct fuzz_draft *draft, enum trial_message kind, const void *body,
                      size_t size)
{
    fuzz_put(draft, kind, 1);
    fuzz_put(draft, size, 2);
    fuzz_put_bytes(draft, body, size);
}

void fuzz_seeds(void)
{
    const struct {
        uint64_t protocol, secret;
        char host_id[96], host[72], libfabric[16];
    } hello = {0x57500001, 0, "elsewhere", "n2", "2.6"};
    const struct {
        struct trial_subject subject;
        uint32_t ops, ordinal;
        uint64_t timeout_ns;
    } plan = {{"tcp", "ens5", FI_EP_RDM}, TRIAL_BIT(TRIAL_WRITEDATA), 0, NS_PER_S};
    const struct worker_result result = {
        TRIAL_WRITEDATA, false, {VERDICT_UNIMPLEMENTED, 0, "ENOSYS"}};

    for (char leads = 0; leads < 2; leads++) {
        struct fuzz_draft draft = {{leads}, 1};

        put_frame(&draft, TRIAL_MESSAGE_HELLO, &hello, sizeof hello);
        put_frame(&draft, TRIAL_MESSAGE_PLAN, &plan, sizeof plan);
        put_frame(&draft, TRIAL_MESSAGE_STEP, "", 0);
        put_frame(&draft, TRIAL_MESSAGE_RESULT, &result,
                  offsetof(struct worker_result, outcome.detail) + 8);
        put_frame(&draft, TRIAL_MESSAGE_PLAN, "", 0);
        fuzz_seed(draft.data, draft.size);
    }
}
