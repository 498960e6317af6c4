/*
 * A line of `weft play --events`. What is taken comes out the same after `weft dump --json` has
 * printed it, unless its type is not printable.
 */
#include "client/event_json.h"
#include "fuzz/harness/fuzz.h"

static void check_printed(const struct event_line *line)
{
    char type[EVENT_TYPE_SIZE];
    json_t *object = event_to_json(&line->info, line->payload ? line->payload : (uint8_t *)"");
    char *text = json_dumps(object, JSON_COMPACT);
    struct event_line again;

    REQUIRE(text && event_parse_line(text, strlen(text), &again));
    REQUIRE(again.timing == EVENT_STAMPED && again.info.eventSize == line->info.eventSize);
    REQUIRE(!line->payload || memcmp(again.payload, line->payload, line->info.eventSize) == 0);
    if (strncmp(event_type(&line->info, type), line->info.dataItemType, sizeof type - 1) == 0)
        REQUIRE(memcmp(&again.info, &line->info, sizeof again.info) == 0);
    free(again.payload);
    free(text);
    json_decref(object);
}

bool fuzz_one(const char *data, size_t size)
{
    struct event_line line;
    const bool taken = event_parse_line(data, size, &line);

    if (taken && line.timing != EVENT_NONE)
        check_printed(&line);
    free(line.payload);
    return taken || fuzz_refused("");
}

void fuzz_seeds(void)
{
    fuzz_seed_json("{'type': 'x-acme:tally', 'json': {'on': [1, 0.5]}, 'at': 1.25}");
    fuzz_seed_json("{'type': '100', 'registry': 'smpte', 'data': '00fF', 'timestamp': 17}\r\n");
    fuzz_seed_json("{'timestamp': 9223372036854775807, 'registry': '7'}");
    fuzz_seed_json("{'event': 'entry', 'index': 3, 'timestamp': '1:000000002', 'size': 4, "
                   "'offset': 4096, 'complete': false, 'text': 'Zo\\u00eb'}");
    fuzz_seed_json("{'event': 'gap', 'index': 3, 'count': 2}");
}
