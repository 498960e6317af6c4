/*
 * Flow sets: waiting on many flows at once. Threads sleep on the futex words of the flows, and
 * queue those that have changed. One descriptor tells the program that the queue is not empty.
 */
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <weft/flow.h>

#include "base/clock.h"
#include "base/scheduling.h"
#include "base/thread.h"
#include "flow/mapped.h"
#include "flow/status.h"

/* futex_waitv(2) as the kernel defines it, which headers from before 5.16 lack. */
struct futex_waiter {
    uint64_t value, address;
    uint32_t flags, reserved;
};

enum {
    SYSCALL_WAITV = 449, /* on every architecture that we run on */
    WAITER_32_BITS = 2,
    SHARD_SIZE = 127, /* the call takes 128 words, and one is the shard's own */
};

/*
 * Each call of futex_waitv pays for every word anew. So while many flows commit one after another,
 * it is cheaper to look again after a pause.
 */
#define FEW_MEMBERS 16
#define BURST_LOOK_NS (200 * NS_PER_US)

/* Without futex_waitv: how often to look, and after how long a silence to look seldom. */
#define BUSY_LOOK_NS NS_PER_MS
#define QUIET_LOOK_NS (10 * NS_PER_MS)
#define QUIET_AFTER_NS NS_PER_S

struct set_member {
    TAILQ_ENTRY(set_member) in_ready;
    struct weft_ring *ring;
    void *tag;
    uint32_t seen; /* its futex word */
    bool is_ready;
};

/* The members that one thread sleeps on. */
struct shard {
    SLIST_ENTRY(shard) link;
    struct weft_flow_set_t *set;
    pthread_t thread;
    uint32_t changes; /* a futex word, by which the thread hears of them */
    struct set_member *members[SHARD_SIZE];
    size_t count;
    size_t latest; /* the member that last changed */
    uint64_t changed_at;
};

struct weft_flow_set_t {
    pthread_mutex_t lock; /* guards all of the set, its shards and their members */
    int doorbell;         /* readable exactly while `ready` has a member */
    bool closing;
    struct scheduling scheduling; /* of the thread that created it, for the shards' threads */
    SLIST_HEAD(, shard) shards;
    TAILQ_HEAD(, set_member) ready;
};

static void unmark_ready(struct weft_flow_set_t *set, struct set_member *member)
{
    member->is_ready = false;
    TAILQ_REMOVE(&set->ready, member, in_ready);
    if (TAILQ_EMPTY(&set->ready))
        eventfd_read(set->doorbell, &(eventfd_t){0});
}

static struct futex_waiter waiter_on(const uint32_t *word, uint32_t value)
{
    return (struct futex_waiter){value, (uintptr_t)word, WAITER_32_BITS, 0};
}

/*
 * Queues the members whose words have changed, and lists all words, the shard's own last. Returns
 * how many have changed.
 */
static size_t look(struct shard *shard, struct futex_waiter *waiters)
{
    size_t changed = 0;
    struct weft_flow_set_t *set = shard->set;
    const bool was_empty = TAILQ_EMPTY(&set->ready);

    for (size_t i = 0; i < shard->count; i++) {
        struct set_member *member = shard->members[i];
        const uint32_t word = SHARED_LOAD(member->ring->data->futex);
        waiters[i] = waiter_on(&member->ring->data->futex, word);
        if (word == member->seen)
            continue;
        if (!member->is_ready)
            TAILQ_INSERT_TAIL(&set->ready, member, in_ready);
        member->seen = word;
        member->is_ready = true;
        shard->latest = i;
        changed++;
    }
    if (changed > 0)
        shard->changed_at = clock_now_ns();
    waiters[shard->count] = waiter_on(&shard->changes, shard->changes);
    if (was_empty && !TAILQ_EMPTY(&set->ready))
        eventfd_write(set->doorbell, 1);
    return changed;
}

/* False if the call cannot be had. EFAULT means that a member has left, and is unmapped. */
static bool sleep_on_all(const struct futex_waiter *waiters, size_t count)
{
    return syscall(SYSCALL_WAITV, waiters, count, 0, NULL, 0) >= 0 || errno == EAGAIN ||
           errno == EINTR || errno == EFAULT;
}

static void sleep_on_one(const struct futex_waiter *waiter, uint64_t changed_at)
{
    const bool quiet = clock_now_ns() - changed_at > QUIET_AFTER_NS;
    const struct timespec most = clock_timespec(quiet ? QUIET_LOOK_NS : BUSY_LOOK_NS);

    syscall(SYS_futex, (uintptr_t)waiter->address, FUTEX_WAIT, (uint32_t)waiter->value, &most);
}

static void *watch(void *argument)
{
    struct shard *shard = argument;
    struct futex_waiter waiters[SHARD_SIZE + 1];
    bool has_waitv = true;

    scheduling_set(&shard->set->scheduling);
    pthread_mutex_lock(&shard->set->lock);
    while (!shard->set->closing) {
        const bool is_burst = look(shard, waiters) > 1 && shard->count > FEW_MEMBERS;
        const size_t count = shard->count, latest = MIN(shard->latest, count);
        pthread_mutex_unlock(&shard->set->lock);

        if (is_burst)
            nanosleep(&(struct timespec){.tv_nsec = BURST_LOOK_NS}, NULL);
        else if (has_waitv)
            has_waitv = sleep_on_all(waiters, count + 1);
        else
            sleep_on_one(&waiters[latest], shard->changed_at);
        pthread_mutex_lock(&shard->set->lock);
    }
    pthread_mutex_unlock(&shard->set->lock);
    return NULL;
}

static void announce_change(struct shard *shard)
{
    shard->changes++;
    syscall(SYS_futex, &shard->changes, FUTEX_WAKE, 1);
}

