/*
 * Changes JSON a value at a time. jansson is not instrumented, so changes to bytes alone would
 * seldom get past it. The members of the target's seeds are the dictionary.
 */
#include <jansson.h>

#include "fuzz/harness/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static const char odd_values[] =
    "[null, true, false, [], {}, \"\", \"\\u001b[2J\\u00e9\", \"../x\", \"0\", \"4294967296\","
    " \"18446744073709551615\", -1, 0, 1, 2, 3, 25, 32, 64, 255, 256, 1001, 4096, 4097, 16384,"
    " 16385, 30000, 65535, 65536, 2147483647, 2147483648, 4294967295, 4294967296,"
    " 9007199254740993, 9223372036854775807, -9223372036854775808, 0.5, 25.0, 1e19, 1e308]";

static json_t *oddities, *members; /* the second holds [key, value] */
static unsigned state;

static size_t pick(size_t count)
{
    return count ? rand_r(&state) % count : 0; // NOLINT(cert-msc30-c,cert-msc50-cpp)
}

/* Lists every place as [container, key or index]. NOLINTNEXTLINE(misc-no-recursion) */
static void list_places(json_t *node, json_t *places)
{
    const char *key;
    json_t *value;
    size_t index;

    json_object_foreach (node, key, value) {
        json_array_append_new(places, json_pack("[Os]", node, key));
        list_places(value, places);
    }
    json_array_foreach (node, index, value) {
        json_array_append_new(places, json_pack("[Oi]", node, (int)index));
        list_places(value, places);
    }
}

static void learn(const void *data, size_t size)
{
    json_t *root = json_loadb(data, size, 0, NULL), *places = json_array(), *place;
    size_t i;

    list_places(root, places);
    json_array_foreach (places, i, place) {
        const char *key = json_string_value(json_array_get(place, 1));
        if (key)
            json_array_append_new(
                members, json_pack("[sO]", key, json_object_get(json_array_get(place, 0), key)));
    }
    json_decref(places);
    json_decref(root);
}

static json_t *any_of(const json_t *array)
{
    return json_array_get(array, pick(json_array_size(array)));
}

static json_t *changed(const json_t *value)
{
    uint8_t bytes[1024] = {0};
    json_int_t number = json_integer_value(value);

    if (pick(4) == 0)
        return json_deep_copy(json_array_get(any_of(members), 1));
    if (json_is_integer(value) && pick(2)) {
        LLVMFuzzerMutate((uint8_t *)&number, (size_t)1 << pick(4), sizeof number);
        return json_integer(number);
    }
    if (!json_is_string(value) || pick(4) == 0)
        return json_deep_copy(any_of(oddities));

    const size_t size = MIN(json_string_length(value), sizeof bytes - 1);
    memcpy(bytes, json_string_value(value), size);
    bytes[LLVMFuzzerMutate(bytes, MAX(size, 1), sizeof bytes - 1)] = '\0';
    return json_string((char *)bytes); /* NULL if it is not UTF-8, which changes nothing */
}

static void change_member(json_t *object, const char *key)
{
    const json_t *member = any_of(members);
    const size_t way = pick(6);

    if (way == 0 && key)
        json_object_del(object, key);
    else if (way == 1 || !key)
        json_object_set_new(object, json_string_value(json_array_get(member, 0)),
                            json_deep_copy(json_array_get(member, 1)));
    else
        json_object_set_new(object, key, changed(json_object_get(object, key)));
}

static void change_item(json_t *array, size_t index)
{
    const size_t way = pick(4);

    if (way == 0)
        json_array_remove(array, index);
    else if (way == 1)
        json_array_append_new(array, json_deep_copy(json_array_get(array, index)));
    else
        json_array_set_new(array, index, changed(json_array_get(array, index)));
}

static void change(json_t *root)
{
    json_t *places = json_array();

    list_places(root, places);
    const json_t *place = any_of(places), *key = json_array_get(place, 1);
    if (json_is_integer(key))
        change_item(json_array_get(place, 0), json_integer_value(key));
    else
        change_member(place ? json_array_get(place, 0) : root, json_string_value(key));
    json_decref(places);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (!members) {
        oddities = json_loads(odd_values, 0, NULL);
        members = json_array();
        fuzz_each_seed(learn);
    }
    state = seed;
    json_t *root = pick(5) ? json_loadb((char *)data, size, 0, NULL) : NULL;
    if (!root)
        return LLVMFuzzerMutate(data, size, room);

    change(root);
    const size_t needed = json_dumpb(root, (char *)data, room, JSON_COMPACT);
    json_decref(root);
    return MIN(needed, room);
}
