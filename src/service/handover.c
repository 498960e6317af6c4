#include "service/handover.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uuid.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "service/settings.h"

static bool is_locked(const struct handover *handover, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

    return fcntl(handover->folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Leaves `folder` at -1 if the service has no fixed port, or no domain yet. */
static void find_byte(struct handover *handover, const json_t *settings)
{
    const json_t *serves = json_object_get(settings, "serve");
    const json_t *entry =
        json_array_get(json_array_size(serves) ? serves : json_object_get(settings, "pull"), 0);
    struct listen_address address;
    struct stat network = {0};
    uint64_t bits;
    uuid_t hash;

    handover->folder = -1;
    /* The port lies in the same place for IPv6. */
    if (!settings_listen(settings) ||
        !listen_address_resolve(&address, settings_listen(settings)) ||
        ((const struct sockaddr_in *)&address.socket)->sin_port == 0)
        return;
    uuid_generate_sha1(hash, *uuid_get_template("url"), (const char *)&address.socket,
                       address.size);
    memcpy(&bits, hash, sizeof bits);
    /* Two containers may share a domain, and each have that address in a network of its own. */
    stat("/proc/self/ns/net", &network);
    handover->byte = (off_t)((bits ^ network.st_ino) << 3 >> 3) * 2;
    handover->folder = open(text_of(entry, "domain"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void handover_start(struct handover *handover, json_t *settings, log_function *log)
{
    *handover = (struct handover){.folder = -1};
    find_byte(handover, settings);
    handover->is_waiting = is_locked(handover, handover->byte);
    if (handover->is_waiting)
        log("the same service is already at %s; this one takes over when that ends",
            settings_listen(settings));
}

void handover_close(struct handover *handover)
{
    if (handover->folder >= 0)
        close(handover->folder);
    json_decref(handover->settings);
    *handover = (struct handover){.folder = -1};
}

void handover_take_settings(struct handover *handover, json_t *settings)
{
    const int earlier = handover->folder;

    json_incref(settings);
    json_decref(handover->settings);
    handover->settings = settings;
    find_byte(handover, settings);
    fcntl(handover->folder, F_OFD_SETLK,
          &(struct flock){
              .l_type = F_RDLCK, .l_start = handover->byte + handover->is_waiting, .l_len = 1});
    /* Not sooner, or a successor could take a reload for this process's end. */
    if (earlier >= 0)
        close(earlier);
}

json_t *handover_poll(struct handover *handover)
{
    if (!handover->is_waiting || is_locked(handover, handover->byte))
        return NULL;
    handover->is_waiting = false;
    return json_incref(handover->settings);
}

void handover_retry(struct handover *handover, log_function *log)
{
    if (!handover->has_failed)
        log("cannot take over: %s; trying on", weft_last_error());
    handover->has_failed = handover->is_waiting = true;
}

bool handover_has_successor(const struct handover *handover)
{
    return !handover->is_waiting && is_locked(handover, handover->byte + 1);
}
