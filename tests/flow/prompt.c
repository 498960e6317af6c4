/* What keeps libmxl from holding up a service, and the removal of half-made flows. */
#include "flow/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/flow.h>

#include "flow/prompt.h"

static void (*on_allocation)(void);
static atomic_bool is_held, has_reached, is_cancelled;
static _Atomic pid_t unmapper;
static void *_Atomic watched_mapping;

/* These two come before libc's for the library too. */
int posix_fallocate(int fd, off_t offset, off_t size)
{
    if (size > 8192 && on_allocation)
        on_allocation();
    return fallocate(fd, 0, offset, size) == 0 ? 0 : errno;
}

int munmap(void *address, size_t size)
{
    if (address && address == watched_mapping)
        unmapper = gettid();
    return (int)syscall(SYS_munmap, address, size);
}

static void hold(void)
{
    has_reached = true;
    while (is_held)
        usleep(1000);
}

static void stop_self(void)
{
    raise(SIGSTOP);
}

static void cancel(void)
{
    is_cancelled = true;
}

static bool make_and_stop(const char *domain)
{
    on_allocation = stop_self;
    return try_writer(domain, SMALL_VIDEO, NULL) == MXL_STATUS_OK;
}

static void test_a_draft_is_removed_only_once_its_maker_has_died(void **state)
{
    const char *domain = test_folder();
    mxlInstance instance = mxlCreateInstance(domain, NULL);
    const pid_t maker = start_child(make_and_stop, domain);

    /* This one's maker has yet to lock it, and the other is the MXL SDK's. */
    assert_int_equal(chdir(domain), 0);
    assert_int_equal(mkdir(".mxl-tmp-0123456789abcdef", 0700), 0);
    close(creat(".mxl-tmp-0123456789abcdef/data", 0600));
    assert_int_equal(mkdir(".mxl-tmp-XXXXXXXXXXa1b2c3", 0700), 0);
    assert_int_equal(utimensat(AT_FDCWD, ".mxl-tmp-XXXXXXXXXXa1b2c3", (struct timespec[2]){0}, 0),
                     0);

    assert_int_equal(waitpid(maker, NULL, WUNTRACED), maker);
    weft_collect_drafts(instance);
    const size_t while_alive = count_entries(domain);
    kill(maker, SIGKILL);
    assert_int_equal(waitpid(maker, NULL, 0), maker);
    assert_int_equal(while_alive, 3);
    weft_collect_drafts(instance);
    assert_int_equal(count_entries(domain), 2);
    mxlDestroyInstance(instance);
}

static void test_a_cancelled_flow_leaves_nothing(void **state)
{
    const char *domain = test_folder();

    weft_prompt_cancel_on(&is_cancelled);
    on_allocation = cancel;
    assert_refused(try_writer(domain, SMALL_VIDEO, NULL), MXL_ERR_UNKNOWN, "canceled");
    assert_int_equal(count_entries(domain), 0);
}

static void *make_second_flow(void *instance)
{
    mxlFlowWriter writer = NULL;

    mxlCreateFlowWriter(instance, test_def_numbered(SMALL_VIDEO, 2), NULL, &writer, NULL, NULL);
    return writer;
}

static void test_an_instance_serves_others_while_it_makes_a_flow(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    mxlFlowReader reader;
    pthread_t thread;
    void *writer;

    is_held = true;
    on_allocation = hold;
    assert_int_equal(pthread_create(&thread, NULL, make_second_flow, flow.instance), 0);
    EVENTUALLY(has_reached);
    assert_ok(mxlCreateFlowReader(flow.instance, flow.id, NULL, &reader));
    is_held = false;
    const void *same = make_second_flow(flow.instance);
    pthread_join(thread, &writer);
    assert_ptr_equal(same, writer);
    assert_non_null(writer);
    assert_ok(mxlDestroyInstance(flow.instance));
}

static void test_memory_is_given_back_on_another_thread(void **state)
{
    struct test_flow flow = test_flow_open(NULL, SMALL_VIDEO);
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 1, &grain, &payload));
    watched_mapping = payload - 8192;
    weft_prompt_begin();
    test_flow_close(&flow);
    weft_prompt_end();
    assert_true(unmapper != 0 && unmapper != gettid());
    assert_int_equal(count_entries(flow.domain), 0);
}

TEST_MAIN(cmocka_unit_test(test_a_draft_is_removed_only_once_its_maker_has_died),
          cmocka_unit_test(test_a_cancelled_flow_leaves_nothing),
          cmocka_unit_test(test_an_instance_serves_others_while_it_makes_a_flow),
          cmocka_unit_test(test_memory_is_given_back_on_another_thread))
