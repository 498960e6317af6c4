/* Text, files, JSON, errors and the log. */
#include "support/test.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/tree.h"

static void test_printable_text_keeps_letters_and_drops_controls(void **state)
{
    char out[32];

    assert_string_equal(text_printable(out, sizeof out, "Caméra 日本"), "Caméra 日本");
    assert_string_equal(text_printable(out, sizeof out, "a\x1b[2J\n\x7f"), "a?[2J??");
    assert_string_equal(text_printable(out, sizeof out, "\xc2\x9b|\xe9|\xc0\xaf"), "?\?|?|??");
    assert_string_equal(text_printable(out, 5, "日本"), "日");
    assert_true(text_is_printable("") && text_is_printable("Caméra 日本"));
    assert_false(text_is_printable("a\n") || text_is_printable("a\xe6\x97"));
}

static void test_numbers_are_whole_and_in_range(void **state)
{
    static const char *const bad[] = {"", "-1", "+1", " 1", "1 ", "1.0", "0x1", "0", "101"};
    uint64_t value;

    assert_true(text_to_u64("100", 1, 100, &value));
    assert_int_equal(value, 100);
    assert_false(text_to_u64("18446744073709551616", 0, UINT64_MAX, &value));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_to_u64(bad[i], 1, 100, &value));
}

static void test_a_file_is_read_up_to_its_limit(void **state)
{
    char path[128];
    struct stat status;
    size_t size;

    snprintf(path, sizeof path, "%s/file", test_folder());
    assert_true(file_replace(path, "12345", 5, 0600));
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    char *text = file_read(path, 5, &size);
    assert_string_equal(text, "12345");
    assert_int_equal(size, 5);
    free(text);
    assert_null(file_read(path, 4, NULL));
    assert_int_equal(errno, EFBIG);
    assert_contains(weft_last_error(), "limit of 4 bytes");
}

static void test_a_tree_is_removed_but_not_what_it_links_to(void **state)
{
    const char *tree = test_folder(), *kept = test_folder();

    assert_int_equal(chdir(tree), 0);
    assert_int_equal(mkdir("a", 0755) | mkdir("a/b", 0755) | symlink(kept, "a/b/link"), 0);
    assert_true(file_replace("a/b/link/file", "", 0, 0644));
    assert_true(tree_remove(tree));
    assert_true(tree_remove(tree));
    assert_int_equal(access(tree, F_OK), -1);
    assert_int_equal(chdir(kept) | access("file", F_OK), 0);
}

static void test_json_takes_a_bom_and_the_last_of_a_repeated_key(void **state)
{
    json_t *root = json_parse_string("\xef\xbb\xbf{\"a\":1,\r\n\"a\":2}", "it");

    assert_int_equal(json_integer_value(json_object_get(root, "a")), 2);
    json_decref(root);
}

static void test_bad_json_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "is empty"},        {"[]", "not a JSON object"},       {"{\n\"a\":}", "line 2"},
        {"\xff\xfe{", "UTF-16"}, {"{\"a\":\"\xe9\"}", "not UTF-8"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(json_parse_string(cases[i][0], "it"));
        assert_contains(weft_last_error(), cases[i][1]);
    }
}

static json_t *parse_nested(size_t depth)
{
    char text[256] = "{\"[\\\"[\":";
    char *end = text + strlen(text);

    memset(end, '[', depth - 1);
    memset(end + depth - 1, ']', depth - 1);
    end[2 * (depth - 1)] = '}';
    return json_parse_string(text, "it");
}

static void test_json_nests_up_to_the_limit(void **state)
{
    json_t *root = parse_nested(JSON_DEPTH_LIMIT);

    assert_non_null(root);
    json_decref(root);
    assert_null(parse_nested(JSON_DEPTH_LIMIT + 1));
    assert_contains(weft_last_error(), "limit of 64 levels");
}

static void test_an_error_gains_context(void **state)
{
    errno = ENOENT;
    assert_int_equal(FAIL(3, "cannot open: %m"), 3);
    assert_int_equal(FAIL_IN(4, "flow %d", 7), 4);
    assert_string_equal(weft_last_error(), "flow 7: cannot open: No such file or directory");
}

static void keep_line(void *context, weft_log_level level, const char *line)
{
    text_copy(context, 64, line);
}

static void test_the_log_callback_gets_clean_lines_from_its_level_up(void **state)
{
    char line[64] = "";

    weft_set_log(WEFT_LOG_INFO, keep_line, line);
    weft_log(WEFT_LOG_INFO, "peer %s", "a\nb");
    weft_log(WEFT_LOG_DEBUG, "too low");
    weft_set_log(WEFT_LOG_WARNING, NULL, NULL);
    assert_string_equal(line, "peer a?b");
}

TEST_MAIN(cmocka_unit_test(test_printable_text_keeps_letters_and_drops_controls),
          cmocka_unit_test(test_numbers_are_whole_and_in_range),
          cmocka_unit_test(test_a_file_is_read_up_to_its_limit),
          cmocka_unit_test(test_a_tree_is_removed_but_not_what_it_links_to),
          cmocka_unit_test(test_json_takes_a_bom_and_the_last_of_a_repeated_key),
          cmocka_unit_test(test_bad_json_is_refused_with_the_cause),
          cmocka_unit_test(test_json_nests_up_to_the_limit),
          cmocka_unit_test(test_an_error_gains_context),
          cmocka_unit_test(test_the_log_callback_gets_clean_lines_from_its_level_up))
