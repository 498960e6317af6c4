/* Reads a writer's options and a domain's options.json. */
#include "flow/options.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "flow/definition.h"
#include "flow/folder.h"
#include "flow/layout.h"

#define COMMIT_BATCH "maxCommitBatchSizeHint"
#define SYNC_BATCH "maxSyncBatchSizeHint"
#define KEEP_FILES "keepFiles"
#define HISTORY "urn:x-mxl:option:history_duration/v1.0"
#define DEFAULT_HISTORY_NS (200 * NS_PER_MS)
#define MAX_HISTORY_NS (86400 * NS_PER_S)

enum {
    MIN_GRAINS = 2,          /* so that opening the next grain leaves the head to its readers */
    CHANNEL_ROUNDING = 4096, /* bytes; the SDK's, whatever the size of a page */
};

static bool read_optional(const json_t *root, const char *key, uint64_t max, uint64_t *value)
{
    return !json_object_get(root, key) || definition_number(root, key, 1, max, value);
}

bool options_parse_writer(const char *text, struct writer_options *options)
{
    uint64_t commit = 0, sync = 0;

    *options = (struct writer_options){0};
    if (!text || !*text)
        return true;

    json_t *root = json_parse_string(text, "the text of the flow options");
    if (!root)
        return false;
    const json_t *keep = json_object_get(root, KEEP_FILES);
    const bool keep_files = json_is_true(keep);
    const bool usable =
        read_optional(root, COMMIT_BATCH, UINT32_MAX, &commit) &&
        read_optional(root, SYNC_BATCH, UINT32_MAX, &sync) &&
        (!keep || json_is_boolean(keep) || FAIL(false, "\"" KEEP_FILES "\" must be true or false"));
    json_decref(root);
    if (!usable)
        return FAIL_IN(false, "in the flow options");
    if (commit != 0 && sync % commit != 0)
        return FAIL(false, "in the flow options: \"" SYNC_BATCH
                           "\" must be a multiple of \"" COMMIT_BATCH "\"");
    *options = (struct writer_options){(uint32_t)commit, (uint32_t)sync, keep_files};
    return true;
}

static bool read_history(const char *domain, uint64_t *history_ns)
{
    char path[PATH_MAX];
    struct stat file;

    *history_ns = DEFAULT_HISTORY_NS;
    if (stat(folder_file(path, domain, LAYOUT_OPTIONS), &file) != 0)
        return errno == ENOENT || FAIL(false, "cannot read %s: %m", path);
    if (!S_ISREG(file.st_mode))
        return FAIL(false, "%s is not a file", path);

    json_t *root = json_parse_file(path);
    if (!root)
        return false;
    const bool usable = read_optional(root, HISTORY, MAX_HISTORY_NS, history_ns);
    json_decref(root);
    return usable || FAIL_IN(false, "in %s", path);
}

static uint64_t periods_in(uint64_t ns, mxlRational rate)
{
    return (uint64_t)((unsigned __int128)ns * (uint64_t)rate.numerator /
                      ((unsigned __int128)rate.denominator * NS_PER_S));
}

static bool size_grains(struct weft_ring_shape *shape, uint64_t history_ns)
{
    const uint64_t count = MAX(periods_in(history_ns, shape->rate), MIN_GRAINS);

    if (count > OPTIONS_MAX_GRAINS)
        return FAIL(false,
                    "%" PRIu64 " ms of history at this \"grain_rate\" is %" PRIu64
                    " grains; the limit is %u",
                    history_ns / NS_PER_MS, count, OPTIONS_MAX_GRAINS);
    shape->grain_count = (uint32_t)count;
    return true;
}

static bool size_channels(struct weft_ring_shape *shape, uint64_t history_ns)
{
    /* Twice the history, since only half of the ring can be read. */
    const uint64_t wanted = MAX(periods_in(2 * history_ns, shape->rate), 1);
    const uint64_t length = roundup(wanted, CHANNEL_ROUNDING / shape->sample_size);

    if (length > OPTIONS_MAX_SAMPLES / shape->channel_count)
        return FAIL(false,
                    "%" PRIu64 " ms of history at this \"sample_rate\" and \"channel_count\" is "
                    "past the limit of %u samples",
                    history_ns / NS_PER_MS, OPTIONS_MAX_SAMPLES);
    shape->buffer_length = (uint32_t)length;
    return true;
}

bool options_size_ring(const char *domain, struct weft_ring_shape *shape)
{
    uint64_t history_ns;

    if (!read_history(domain, &history_ns))
        return false;
    return shape->format == MXL_DATA_FORMAT_AUDIO ? size_channels(shape, history_ns)
                                                  : size_grains(shape, history_ns);
}
