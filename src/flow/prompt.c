#include "flow/prompt.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

#define WAITING_A_SECOND_NS (50 * NS_PER_MS)

struct disposal {
    STAILQ_ENTRY(disposal) link;
    void (*free_memory)(void *);
    void *argument;
};

static atomic_uint prompt_threads;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t is_idle;
    STAILQ_HEAD(, disposal) disposals; /* the thread runs while there is one, and is at the first */
    uint64_t booked;
} process = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .is_idle = PTHREAD_COND_INITIALIZER,
    .disposals = STAILQ_HEAD_INITIALIZER(process.disposals),
};

static _Thread_local struct {
    unsigned begun;
    uint64_t second_ends, waited_ns;
    const atomic_bool *cancelled;
    uint64_t booked;
} this_thread;

void weft_prompt_begin(void)
{
    this_thread.begun++;
    prompt_threads++;
}

void weft_prompt_end(void)
{
    this_thread.begun--;
    prompt_threads--;
    pthread_mutex_lock(&process.lock);
    while (!STAILQ_EMPTY(&process.disposals))
        pthread_cond_wait(&process.is_idle, &process.lock);
    pthread_mutex_unlock(&process.lock);
}

/* ---- Waiting ---- */

void weft_prompt_cancel_on(const atomic_bool *flag)
{
    this_thread.cancelled = flag;
}

bool prompt_is_cancelled(void)
{
    if (!this_thread.cancelled || !*this_thread.cancelled)
        return false;
    errno = ECANCELED;
    return FAIL(true, "the making of the flow was cancelled");
}

bool prompt_pause(uint64_t ns)
{
    const uint64_t start = clock_now_ns();

    if (start >= this_thread.second_ends) {
        this_thread.second_ends = start + NS_PER_S;
        this_thread.waited_ns = 0;
    }
    if (prompt_is_cancelled() ||
        (this_thread.begun > 0 && this_thread.waited_ns >= WAITING_A_SECOND_NS))
        return false;
    usleep((useconds_t)(ns / NS_PER_US));
    this_thread.waited_ns += clock_now_ns() - start;
    return true;
}

/* ---- Memory ---- */

static void *dispose_of_all(void *first)
{
    for (struct disposal *disposal = first; disposal;) {
        disposal->free_memory(disposal->argument);

        pthread_mutex_lock(&process.lock);
        STAILQ_REMOVE_HEAD(&process.disposals, link);
        free(disposal);
        disposal = STAILQ_FIRST(&process.disposals);
        if (!disposal)
            pthread_cond_broadcast(&process.is_idle);
        pthread_mutex_unlock(&process.lock);
    }
    return NULL;
}

static bool enqueue(struct disposal *disposal)
{
    pthread_t thread;

    pthread_mutex_lock(&process.lock);
    const bool has_thread = !STAILQ_EMPTY(&process.disposals) ||
                            (thread_start(&thread, "weft-dispose", dispose_of_all, disposal) &&
                             pthread_detach(thread) == 0);
    if (has_thread)
        STAILQ_INSERT_TAIL(&process.disposals, disposal, link);
    pthread_mutex_unlock(&process.lock);
    return has_thread;
}

void prompt_dispose(void (*free_memory)(void *), void *argument)
{
    struct disposal *disposal = prompt_threads > 0 ? malloc(sizeof *disposal) : NULL;

    if (disposal)
        *disposal = (struct disposal){.free_memory = free_memory, .argument = argument};
    if (disposal && enqueue(disposal))
        return;
    free(disposal);
    free_memory(argument);
}

bool prompt_book(uint64_t needed, uint64_t available)
{
    if (prompt_threads == 0)
        return true;

    pthread_mutex_lock(&process.lock);
    const bool is_settled = needed > available ? STAILQ_EMPTY(&process.disposals)
                                               : process.booked <= available - needed;
    if (is_settled && needed <= available)
        process.booked += this_thread.booked = needed;
    pthread_mutex_unlock(&process.lock);
    return is_settled;
}

void prompt_unbook(void)
{
    if (this_thread.booked == 0)
        return;
    pthread_mutex_lock(&process.lock);
    process.booked -= this_thread.booked;
    pthread_mutex_unlock(&process.lock);
    this_thread.booked = 0;
}
