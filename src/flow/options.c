/* Reads a writer's options and a domain's options.json. */
#include "flow/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "flow/folder.h"
#include "flow/storage.h"
#include "format/definition.h"

#define COMMIT_BATCH "maxCommitBatchSizeHint"
#define SYNC_BATCH "maxSyncBatchSizeHint"
#define KEEP_FILES "keepFiles"
#define PLACEHOLDER "placeholder"
#define HISTORY "urn:x-mxl:option:history_duration/v1.0"
#define DEFAULT_HISTORY_NS (200 * NS_PER_MS)
#define MAX_HISTORY_NS (86400 * NS_PER_S)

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
    const bool is_placeholder = json_is_true(json_object_get(root, PLACEHOLDER));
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
    *options =
        (struct writer_options){(uint32_t)commit, (uint32_t)sync, keep_files, is_placeholder};
    return true;
}

/* Returns the domain's options, which are empty if it has no such file, or NULL and a last error.
 */
static json_t *read_domain_options(const char *path)
{
    size_t size;
    char *text = file_read_regular(path, JSON_SIZE_LIMIT, &size);

    if (!text)
        return errno == ENOENT ? json_object() : NULL;
    json_t *options = size == 0 ? json_object() : json_parse_object(text, size, path);
    free(text);
    return options;
}

/* As on the SDK, a file that gives no number means the default. A number out of range fails. */
static bool read_history(const char *domain, uint64_t *history_ns)
{
    char path[PATH_MAX];
    json_t *root = read_domain_options(folder_file(path, domain, LAYOUT_OPTIONS));
    const json_t *history = json_object_get(root, HISTORY);
    const double ns = json_is_number(history) ? json_number_value(history) : DEFAULT_HISTORY_NS;

    if (!root)
        weft_log(WEFT_LOG_WARNING, "%s; using the default history", weft_last_error());
    else if (history && !json_is_number(history))
        weft_log(WEFT_LOG_WARNING, "in %s: \"" HISTORY "\" is not a number; using the default",
                 path);
    json_decref(root);
    if (ns < 1 || ns > (double)MAX_HISTORY_NS)
        return FAIL(false, "in %s: \"" HISTORY "\" must be from 1 to %" PRIu64, path,
                    (uint64_t)MAX_HISTORY_NS);
    *history_ns = (uint64_t)ns;
    return true;
}

bool options_size_ring(const char *domain, struct weft_ring_shape *shape)
{
    uint64_t history_ns;

    shape->storage = format_storage(&shape->format);
    return read_history(domain, &history_ns) &&
           storage_ops(shape->storage)->plan(shape, history_ns);
}
