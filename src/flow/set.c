/* Turns the futex words of many flows into one queue of news, with a descriptor. */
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
#include "base/thread.h"
#include "flow/mapped.h"
#include "flow/status.h"

/* futex_waitv(2) as the kernel defines it, which headers from before 5.16 lack. */
struct waiter {
    uint64_t value, address;
    uint32_t flags, reserved;
};

enum {
    SYSCALL_WAITV = 449, /* on every architecture that we run on */
    WAITER_32_BITS = 2,
    BATCH_SIZE = 127, /* the call takes 128 words, and one is the batch's own */
};

/* Without futex_waitv: how often to look, and after how long a silence to look seldom. */
#define BUSY_LOOK_NS NS_PER_MS
#define QUIET_LOOK_NS (10 * NS_PER_MS)
#define QUIET_AFTER_NS NS_PER_S

struct member {
    TAILQ_ENTRY(member) in_news;
    struct weft_ring *ring;
    void *tag;
    uint32_t seen; /* its futex word */
    bool has_news;
};

/* The members that one thread sleeps on. */
struct batch {
    SLIST_ENTRY(batch) link;
    struct weft_flow_set_t *set;
    pthread_t thread;
    uint32_t changes; /* a futex word, by which the thread hears of them */
    struct member *members[BATCH_SIZE];
    size_t count;
    size_t latest; /* the member that last had news */
    uint64_t news_at;
};

struct weft_flow_set_t {
    pthread_mutex_t lock; /* guards all of the set, its batchs and their members */
    int doorbell;         /* readable just while `news` has a member */
    bool closing;
    SLIST_HEAD(, batch) batchs;
    TAILQ_HEAD(, member) news;
};

static void withdraw_news(struct weft_flow_set_t *set, struct member *member)
{
    member->has_news = false;
    TAILQ_REMOVE(&set->news, member, in_news);
    if (TAILQ_EMPTY(&set->news))
        eventfd_read(set->doorbell, &(eventfd_t){0});
}

static struct waiter waiter_on(const uint32_t *word, uint32_t value)
{
    return (struct waiter){value, (uintptr_t)word, WAITER_32_BITS, 0};
}

/* Queues the members whose words have changed, and lists all words, the batch's own last. */
static void look(struct batch *batch, struct waiter *waiters)
{
    struct weft_flow_set_t *set = batch->set;
    const bool was_silent = TAILQ_EMPTY(&set->news);

    for (size_t i = 0; i < batch->count; i++) {
        struct member *member = batch->members[i];
        const uint32_t word = SHARED_LOAD(member->ring->data->futex);
        waiters[i] = waiter_on(&member->ring->data->futex, word);
        if (word == member->seen)
            continue;
        if (!member->has_news)
            TAILQ_INSERT_TAIL(&set->news, member, in_news);
        member->seen = word;
        member->has_news = true;
        batch->latest = i;
        batch->news_at = clock_now_ns();
    }
    waiters[batch->count] = waiter_on(&batch->changes, batch->changes);
    if (was_silent && !TAILQ_EMPTY(&set->news))
        eventfd_write(set->doorbell, 1);
}

/* False if the call cannot be had. EFAULT means that a member has left, and is unmapped. */
static bool sleep_on_all(const struct waiter *waiters, size_t count)
{
    return syscall(SYSCALL_WAITV, waiters, count, 0, NULL, 0) >= 0 || errno == EAGAIN ||
           errno == EINTR || errno == EFAULT;
}

static void sleep_on_one(const struct waiter *waiter, uint64_t news_at)
{
    const bool quiet = clock_now_ns() - news_at > QUIET_AFTER_NS;
    const struct timespec most = clock_timespec(quiet ? QUIET_LOOK_NS : BUSY_LOOK_NS);

    syscall(SYS_futex, (uintptr_t)waiter->address, FUTEX_WAIT, (uint32_t)waiter->value, &most);
}

static void *watch(void *argument)
{
    struct batch *batch = argument;
    struct waiter waiters[BATCH_SIZE + 1];
    bool has_waitv = true;

    pthread_mutex_lock(&batch->set->lock);
    while (!batch->set->closing) {
        look(batch, waiters);
        const size_t count = batch->count, latest = MIN(batch->latest, count);
        pthread_mutex_unlock(&batch->set->lock);

        has_waitv = has_waitv && sleep_on_all(waiters, count + 1);
        if (!has_waitv)
            sleep_on_one(&waiters[latest], batch->news_at);
        pthread_mutex_lock(&batch->set->lock);
    }
    pthread_mutex_unlock(&batch->set->lock);
    return NULL;
}

