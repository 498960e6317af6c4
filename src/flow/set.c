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
    SQUAD_SIZE = 127, /* the call takes 128 words, and one is the squad's own */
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
struct squad {
    SLIST_ENTRY(squad) link;
    struct weft_flow_set_t *set;
    pthread_t thread;
    uint32_t changes; /* a futex word, by which the thread hears of them */
    struct member *members[SQUAD_SIZE];
    size_t count;
    size_t latest; /* the member that last had news */
    uint64_t news_at;
};

struct weft_flow_set_t {
    pthread_mutex_t lock; /* guards all of the set, its squads and their members */
    int bell;             /* readable just while `news` has a member */
    bool closing;
    SLIST_HEAD(, squad) squads;
    TAILQ_HEAD(, member) news;
};

static void withdraw_news(struct weft_flow_set_t *set, struct member *member)
{
    member->has_news = false;
    TAILQ_REMOVE(&set->news, member, in_news);
    if (TAILQ_EMPTY(&set->news))
        eventfd_read(set->bell, &(eventfd_t){0});
}

static struct waiter waiter_on(const uint32_t *word, uint32_t value)
{
    return (struct waiter){value, (uintptr_t)word, WAITER_32_BITS, 0};
}

/* Queues the members whose words have changed, and lists all words, the squad's own last. */
static void look(struct squad *squad, struct waiter *waiters)
{
    struct weft_flow_set_t *set = squad->set;
    const bool was_silent = TAILQ_EMPTY(&set->news);

    for (size_t i = 0; i < squad->count; i++) {
        struct member *member = squad->members[i];
        const uint32_t word = SHARED_LOAD(member->ring->data->futex);
        waiters[i] = waiter_on(&member->ring->data->futex, word);
        if (word == member->seen)
            continue;
        if (!member->has_news)
            TAILQ_INSERT_TAIL(&set->news, member, in_news);
        member->seen = word;
        member->has_news = true;
        squad->latest = i;
        squad->news_at = clock_now_ns();
    }
    waiters[squad->count] = waiter_on(&squad->changes, squad->changes);
    if (was_silent && !TAILQ_EMPTY(&set->news))
        eventfd_write(set->bell, 1);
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
    struct squad *squad = argument;
    struct waiter waiters[SQUAD_SIZE + 1];
    bool has_waitv = true;

    pthread_mutex_lock(&squad->set->lock);
    while (!squad->set->closing) {
        look(squad, waiters);
        const size_t count = squad->count, latest = MIN(squad->latest, count);
        pthread_mutex_unlock(&squad->set->lock);

        has_waitv = has_waitv && sleep_on_all(waiters, count + 1);
        if (!has_waitv)
            sleep_on_one(&waiters[latest], squad->news_at);
        pthread_mutex_lock(&squad->set->lock);
    }
    pthread_mutex_unlock(&squad->set->lock);
    return NULL;
}

static void announce_change(struct squad *squad)
{
    squad->changes++;
    syscall(SYS_futex, &squad->changes, FUTEX_WAKE, 1);
}

mxlStatus weft_flow_set_create(weft_flow_set *set)
{
    if (!set)
        return FAIL_NULL("set");
    struct weft_flow_set_t *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();

    made->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made->bell < 0) {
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
    for (struct squad *squad = SLIST_FIRST(&set->squads); squad; squad = SLIST_NEXT(squad, link))
        announce_change(squad);
    pthread_mutex_unlock(&set->lock);

    for (struct squad *squad = SLIST_FIRST(&set->squads); squad; squad = SLIST_NEXT(squad, link))
        pthread_join(squad->thread, NULL);
    for (struct squad *squad = SLIST_FIRST(&set->squads), *next; squad; squad = next) {
        next = SLIST_NEXT(squad, link);
        for (size_t i = 0; i < squad->count; i++)
            free_member(squad->members[i]);
        free(squad);
    }
    pthread_mutex_destroy(&set->lock);
    close(set->bell);
    free(set);
}

static struct squad *find(const struct weft_flow_set_t *set, const void *tag, size_t *place)
{
    for (struct squad *squad = SLIST_FIRST(&set->squads); squad; squad = SLIST_NEXT(squad, link))
        for (*place = 0; *place < squad->count; ++*place)
            if (squad->members[*place]->tag == tag)
                return squad;
    return NULL;
}

static struct squad *squad_with_room(struct weft_flow_set_t *set)
{
    struct squad *squad;

    for (squad = SLIST_FIRST(&set->squads); squad; squad = SLIST_NEXT(squad, link))
        if (squad->count < SQUAD_SIZE)
            return squad;
    squad = calloc(1, sizeof *squad);
    if (!squad)
        return FAIL(NULL, "no memory to wait on another flow");
    squad->set = set;
    if (!thread_start(&squad->thread, "weft-flows", watch, squad)) {
        free(squad);
        return NULL;
    }
    SLIST_INSERT_HEAD(&set->squads, squad, link);
    return squad;
}

static mxlStatus enlist(struct weft_flow_set_t *set, struct member *member)
{
    if (find(set, member->tag, &(size_t){0}))
        return FAIL(MXL_ERR_EXISTS, "the set has that tag already");
    struct squad *squad = squad_with_room(set);
    if (!squad)
        return MXL_ERR_UNKNOWN;

    member->seen = SHARED_LOAD(member->ring->data->futex);
    squad->members[squad->count++] = member;
    announce_change(squad);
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
    struct squad *squad = find(set, tag, &place);
    if (squad) {
        member = squad->members[place];
        squad->members[place] = squad->members[--squad->count];
        if (member->has_news)
            withdraw_news(set, member);
        announce_change(squad);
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
        ppoll(&(struct pollfd){.fd = set->bell, .events = POLLIN}, 1, &most, NULL);
    }
    return MXL_STATUS_OK;
}

int weft_flow_set_fd(weft_flow_set set)
{
    return set ? set->bell : -1;
}
