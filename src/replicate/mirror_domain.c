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
#include "base/text.h"
#include "flow/prompt.h"

#define FOLDER ".weft-mirrors"
#define CLAIMS "claims"
#define TIDY_INTERVAL_NS (5 * NS_PER_S)

enum {
    RECORD_VERSION = 1
};

static char *path_of(char path[PATH_MAX], const char *domain, const char *name)
{
    snprintf(path, PATH_MAX, "%s/" FOLDER "/%s", domain, name);
    return path;
}

/* This needs no more space than the file has. Somebody who reads it meanwhile may see a mix. */
static bool overwrite(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const bool written = fd >= 0 && file_write_all(fd, text, strlen(text)) &&
                         ftruncate(fd, (off_t)strlen(text)) == 0;

    if (fd >= 0)
        close(fd);
    errno = ENOSPC;
    return written;
}

/* A full domain must not stop the mirrors that it has, so a file that is there takes no space. */
static bool write_text(const char *path, const char *text)
{
    char *old = file_read_regular(path, JSON_SIZE_LIMIT, NULL);
    const bool is_same = old && strcmp(old, text) == 0;

    free(old);
    return is_same || file_replace(path, text, strlen(text), 0644) ||
           (errno == ENOSPC && overwrite(path, text));
}

static bool write_json(const char *path, json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(2));
    const bool written = text ? write_text(path, text) : FAIL(false, "no memory for %s", path);

    free(text);
    json_decref(value);
    return written;
}

/* ---- Other users ---- */

static bool is_anothers(const char *path)
{
    struct stat entry;

    return lstat(path, &entry) == 0 && entry.st_uid != geteuid();
}

/* Adds the remedy to the last error, which is that permission was denied. Returns false. */
static bool advise_chown(const char *paths)
{
    return FAIL(false, "%s; another user has pulled here, so run as root: chown -R %u %s",
                weft_last_error(), geteuid(), paths);
}

bool mirror_domain_advise(const struct mirror_domain *local, const char *id)
{
    char record[PATH_MAX], flow[PATH_MAX], paths[2 * PATH_MAX + 8];

    snprintf(flow, sizeof flow, "%s/%s.mxl-flow", local->domain.path, id);
    if (!is_anothers(path_of(record, local->domain.path, id)))
        return false;
    snprintf(paths, sizeof paths, is_anothers(flow) ? "'%s' '%s'" : "'%s'", record, flow);
    return advise_chown(paths);
}

static bool fail_to_open_claims(const char *domain, const char *claims)
{
    char folder[PATH_MAX], paths[PATH_MAX + 2];
    const bool is_denied = errno == EACCES;

    weft_error_set("cannot open %s: %m", claims);
    if (!is_denied || !is_anothers(path_of(folder, domain, "")))
        return false;
    snprintf(paths, sizeof paths, "'%s'", access(domain, W_OK) == 0 ? folder : domain);
    return advise_chown(paths);
}

/* Opens what we have just made to all who may write to the domain, as far as we are allowed to. */
static void share(int fd, const char *domain, mode_t bits)
{
    struct stat parent;

    if (stat(domain, &parent) != 0)
        return;
    if (fchown(fd, geteuid() == 0 ? parent.st_uid : geteuid(), parent.st_gid) != 0)
        bits &= (mode_t) ~(S_ISGID | (parent.st_mode & S_IWOTH ? 0 : S_IWGRP));
    fchmod(fd, (parent.st_mode | S_IRWXU) & bits);
}

/* ---- The domain ---- */

static bool make_folder(const char *domain)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" FOLDER, domain);
    if (mkdir(path, 0777) != 0)
        return errno == EEXIST || FAIL(false, "cannot write to the domain %s: %m", domain);

    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0) {
        share(folder, domain, ALLPERMS);
        close(folder);
    }
    return true;
}

