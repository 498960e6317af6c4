/* Keeps a record for each mirror, and a lock on one byte of a shared file for each claim. */
#include "service/lineage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/members.h"
#include "client/id.h"

#define FOLDER ".weft-mirrors"
#define CLAIMS "claims"

enum {
    RECORD_VERSION = 1
};

static char *path_of(char path[PATH_MAX], const char *domain, const char *name)
{
    snprintf(path, PATH_MAX, "%s/" FOLDER "/%s", domain, name);
    return path;
}

static void hash_text(uuid_t hash, const char *text)
{
    uuid_generate_sha1(hash, *uuid_get_template("url"), text, strlen(text));
}

static json_t *name_of(const char *domain)
{
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX], name[256];

    gethostname(host, sizeof host - 1);
    snprintf(name, sizeof name, "%s:%s", host, realpath(domain, path) ? path : domain);
    return text_json(name);
}

/* Not the id in domain_def.json: a source may have none, and hosts may have copies of one. */
json_t *lineage_hop(const char *domain)
{
    char *boot = file_read("/proc/sys/kernel/random/boot_id", 64, NULL);
    char place[128], id[FLOW_ID_SIZE];
    struct stat folder = {0};
    uuid_t hash;

    if (!boot)
        return NULL;
    stat(domain, &folder);
    snprintf(place, sizeof place, "%s %ju %ju", boot, (uintmax_t)folder.st_dev,
             (uintmax_t)folder.st_ino);
    free(boot);
    hash_text(hash, place);
    uuid_unparse_lower(hash, id);
    return json_pack("{ss so}", "id", id, "name", name_of(domain));
}

static struct flock byte_of(const char *id, short type)
{
    uuid_t hash;
    uint64_t bits;

    hash_text(hash, id);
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

static json_t *read_record(const char *domain, const char *id)
{
    char path[PATH_MAX];
    struct stat file;

    if (lstat(path_of(path, domain, id), &file) != 0 || !S_ISREG(file.st_mode))
        return NULL;
    return json_parse_file(path);
}

json_t *lineage_read(const char *domain, const char *id, bool has_writer)
{
    json_t *record = read_record(domain, id), *via = json_object_get(record, "via");

    /* A writer that is no puller has taken a kept mirror over, and the flow now begins here. */
    const bool holds = json_is_array(via) && (!has_writer || is_claimed(domain, id));
    via = holds ? json_incref(via) : json_array();
    json_decref(record);
    return via;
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

/* The four members that AMWA BCP-007-03 requires. */
static bool define_domain(const char *domain)
{
    char path[PATH_MAX], id[FLOW_ID_SIZE];

    snprintf(path, sizeof path, "%s/domain_def.json", domain);
    return access(path, F_OK) == 0 ||
           write_json(path, json_pack("{ss so ss s{}}", "id", id_make(id), "label", name_of(domain),
                                      "description", "Flows mirrored by weft pull", "tags"));
}

int lineage_open(const char *domain)
{
    char path[PATH_MAX];

    if (mkdir(path_of(path, domain, ""), 0777) != 0 && errno != EEXIST)
        return FAIL(-1, "cannot write to the domain %s: %m", domain);
    if (!define_domain(domain))
        return -1;
    const int claims =
        open(path_of(path, domain, CLAIMS), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    return claims >= 0 ? claims : FAIL(-1, "cannot open %s: %m", path);
}

bool lineage_is_in_place(int claims, const char *domain)
{
    char path[PATH_MAX];
    struct stat held, there;

    return fstat(claims, &held) == 0 && lstat(path_of(path, domain, CLAIMS), &there) == 0 &&
           held.st_dev == there.st_dev && held.st_ino == there.st_ino;
}

bool lineage_claim(int claims, const char *id)
{
    struct flock byte = byte_of(id, F_WRLCK);

    return fcntl(claims, F_OFD_SETLK, &byte) == 0;
}

void lineage_unclaim(int claims, const char *id)
{
    struct flock byte = byte_of(id, F_UNLCK);

    fcntl(claims, F_OFD_SETLK, &byte);
}

bool lineage_write(const char *domain, const char *id, const char *source, json_t *via)
{
    char path[PATH_MAX];

    return write_json(path_of(path, domain, id), json_pack("{si ss sO}", "version", RECORD_VERSION,
                                                           "source", source, "via", via));
}

void lineage_erase(const char *domain, const char *id)
{
    char path[PATH_MAX];

    unlink(path_of(path, domain, id));
}

bool lineage_is_from(const char *domain, const char *id, const char *source)
{
    json_t *record = read_record(domain, id);
    const bool is_from = strcmp(text_of(record, "source"), source) == 0;

    json_decref(record);
    return is_from;
}

json_t *lineage_list(const char *domain, const char *source)
{
    char path[PATH_MAX], id[FLOW_ID_SIZE];
    json_t *ids = json_array();
    DIR *folder = opendir(path_of(path, domain, ""));

    if (!folder)
        return ids;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (id_read(id, entry->d_name) && lineage_is_from(domain, id, source))
            json_array_append_new(ids, json_string(id));
    closedir(folder);
    return ids;
}
