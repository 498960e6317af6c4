#include "fabrics/identity.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uuid.h>
#include <weft/fabrics.h>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "link/wire.h"

#define MAGIC "weft-id\n"

/* The file: the magic, a 16-bit version, the 16-bit port, and the secret. */
enum {
    FILE_VERSION = 1,
    FILE_SIZE = 8 + 2 + 2 + LINK_SECRET_SIZE,
    DUPLICATES_MAX = 1024,
};

/* A domain may be shared, so each user has a folder that no other can read or replace files in. */
static int open_folder(const char *domain, bool make, char path[PATH_MAX])
{
    struct stat status;

    if (snprintf(path, PATH_MAX, "%s/.weft-targets-%u", domain, geteuid()) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return FAIL(-1, "the domain's path is too long");
    }
    if (make && mkdir(path, 0700) != 0 && errno != EEXIST)
        return FAIL(-1, "cannot make %s for the target's secret: %m", path);

    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return FAIL(-1, "cannot open %s: %m", path);
    if (fstat(folder, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 022))
        return folder;
    close(folder);
    errno = EPERM;
    return FAIL(-1, "%s holds secrets, and others can write to it; remove it", path);
}

static void make_stem(const struct weft_ring *ring, const struct settings *settings, char stem[64])
{
    const char *service = strcmp(settings->service, "0") == 0 ? "" : settings->service;
    uint8_t fields[2 * NET_TEXT_MAX + 4], digest[crypto_hash_sha256_BYTES];
    struct wire_out out = {.data = fields, .size = sizeof fields};

    wire_put_text(&out, settings->node);
    wire_put_text(&out, service);
    crypto_hash_sha256(digest, fields, out.used);
    sodium_bin2hex(stem, 33, weft_ring_shape(ring)->id, 16);
    stem[32] = '-';
    sodium_bin2hex(stem + 33, 17, digest, 8);
}

/* Locks the file. Fails if weft_targets_forget has removed it since it was opened. */
static bool take(int fd)
{
    struct stat status;

    return flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink > 0;
}

static int lock_file(int folder, const char *stem, const char *path)
{
    for (unsigned number = 0; number < DUPLICATES_MAX; number++) {
        char name[80];
        snprintf(name, sizeof name, "%s.%u", stem, number);
        const int fd =
            openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
        if (fd < 0)
            return FAIL(-1, "cannot open %s/%s: %m", path, name);
        if (take(fd))
            return fd;
        close(fd);
    }
    return FAIL(-1, "%d targets have this flow, node and service already", DUPLICATES_MAX);
}

/* False if the file is new or damaged. */
static bool load(struct identity *identity)
{
    uint8_t bytes[FILE_SIZE], magic[8];
    const ssize_t size = pread(identity->fd, bytes, sizeof bytes, 0);
    struct wire_in in = {.data = bytes, .left = (size_t)MAX(size, 0)};

    wire_get(&in, magic, sizeof magic);
    const uint16_t version = wire_get_u16(&in);
    identity->port = wire_get_u16(&in);
    wire_get(&in, identity->secret, sizeof identity->secret);
    return !in.overrun && memcmp(magic, MAGIC, sizeof magic) == 0 && version == FILE_VERSION;
}

static bool generate(struct identity *identity, const char *path)
{
    if (lseek(identity->fd, 0, SEEK_END) != 0)
        weft_log(
            WEFT_LOG_WARNING,
            "this target's file in %s is damaged; it gets a new secret, so its initiators need "
            "its target info again",
            path);
    identity->port = 0;
    return random_fill(identity->secret, sizeof identity->secret);
}

static void derive_id(struct identity *identity)
{
    uint8_t digest[crypto_auth_hmacsha256_BYTES];

    crypto_auth_hmacsha256(digest, (const uint8_t *)"id", 2, identity->secret);
    identity->id = wire_get_u64(&((struct wire_in){.data = digest, .left = sizeof digest}));
}

bool identity_open(struct identity *identity, const struct weft_ring *ring,
                   const struct settings *settings)
{
    char path[PATH_MAX], stem[64];
    const int folder = open_folder(weft_ring_domain(ring), true, path);

    *identity = (struct identity){.fd = -1};
    if (folder < 0)
        return false;
    make_stem(ring, settings, stem);
    identity->fd = lock_file(folder, stem, path);
    close(folder);
    if (identity->fd < 0 || (!load(identity) && !generate(identity, path)))
        return false;
    derive_id(identity);
    return true;
}

bool identity_make(struct identity *identity)
{
    *identity = (struct identity){.fd = -1};
    if (!random_fill(identity->secret, sizeof identity->secret))
        return false;
    derive_id(identity);
    return true;
}

bool identity_save(const struct identity *identity)
{
    uint8_t bytes[FILE_SIZE];
    struct wire_out out = {.data = bytes, .size = sizeof bytes};

    wire_put(&out, MAGIC, 8);
    wire_put_u16(&out, FILE_VERSION);
    wire_put_u16(&out, identity->port);
    wire_put(&out, identity->secret, sizeof identity->secret);
    return pwrite(identity->fd, bytes, sizeof bytes, 0) == sizeof bytes ||
           FAIL(false, "cannot keep the target's secret in the domain: %m");
}

void identity_close(struct identity *identity)
{
    if (identity->fd >= 0)
        close(identity->fd);
    identity->fd = -1;
}

/* It is in /dev/shm because shm's peers share that, though they may share no network. */
char *identity_socket(const struct identity *identity, char path[IDENTITY_SOCKET_SIZE])
{
    snprintf(path, IDENTITY_SOCKET_SIZE, "/dev/shm/weft-%016" PRIx64 ".socket", identity->id);
    return path;
}

/* Removes one identity's file, unless its target is running. */
static bool forget(int folder, const char *name, const char *path)
{
    struct identity identity = {
        .fd = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    char socket[IDENTITY_SOCKET_SIZE];
    bool done = identity.fd >= 0 || errno == ENOENT;

    if (identity.fd >= 0 && take(identity.fd)) {
        if (load(&identity)) {
            derive_id(&identity);
            unlink(identity_socket(&identity, socket)); /* a killed target's */
        }
        done = unlinkat(folder, name, 0) == 0;
    }
    if (!done)
        weft_error_set("cannot remove %s/%s: %m", path, name);
    identity_close(&identity);
    return done;
}

mxlStatus weft_targets_forget(const char *domain, const char *flowId)
{
    char path[PATH_MAX], flow[2 * sizeof(uuid_t) + 1];
    bool done = true;
    uuid_t id;

    if (!domain || !flowId || uuid_parse(flowId, id) != 0)
        return FAIL(MXL_ERR_INVALID_ARG, "the domain is NULL, or the flow's id is no UUID");
    const int fd = open_folder(domain, false, path);
    if (fd < 0)
        return errno == ENOENT ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return FAIL(MXL_ERR_INTERNAL, "cannot list %s: %m", path);
    }
    sodium_bin2hex(flow, sizeof flow, id, sizeof id);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, flow, strlen(flow)) == 0)
            done &= forget(fd, entry->d_name, path);
    closedir(folder);
    return done ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}
