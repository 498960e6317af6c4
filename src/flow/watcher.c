/* The thread that turns touches of `access` files into lastReadTime. */
#include "flow/watcher.h"

#include <errno.h>
#include <poll.h>
#include <stdalign.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <mxl/time.h>

#include "base/log.h"
#include "base/thread.h"
#include "flow/folder.h"

/* One for the process, since a user may have only 128 inotify instances by default. */
static struct {
    pthread_once_t once;
    pthread_mutex_t control; /* held to add or remove a watch, and so to start or stop */
    pthread_mutex_t list;    /* held to change `watches`, and by the thread to read it */
    LIST_HEAD(, watch) watches;
    pthread_t thread;
    int inotify; /* -1 while the thread is not running */
    int stop;
} watcher = {
    .once = PTHREAD_ONCE_INIT,
    .control = PTHREAD_MUTEX_INITIALIZER,
    .list = PTHREAD_MUTEX_INITIALIZER,
    .inotify = -1,
    .stop = -1,
};

static void note_reads(void)
{
    alignas(struct inotify_event) char events[4096];
    const ssize_t size = read(watcher.inotify, events, sizeof events);
    const uint64_t now = mxlGetTime();
    const struct watch *watch;

    pthread_mutex_lock(&watcher.list);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)&events[at];

        LIST_FOREACH (watch, &watcher.watches, link)
            if (watch->descriptor == event->wd)
                SHARED_STORE(watch->ring->data->info.runtime.lastReadTime, now);
        at += (ssize_t)(sizeof *event + event->len);
    }
    pthread_mutex_unlock(&watcher.list);
}

static void *run(void *unused)
{
    struct pollfd ready[] = {{watcher.inotify, POLLIN, 0}, {watcher.stop, POLLIN, 0}};

    (void)unused;
    while ((poll(ready, COUNT_OF(ready), -1) >= 0 || errno == EINTR) && !ready[1].revents)
        note_reads();
    return NULL;
}

static void close_descriptors(void)
{
    const int saved_errno = errno;

    if (watcher.inotify >= 0)
        close(watcher.inotify);
    if (watcher.stop >= 0)
        close(watcher.stop);
    watcher.inotify = watcher.stop = -1;
    errno = saved_errno;
}

/* The thread takes no signal: those are for the program's own threads. */
static bool start(void)
{
    watcher.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    watcher.stop = watcher.inotify < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    if (watcher.stop >= 0 && thread_start(&watcher.thread, "weft-reads", run, NULL))
        return true;
    close_descriptors();
    return false;
}

static void stop_if_idle(void)
{
    if (watcher.inotify < 0 || !LIST_EMPTY(&watcher.watches))
        return;
    eventfd_write(watcher.stop, 1);
    pthread_join(watcher.thread, NULL);
    close_descriptors();
}

static void before_fork(void)
{
    pthread_mutex_lock(&watcher.control);
    pthread_mutex_lock(&watcher.list);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&watcher.list);
    pthread_mutex_unlock(&watcher.control);
}

/* The thread stays with the parent, and so do its watches. */
static void after_fork_in_child(void)
{
    struct watch *watch;

    LIST_FOREACH (watch, &watcher.watches, link)
        watch->ring = NULL;
    LIST_INIT(&watcher.watches);
    close_descriptors();
    after_fork();
}

static void prepare_for_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

void watcher_add(struct watch *watch, struct weft_ring *ring)
{
    char folder[PATH_MAX], path[PATH_MAX];

    folder_file(path, folder_of_flow(folder, ring->domain, ring->shape.id), LAYOUT_ACCESS);
    pthread_once(&watcher.once, prepare_for_forks);
    pthread_mutex_lock(&watcher.control);
    pthread_mutex_lock(&watcher.list);
    watch->descriptor = watcher.inotify >= 0 || start()
                            ? inotify_add_watch(watcher.inotify, path, IN_ACCESS | IN_ATTRIB)
                            : -1;
    if (watch->descriptor >= 0) {
        watch->ring = ring;
        LIST_INSERT_HEAD(&watcher.watches, watch, link);
    } else {
        weft_log(WEFT_LOG_WARNING,
                 "lastReadTime will stand still: cannot watch %s: %m; see ulimit -n and the "
                 "limits of fs.inotify",
                 path);
    }
    pthread_mutex_unlock(&watcher.list);
    stop_if_idle();
    pthread_mutex_unlock(&watcher.control);
}

/* Writers of one flow in several instances get one descriptor from inotify. */
static bool is_watched(int descriptor)
{
    const struct watch *watch;

    LIST_FOREACH (watch, &watcher.watches, link)
        if (watch->descriptor == descriptor)
            return true;
    return false;
}

void watcher_remove(struct watch *watch)
{
    if (!watch->ring)
        return;

    pthread_mutex_lock(&watcher.control);
    pthread_mutex_lock(&watcher.list);
    LIST_REMOVE(watch, link);
    watch->ring = NULL;
    pthread_mutex_unlock(&watcher.list);
    if (!is_watched(watch->descriptor))
        inotify_rm_watch(watcher.inotify, watch->descriptor);
    stop_if_idle();
    pthread_mutex_unlock(&watcher.control);
}