mxlStatus weft_flow_set_create(weft_flow_set *set)
{
    if (!set)
        return FAIL_NULL("set");
    struct weft_flow_set_t *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();

    made->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made->doorbell < 0) {
        free(made);
        return status_of_errno("make", "a descriptor for the set");
    }
    thread_init_mutex(&made->lock);
    made->scheduling = scheduling_get();
    TAILQ_INIT(&made->ready);
    *set = made;
    return MXL_STATUS_OK;
}

static void free_member(struct set_member *member)
{
    weft_ring_release(member->ring);
    free(member);
}

void weft_flow_set_destroy(weft_flow_set set)
{
    if (!set)
        return;
    pthread_mutex_lock(&set->lock);
    set->closing = true;
    for (struct shard *shard = SLIST_FIRST(&set->shards); shard; shard = SLIST_NEXT(shard, link))
        announce_change(shard);
    pthread_mutex_unlock(&set->lock);

    for (struct shard *shard = SLIST_FIRST(&set->shards); shard; shard = SLIST_NEXT(shard, link))
        pthread_join(shard->thread, NULL);
    for (struct shard *shard = SLIST_FIRST(&set->shards), *next; shard; shard = next) {
        next = SLIST_NEXT(shard, link);
        for (size_t i = 0; i < shard->count; i++)
            free_member(shard->members[i]);
        free(shard);
    }
    pthread_mutex_destroy(&set->lock);
    close(set->doorbell);
    free(set);
}

static struct shard *find(const struct weft_flow_set_t *set, const void *tag, size_t *place)
{
    for (struct shard *shard = SLIST_FIRST(&set->shards); shard; shard = SLIST_NEXT(shard, link))
        for (*place = 0; *place < shard->count; ++*place)
            if (shard->members[*place]->tag == tag)
                return shard;
    return NULL;
}

static struct shard *shard_with_room(struct weft_flow_set_t *set)
{
    struct shard *shard;

    for (shard = SLIST_FIRST(&set->shards); shard; shard = SLIST_NEXT(shard, link))
        if (shard->count < SHARD_SIZE)
            return shard;
    shard = calloc(1, sizeof *shard);
    if (!shard)
        return FAIL(NULL, "no memory to wait on another flow");
    shard->set = set;
    if (!thread_start(&shard->thread, "weft-flows", watch, shard)) {
        free(shard);
        return NULL;
    }
    SLIST_INSERT_HEAD(&set->shards, shard, link);
    return shard;
}

static mxlStatus add_member(struct weft_flow_set_t *set, struct set_member *member)
{
    if (find(set, member->tag, &(size_t){0}))
        return FAIL(MXL_ERR_EXISTS, "the set has that tag already");
    struct shard *shard = shard_with_room(set);
    if (!shard)
        return MXL_ERR_UNKNOWN;

    member->seen = SHARED_LOAD(member->ring->data->futex);
    shard->members[shard->count++] = member;
    announce_change(shard);
    return MXL_STATUS_OK;
}

mxlStatus weft_flow_set_add(weft_flow_set set, mxlFlowReader reader, void *tag)
{
    if (!set)
        return FAIL_NULL("set");
    struct set_member *member = calloc(1, sizeof *member);
    if (!member)
        return FAIL_NO_MEMORY();

    member->tag = tag;
    mxlStatus status = weft_ring_of_reader(reader, &member->ring);
    if (status == MXL_STATUS_OK) {
        pthread_mutex_lock(&set->lock);
        status = add_member(set, member);
        pthread_mutex_unlock(&set->lock);
    }
    if (status != MXL_STATUS_OK)
        free_member(member);
    return status;
}

mxlStatus weft_flow_set_remove(weft_flow_set set, void *tag)
{
    struct set_member *member = NULL;
    size_t place;

    if (!set)
        return FAIL_NULL("set");
    pthread_mutex_lock(&set->lock);
    struct shard *shard = find(set, tag, &place);
    if (shard) {
        member = shard->members[place];
        shard->members[place] = shard->members[--shard->count];
        if (member->is_ready)
            unmark_ready(set, member);
        announce_change(shard);
    }
    pthread_mutex_unlock(&set->lock);

    if (!member)
        return FAIL(MXL_ERR_NOT_FOUND, "the set lacks that tag");
    free_member(member);
    return MXL_STATUS_OK;
}

static size_t take_ready(struct weft_flow_set_t *set, void **tags, size_t capacity)
{
    size_t count = 0;

    pthread_mutex_lock(&set->lock);
    for (struct set_member *member; count < capacity && (member = TAILQ_FIRST(&set->ready));) {
        tags[count++] = member->tag;
        unmark_ready(set, member);
    }
    pthread_mutex_unlock(&set->lock);
    return count;
}

mxlStatus weft_flow_set_wait(weft_flow_set set, uint64_t timeoutNs, void **tags, size_t capacity,
                             size_t *count)
{
    if (!set || !tags || !count)
        return FAIL_NULL(!set ? "set" : !tags ? "tags" : "count");
    if (capacity == 0)
        return FAIL(MXL_ERR_INVALID_ARG, "there is room for no tag");

    const uint64_t deadline = clock_deadline(timeoutNs);
    while ((*count = take_ready(set, tags, capacity)) == 0) {
        const uint64_t now = clock_now_ns();
        if (now >= deadline)
            return MXL_ERR_TIMEOUT;
        const struct timespec most = clock_timespec(deadline - now);
        ppoll(&(struct pollfd){.fd = set->doorbell, .events = POLLIN}, 1, &most, NULL);
    }
    return MXL_STATUS_OK;
}

int weft_flow_set_fd(weft_flow_set set)
{
    return set ? set->doorbell : -1;
}
