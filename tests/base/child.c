/* Starting, awaiting and ending child processes. */
#include "support/test.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"

static void test_a_status_is_kept_even_if_sigchld_was_ignored(void **state)
{
    const _Atomic uint64_t never = CLOCK_NEVER;
    int status;

    signal(SIGCHLD, SIG_IGN);
    const pid_t child = child_fork(SIGKILL);
    if (child == 0)
        _exit(7);
    assert_true(child_ends_by(child, &never));
    assert_true(child_try_reap(child, &status));
    assert_int_equal(WEXITSTATUS(status), 7);
}

static void test_a_child_that_ignores_sigterm_is_killed(void **state)
{
    const _Atomic uint64_t now = clock_now_ns();
    int status;

    signal(SIGTERM, SIG_IGN);
    const pid_t child = child_fork(SIGKILL);
    if (child == 0)
        _exit(pause());
    signal(SIGTERM, SIG_DFL);
    assert_true(child > 0);
    assert_false(child_ends_by(child, &now));
    assert_false(child_try_reap(child, &status));
    child_end(child, NS_PER_MS);
    assert_int_equal(WTERMSIG(child_reap(child)), SIGKILL);
}

static bool enter(const void *folder)
{
    return chdir(folder) == 0;
}

static void test_exec_runs_a_prepared_program_or_says_why_not(void **state)
{
    const char *const shell[] = {"sh", "-c", "[ \"$(pwd -P)\" = / ] && exit 3", NULL};
    const char *const missing[] = {"/nonexistent", NULL};

    assert_int_equal(WEXITSTATUS(child_reap(child_exec(shell, enter, "/"))), 3);
    assert_int_equal(child_exec(shell, enter, "/dev/null"), -1);
    assert_int_equal(errno, ENOTDIR);
    assert_int_equal(child_exec(missing, enter, "/"), -1);
    assert_int_equal(errno, ENOENT);
}

static void test_spawn_connects_input_and_output_or_says_why_not(void **state)
{
    const char *const head[] = {"head", "-c2", NULL}, *const missing[] = {"/nonexistent", NULL};
    char copy[3] = "";
    int in[2], out[2];

    assert_int_equal(pipe(in) | pipe(out), 0);
    assert_int_equal(write(in[1], "hi", 2), 2);
    assert_int_equal(child_reap(child_spawn(head, in[0], out[1])), 0);
    assert_int_equal(read(out[0], copy, 2), 2);
    assert_string_equal(copy, "hi");
    /* Under an emulator, posix_spawn can report a failed exec only by the exit status. */
    const pid_t child = child_spawn(missing, STDIN_FILENO, -1);
    assert_true(child < 0 ? errno == ENOENT : WEXITSTATUS(child_reap(child)) == 127);
}

TEST_MAIN(cmocka_unit_test(test_a_status_is_kept_even_if_sigchld_was_ignored),
          cmocka_unit_test(test_a_child_that_ignores_sigterm_is_killed),
          cmocka_unit_test(test_exec_runs_a_prepared_program_or_says_why_not),
          cmocka_unit_test(test_spawn_connects_input_and_output_or_says_why_not))
