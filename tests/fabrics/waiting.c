/* Blocking calls sleep, wake for their work and survive signals; and one thread can serve many. */
#include "fabrics/fixture.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

static const char *const providers[] = LOCAL_PROVIDERS;

enum {
    LONGEST = UINT16_MAX, /* a call that needed its timeout would outlast the test's own */
    TRANSFERS = 40,
};

static void *read_all(void *context)
{
    struct side *target = context;
    uint64_t index = 0;
    size_t count;

    for (int i = 0; i < TRANSFERS; i++)
        if ((target->format.kind == AUDIO
                 ? mxlFabricsTargetReadSamples(target->target, LONGEST, &index, &count)
                 : mxlFabricsTargetReadGrain(target->target, LONGEST, &index)) != MXL_STATUS_OK)
            return NULL;
    return target;
}

static void run_blocking(struct format format, const char *provider, bool sdk)
{
    struct side *target = target_open(format, provider, ""),
                *source = source_open(format, provider, "");
    pthread_t reader;
    void *result;

    if (sdk)
        edit_info(target, "weft", NULL);
    assert_int_equal(pthread_create(&reader, NULL, read_all, target), 0);
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    assert_ok(mxlFabricsInitiatorMakeProgressBlocking(source->initiator, LONGEST));
    for (uint64_t i = 0; i < TRANSFERS; i++) {
        if (format.kind == AUDIO)
            send_samples(source, FIRST + i * 48, 48);
        else
            send_grain(source, FIRST + i);
        assert_ok(mxlFabricsInitiatorMakeProgressBlocking(source->initiator, LONGEST));
    }
    pthread_join(reader, &result);
    assert_non_null(result);
    assert_int_equal(target_status(target).transfers, TRANSFERS);
}

static void test_blocking_calls_wake_for_their_work(void **state)
{
    /* The last two are on the SDK's protocol. */
    for (size_t i = 0; i < COUNT_OF(providers) + 2; i++) {
        run_blocking((struct format){V210, 640, 360}, providers[i % 4], i >= 4);
        run_blocking((struct format){AUDIO, .channels = 64}, providers[i % 4], i >= 4);
    }
}

/* Where a container forbids cross-memory attach, each shm write takes many polls at both ends. */
static void test_shm_works_without_cross_memory_attach(void **state)
{
    setenv("FI_SHM_DISABLE_CMA", "1", 1);
    run_blocking((struct format){V210, 1280, 720}, "ofi:shm", false);
}

static long sleeps(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void test_an_idle_link_sleeps_right_through(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct side *target = target_open((struct format){V210}, providers[i], "");
        struct side *source = source_open(target->format, providers[i], "");
        int fd, own_timeout = 0, target_timeout = 0;
        uint64_t index;

        join(source, target);
        stream(source, target, FIRST);
        UNTIL (own_timeout == -1 && target_timeout == -1) {
            try_receive(target, &(struct arrived){0});
            progress(source);
            assert_ok(weft_target_prepare_wait(target->target, &fd, &target_timeout));
            assert_ok(weft_initiator_prepare_wait(source->initiator, &fd, &own_timeout));
        }
        /* A thread that is held up for the whole wait has no need to sleep. */
        const long before = sleeps();
        UNTIL (sleeps() > before)
            assert_status(mxlFabricsTargetReadGrain(target->target, 300, &index),
                          MXL_ERR_NOT_READY);
        assert_true(sleeps() - before <= 5);
    }
}

static volatile sig_atomic_t alarms;

static void count_alarm(int number)
{
    alarms++;
}

static void test_blocking_calls_outlast_signals(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");
    uint64_t index;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    const uint64_t began = clock_now_ns();
    assert_status(mxlFabricsTargetReadGrain(target->target, 50, &index), MXL_ERR_NOT_READY);
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    assert_status(mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 50),
                  MXL_ERR_NOT_READY);
    assert_true(clock_now_ns() - began >= 100 * NS_PER_MS && alarms > 0);

    reconnect(source, target);
    stream(source, target, FIRST);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void test_no_signal_handler_is_installed(void **state)
{
    struct sigaction before[SIGSYS], after;

    for (int number = 1; number < SIGSYS; number++)
        sigaction(number, NULL, &before[number]);
    run_blocking((struct format){V210}, "tcp", false);
    for (int number = 1; number < SIGSYS; number++) {
        sigaction(number, NULL, &after);
        assert_ptr_equal(after.sa_handler, before[number].sa_handler);
    }
}

enum {
    LINKS = 4
};

/* Sleeps as the library says, so a wake-up that it fails to arrange would hang the test. */
static void wait_for_any(struct side *sources[LINKS], struct side *targets[LINKS])
{
    struct pollfd fds[2 * LINKS];
    int least = 60000, timeout;

    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        fds[i].events = POLLIN;
        assert_ok(i < LINKS
                      ? weft_initiator_prepare_wait(sources[i]->initiator, &fds[i].fd, &timeout)
                      : weft_target_prepare_wait(targets[i - LINKS]->target, &fds[i].fd, &timeout));
        least = timeout < 0 ? least : MIN(least, timeout);
    }
    assert_true(poll(fds, COUNT_OF(fds), least) > 0 || least < 60000);
}

static void test_one_thread_serves_many_links_by_their_descriptors(void **state)
{
    struct side *sources[LINKS], *targets[LINKS];
    struct arrived arrived;

    for (size_t i = 0; i < LINKS; i++) {
        const struct format format = {i == 1 || i == 2 ? DATA : V210};
        targets[i] = target_open(format, providers[i], "");
        sources[i] = source_open(format, providers[i], "");
        assert_ok(mxlFabricsInitiatorAddTarget(sources[i]->initiator, targets[i]->info));
    }
    for (size_t finished = 0; finished < LINKS;) {
        wait_for_any(sources, targets);
        finished = 0;
        for (size_t i = 0; i < LINKS; i++) {
            if (try_receive(targets[i], &arrived))
                assert_whole(targets[i], arrived.index);
            const uint64_t count = target_status(targets[i]).units;
            if (progress(sources[i]) == MXL_STATUS_OK && count < TRANSFERS &&
                sender_status(sources[i], targets[i]).units == count)
                send_grain(sources[i], FIRST + count);
            finished += count == TRANSFERS;
        }
    }
}

TEST_MAIN(cmocka_unit_test(test_blocking_calls_wake_for_their_work),
          cmocka_unit_test(test_shm_works_without_cross_memory_attach),
          cmocka_unit_test(test_an_idle_link_sleeps_right_through),
          cmocka_unit_test(test_blocking_calls_outlast_signals),
          cmocka_unit_test(test_no_signal_handler_is_installed),
          cmocka_unit_test(test_one_thread_serves_many_links_by_their_descriptors))
