/* Parsing, resolving and printing HOST:PORT. */
#include "support/test.h"

#include "base/address.h"
#include "base/util.h"

/* A `host` of NULL means that the text is refused. */
static void check(const char *text, int default_port, const char *host, uint16_t port)
{
    char found_host[ADDRESS_SIZE];
    uint16_t found_port;

    assert_int_equal(address_read(text, default_port, found_host, &found_port), host != NULL);
    if (!host)
        return;
    assert_string_equal(found_host, host);
    assert_int_equal(found_port, port);
}

static void test_a_host_and_a_port_read_the_same_with_or_without_a_default(void **state)
{
    static const char *const bad[] = {"", "a:65536", "a:-1", "a:http", "[::1:80", "[::1]80"};
    static const int defaults[] = {7460, ADDRESS_PORT_REQUIRED};
    char too_long[ADDRESS_SIZE + 4] = "";

    memset(too_long, 'a', ADDRESS_SIZE);
    memcpy(too_long + ADDRESS_SIZE, ":80", 4);
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        check("studio:80", defaults[i], "studio", 80);
        check("[::1]:65535", defaults[i], "::1", 65535);
        check(":0", defaults[i], "", 0);
        check(too_long, defaults[i], NULL, 0);
        for (size_t j = 0; j < COUNT_OF(bad); j++)
            check(bad[j], defaults[i], NULL, 0);
    }
}

static void test_a_lone_word_is_the_host_only_if_the_port_has_a_default(void **state)
{
    check("studio", 7460, "studio", 7460);
    check("[::1]", 7460, "::1", 7460);
    check("80", 7460, "80", 7460);
    check("::1:80", 7460, NULL, 0);
    check("studio", ADDRESS_PORT_REQUIRED, NULL, 0);
    check("[::1]", ADDRESS_PORT_REQUIRED, NULL, 0);
    check("80", ADDRESS_PORT_REQUIRED, "", 80);
    check("::1:80", ADDRESS_PORT_REQUIRED, "::1", 80);
}

static void test_a_resolved_address_prints_as_it_was_written(void **state)
{
    static const char *const cases[][3] = {
        {"127.0.0.1", "127.0.0.1:80", "127.0.0.1"},
        {"::1", "[::1]:80", "::1"},
        {"[::1]", "[::1]:80", "::1"},
    };
    const struct sockaddr local = {.sa_family = AF_UNIX};
    char text[ADDRESS_SIZE];
    struct addrinfo *found;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(address_resolve(cases[i][0], 80, AI_NUMERICHOST, &found), 0);
        assert_string_equal(address_print(found->ai_addr, true, text, sizeof text), cases[i][1]);
        assert_string_equal(address_print(found->ai_addr, false, text, sizeof text), cases[i][2]);
        freeaddrinfo(found);
    }
    assert_int_equal(address_resolve("studio", 80, AI_NUMERICHOST, &found), EAI_NONAME);
    assert_string_equal(address_print(&local, true, text, sizeof text), "");
}

TEST_MAIN(cmocka_unit_test(test_a_host_and_a_port_read_the_same_with_or_without_a_default),
          cmocka_unit_test(test_a_lone_word_is_the_host_only_if_the_port_has_a_default),
          cmocka_unit_test(test_a_resolved_address_prints_as_it_was_written))