/* In a sticky folder, O_CREAT may be refused for another user's file, so it comes with O_EXCL. */
static int open_or_make_claims(const char *domain, const char *path)
{
    const int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    const int made = open(path, flags | O_CREAT | O_EXCL, 0666);

    if (made < 0)
        return errno == EEXIST ? open(path, flags) : -1;
    share(made, domain, DEFFILEMODE);
    return made;
}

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

    if (!hop_of_domain(&hop, domain) || !make_folder(domain))
        return false;
    /* The mirrors of a full domain matter more than its definition. */
    if (!define_domain(domain, hop.name) && errno != ENOSPC)
        return false;
    const int claims = open_or_make_claims(domain, path_of(path, domain, CLAIMS));
    if (claims < 0)
        return fail_to_open_claims(domain, path);
    if (local->claims >= 0)
        close(local->claims);
    local->claims = claims;
    local->hop = hop;
    return true;
}

bool mirror_domain_open(struct mirror_domain *local, const char *path)
{
    *local = (struct mirror_domain){.claims = -1};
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

    if (clock_now_ns() >= local->tidy_at) {
        weft_collect_drafts(local->domain.instance);
        local->tidy_at = clock_deadline(TIDY_INTERVAL_NS);
    }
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

bool mirror_domain_claim(struct mirror_domain *local, const char *id)
{
    struct flock byte = byte_of(id, F_WRLCK);

    if (sorted_map_find(&local->claimed, id) || fcntl(local->claims, F_OFD_SETLK, &byte) != 0)
        return false;
    if (sorted_map_add(&local->claimed, id, FLOW_ID_SIZE))
        return true;
    mirror_domain_unclaim(local, id);
    return false;
}

void mirror_domain_unclaim(struct mirror_domain *local, const char *id)
{
    struct flock byte = byte_of(id, F_UNLCK);
    char *held = sorted_map_find(&local->claimed, id);

    if (held)
        sorted_map_remove(&local->claimed, held);
    fcntl(local->claims, F_OFD_SETLK, &byte);
}

bool mirror_domain_is_claimed(const struct mirror_domain *local, const char *id)
{
    struct flock byte = byte_of(id, F_RDLCK);

    return fcntl(local->claims, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

/* ---- Records ---- */

static json_t *read_record(const char *domain, const char *id)
{
    char path[PATH_MAX];
    size_t size;
    char *text = file_read_regular(path_of(path, domain, id), JSON_SIZE_LIMIT, &size);
    json_t *record = text ? json_parse_object(text, size, path) : NULL;

    free(text);
    return record;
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
                                path_vector_to_json(via))) ||
           ((errno == EACCES || errno == EPERM) && mirror_domain_advise(local, id));
}

void mirror_domain_remove(const struct mirror_domain *local, const char *id)
{
    char path[PATH_MAX];

    weft_flow_remove(local->domain.instance, id);
    weft_targets_forget(local->domain.path, id);
    unlink(path_of(path, local->domain.path, id));
}

void mirror_domain_source(const struct mirror_domain *local, const char *id, char *source,
                          size_t size)
{
    json_t *record = read_record(local->domain.path, id);

    text_copy(source, size, text_of(record, "source"));
    json_decref(record);
}

static bool is_from(const struct mirror_domain *local, const char *id, const char *source)
{
    char recorded[SERVER_NAME_SIZE + DOMAIN_NAME_SIZE];

    mirror_domain_source(local, id, recorded, sizeof recorded);
    return strcmp(recorded, source) == 0;
}

void mirror_domain_remove_unclaimed(struct mirror_domain *local, const char *id, const char *source)
{
    if (!mirror_domain_claim(local, id))
        return;
    if (is_from(local, id, source))
        mirror_domain_remove(local, id);
    mirror_domain_unclaim(local, id);
}

void mirror_domain_sweep(struct mirror_domain *local, const char *source,
                         const struct summary_list *listing)
{
    char path[PATH_MAX], id[FLOW_ID_SIZE];
    DIR *folder = opendir(path_of(path, local->domain.path, ""));

    if (!folder)
        return;
    /* Checking the source first avoids claiming, even briefly, a flow of another puller. */
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (id_read(id, entry->d_name) && !summary_list_offers(listing, id) &&
            is_from(local, id, source))
            mirror_domain_remove_unclaimed(local, id, source);
    closedir(folder);
}