static void announce_change(struct batch *batch)
{
    batch->changes++;
    syscall(SYS_futex, &batch->changes, FUTEX_WAKE, 1);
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
    pthread_mutex_init(&made->lock, NULL);
    TAILQ_INIT(&made->news);
    *set = made;
    return MXL_STATUS_OK;
}

static void free_member(struct member *member)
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
    for (struct batch *batch = SLIST_FIRST(&set->batchs); batch; batch = SLIST_NEXT(batch, link))
        announce_change(batch);
    pthread_mutex_unlock(&set->lock);

    for (struct batch *batch = SLIST_FIRST(&set->batchs); batch; batch = SLIST_NEXT(batch, link))
        pthread_join(batch->thread, NULL);
    for (struct batch *batch = SLIST_FIRST(&set->batchs), *next; batch; batch = next) {
        next = SLIST_NEXT(batch, link);
        for (size_t i = 0; i < batch->count; i++)
            free_member(batch->members[i]);
        free(batch);
    }
    pthread_mutex_destroy(&set->lock);
    close(set->doorbell);
    free(set);
}

static struct batch *find(const struct weft_flow_set_t *set, const void *tag, size_t *place)
{
    for (struct batch *batch = SLIST_FIRST(&set->batchs); batch; batch = SLIST_NEXT(batch, link))
        for (*place = 0; *place < batch->count; ++*place)
            if (batch->members[*place]->tag == tag)
                return batch;
    return NULL;
}

static struct batch *batch_with_room(struct weft_flow_set_t *set)
{
    struct batch *batch;

    for (batch = SLIST_FIRST(&set->batchs); batch; batch = SLIST_NEXT(batch, link))
        if (batch->count < BATCH_SIZE)
            return batch;
    batch = calloc(1, sizeof *batch);
    if (!batch)
        return FAIL(NULL, "no memory to wait on another flow");
    batch->set = set;
    if (!thread_start(&batch->thread, "weft-flows", watch, batch)) {
        free(batch);
        return NULL;
    }
    SLIST_INSERT_HEAD(&set->batchs, batch, link);
    return batch;
}

static mxlStatus enlist(struct weft_flow_set_t *set, struct member *member)
{
    if (find(set, member->tag, &(size_t){0}))
        return FAIL(MXL_ERR_EXISTS, "the set has that tag already");
    struct batch *batch = batch_with_room(set);
    if (!batch)
        return MXL_ERR_UNKNOWN;

    member->seen = SHARED_LOAD(member->ring->data->futex);
    batch->members[batch->count++] = member;
    announce_change(batch);
    return MXL_STATUS_OK;
}

mxlStatus weft_flow_set_add(weft_flow_set set, mxlFlowReader reader, void *tag)
{
    if (!set)
        return FAIL_NULL("set");
    struct member *member = calloc(1, sizeof *member);
    if (!member)
        return FAIL_NO_MEMORY();

    member->tag = tag;
    mxlStatus status = weft_ring_of_reader(reader, &member->ring);
    if (status == MXL_STATUS_OK) {
        pthread_mutex_lock(&set->lock);
        status = enlist(set, member);
        pthread_mutex_unlock(&set->lock);
    }
    if (status != MXL_STATUS_OK)
        free_member(member);
    return status;
}

mxlStatus weft_flow_set_remove(weft_flow_set set, void *tag)
{
    struct member *member = NULL;
    size_t place;

    if (!set)
        return FAIL_NULL("set");
    pthread_mutex_lock(&set->lock);
    struct batch *batch = find(set, tag, &place);
    if (batch) {
        member = batch->members[place];
        batch->members[place] = batch->members[--batch->count];
        if (member->has_news)
            withdraw_news(set, member);
        announce_change(batch);
    }
    pthread_mutex_unlock(&set->lock);

    if (!member)
        return FAIL(MXL_ERR_NOT_FOUND, "the set lacks that tag");
    free_member(member);
    return MXL_STATUS_OK;
}

static size_t take_news(struct weft_flow_set_t *set, void **tags, size_t capacity)
{
    size_t count = 0;

    pthread_mutex_lock(&set->lock);
    for (struct member *member; count < capacity && (member = TAILQ_FIRST(&set->news));) {
        tags[count++] = member->tag;
        withdraw_news(set, member);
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
    while ((*count = take_news(set, tags, capacity)) == 0) {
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
