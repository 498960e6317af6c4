#include "replicate/mirror_domain.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/flow.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/json_fields.h"

#define CLAIMS "claims"

enum {
    RECORD_VERSION = 1
};

static char *path_of(char path[PATH_MAX], const char *domain, const char *name)
{
    snprintf(path, PATH_MAX, "%s/.weft-mirrors/%s", domain, name);
    return path;
}

static bool write_json(const char *path, json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(2));
    const bool written =
        text ? file_replace(path, text, strlen(text), 0644) : FAIL(false, "no memory for %s", path);

    free(text);
    json_decref(value);
    return written;
}

/* ---- The domain ---- */

/* Writes the four members that AMWA BCP-007-03 requires. */
static bool define_domain(const char *domain, const char *label)
{
    char path[PATH_MAX], id[FLOW_ID_SIZE];

    snprintf(path, sizeof path, "%s/domain_def.json", domain);
    return access(path, F_OK) == 0 ||
           write_json(path, json_pack("{ss ss ss s{}}", "id", id_make(id), "label", label,
                                      "description", "Flows mirrored by weft pull", "tags"));
}

/* If this fails, `local` stays as it was. */
static bool open_claims(struct mirror_domain *local)
{
    const char *domain = local->domain.path;
    char path[PATH_MAX];
    struct hop hop;

    if (!hop_of_domain(&hop, domain))
        return false;
    if (mkdir(path_of(path, domain, ""), 0777) != 0 && errno != EEXIST)
        return FAIL(false, "cannot write to the domain %s: %m", domain);
    if (!define_domain(domain, hop.name))
        return false;
    const int claims =
        open(path_of(path, domain, CLAIMS), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (claims < 0)
        return FAIL(false, "cannot open %s: %m", path);
    if (local->claims >= 0)
        close(local->claims);
    local->claims = claims;
    local->hop = hop;
    return true;
}

bool mirror_domain_open(struct mirror_domain *local, const char *path,
                        const struct transport *transport)
{
    *local = (struct mirror_domain){.claims = -1, .transport = *transport};
    return domain_open(&local->domain, path, true) && domain_name(&local->domain, local->name) &&
           domain_open_fabrics(&local->domain) && open_claims(local);
}

void mirror_domain_close(struct mirror_domain *local)
{
    if (local->claims >= 0)
        close(local->claims);
    task_stop(&local->queues.task);
    domain_close(&local->domain, true);
}

bool mirror_domain_renew(struct mirror_domain *local)
{
    char path[PATH_MAX];
    struct stat held, there;

    if (fstat(local->claims, &held) == 0 &&
        lstat(path_of(path, local->domain.path, CLAIMS), &there) == 0 &&
        held.st_dev == there.st_dev && held.st_ino == there.st_ino)
        return false;
    mkdir(local->domain.path, 0777);
    return open_claims(local);
}

/* ---- Claims ---- */

/* A hash of the flow's id chooses its byte. */
static struct flock byte_of(const char *id, short type)
{
    uuid_t hash;
    uint64_t bits;

    uuid_generate_sha1(hash, *uuid_get_template("url"), id, strlen(id));
    memcpy(&bits, hash, sizeof bits);
    return (struct flock){.l_type = type, .l_start = (off_t)(bits >> 2), .l_len = 1};
}

static bool is_claimed(const char *domain, const char *id)
{
    char path[PATH_MAX];
    struct flock byte = byte_of(id, F_RDLCK);
    const int claims = open(path_of(path, domain, CLAIMS), O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (claims < 0)
        return false;
    const bool claimed = fcntl(claims, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
    close(claims);
    return claimed;
}

bool mirror_domain_claim(const struct mirror_domain *local, const char *id)
{
    struct flock byte = byte_of(id, F_WRLCK);

    return fcntl(local->claims, F_OFD_SETLK, &byte) == 0;
}

void mirror_domain_unclaim(const struct mirror_domain *local, const char *id)
{
    struct flock byte = byte_of(id, F_UNLCK);

    fcntl(local->claims, F_OFD_SETLK, &byte);
}

/* ---- Records ---- */

static json_t *read_record(const char *domain, const char *id)
{
    char path[PATH_MAX];
    struct stat file;

    if (lstat(path_of(path, domain, id), &file) != 0 || !S_ISREG(file.st_mode))
        return NULL;
    return json_parse_file(path);
}

struct path_vector mirror_path_vector(const char *domain, const char *id, bool has_writer)
{
    json_t *record = read_record(domain, id);
    struct path_vector via = {0};

    /* A writer without the claim is no puller. It took the mirror over, so the flow begins here. */
    if (record && (!has_writer || is_claimed(domain, id)))
        path_vector_from_json(&via, json_object_get(record, "via"));
    json_decref(record);
    return via;
}

bool mirror_domain_record(const struct mirror_domain *local, const char *id, const char *source,
                          const struct path_vector *via)
{
    char path[PATH_MAX];

    return write_json(path_of(path, local->domain.path, id),
                      json_pack("{si ss so}", "version", RECORD_VERSION, "source", source, "via",
                                path_vector_to_json(via)));
}

void mirror_domain_remove(const struct mirror_domain *local, const char *id)
{
    char path[PATH_MAX];

    weft_flow_remove(local->domain.instance, id);
    weft_targets_forget(local->domain.path, id);
    unlink(path_of(path, local->domain.path, id));
}

static bool is_from(const struct mirror_domain *local, const char *id, const char *source)
{
    json_t *record = read_record(local->domain.path, id);
    const bool matches = strcmp(text_of(record, "source"), source) == 0;

    json_decref(record);
    return matches;
}

void mirror_domain_remove_unclaimed(const struct mirror_domain *local, const char *id,
                                    const char *source)
{
    if (!mirror_domain_claim(local, id))
        return;
    if (is_from(local, id, source))
        mirror_domain_remove(local, id);
    mirror_domain_unclaim(local, id);
}

void mirror_domain_sweep(const struct mirror_domain *local, const char *source,
                         const struct summary_list *listing)
{
    char path[PATH_MAX], id[FLOW_ID_SIZE];
    DIR *folder = opendir(path_of(path, local->domain.path, ""));

    if (!folder)
        return;
    /* Checking the source first avoids claiming, even briefly, a flow of another puller. */
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (id_read(id, entry->d_name) && !summary_list_find(listing, id) &&
            is_from(local, id, source))
            mirror_domain_remove_unclaimed(local, id, source);
    closedir(folder);
}
