#include "fabrics/info.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "link/ofi/provider.h"

enum {
    INFO_VERSION = 1
};

static void name_it(struct mxlFabricsTargetInfo_t *info)
{
    const char *text = (const char *)info->address.bytes;
    struct net_address ip;

    if (info->has_weft && info->port == 0)
        text_copy(info->name, sizeof info->name, info->host);
    else if (info->has_weft)
        snprintf(info->name, sizeof info->name, strchr(info->host, ':') ? "[%s]:%u" : "%s:%u",
                 info->host, info->port);
    else if (ofi_address_to_ip(&info->address, &ip))
        net_text(&ip, info->name);
    else if (info->address.format == FI_ADDR_STR)
        text_copy(info->name, sizeof info->name, text);
    else
        snprintf(info->name, sizeof info->name, "target %" PRIu64, info->id);
    text_printable(info->name, sizeof info->name, info->name);
}

mxlFabricsTargetInfo info_copy(const struct mxlFabricsTargetInfo_t *info)
{
    mxlFabricsTargetInfo copy = malloc(sizeof *copy);
    struct channel_key *regions = calloc(info->region_count + 1, sizeof *regions);

    if (!copy || !regions) {
        free(copy);
        free(regions);
        return FAIL(NULL, "out of memory");
    }
    *copy = *info;
    copy->regions = regions;
    for (uint32_t i = 0; i < info->region_count; i++)
        regions[i] = info->regions[i];
    name_it(copy);
    return copy;
}

void info_free(mxlFabricsTargetInfo info)
{
    if (info)
        free(info->regions);
    free(info);
}

bool info_is_same(const struct mxlFabricsTargetInfo_t *one,
                  const struct mxlFabricsTargetInfo_t *other)
{
    return one->id == other->id && strcmp(one->name, other->name) == 0 &&
           one->region_count == other->region_count &&
           (one->region_count == 0 || one->regions[0].key == other->regions[0].key);
}

bool info_control_address(const struct mxlFabricsTargetInfo_t *info, struct net_address *address)
{
    return info->port ? net_resolve(info->host, info->port, true, address)
                      : net_unix(info->host, address);
}

/* ---- Writing. The SDK keeps 64-bit numbers in strings. ---- */

static json_t *decimal(uint64_t value)
{
    return json_sprintf("%" PRIu64, value);
}

static json_t *base64(const uint8_t *bytes, size_t size)
{
    char text[sodium_base64_ENCODED_LEN(CHANNEL_ADDRESS_MAX, sodium_base64_VARIANT_ORIGINAL)];

    return json_string(
        sodium_bin2base64(text, sizeof text, bytes, size, sodium_base64_VARIANT_ORIGINAL));
}

/*
 * They are left out if there are no regions. The SDK then refuses the info, instead of mishandling
 * an empty list.
 */
static bool add_sdk_members(json_t *root, const struct mxlFabricsTargetInfo_t *info)
{
    json_t *regions = json_array();
    int failed =
        json_object_set_new(root, "addressFormat", json_integer(info->address.format)) |
        json_object_set_new(root, "fabricAddress", base64(info->address.bytes, info->address.size));

    for (uint32_t i = 0; i < info->region_count; i++) {
        const struct channel_key *key = &info->regions[i];
        failed |= json_array_append_new(
            regions, json_pack("{so so so}", "addr", decimal(key->address), "len",
                               decimal(key->size), "rkey", decimal(key->key)));
    }
    failed |= json_object_set_new(root, "regions", regions);
    if (info->entry_size)
        failed |=
            json_object_set_new(root, "bounceBufferInfo",
                                json_pack("{so so}", "entryCount", decimal(info->region_count),
                                          "entrySize", decimal(info->entry_size)));
    return !failed;
}

static bool add_weft_member(json_t *root, const struct mxlFabricsTargetInfo_t *info)
{
    json_t *weft = json_pack("{si ss so}", "version", INFO_VERSION, info->port ? "host" : "socket",
                             info->host, "secret", base64(info->secret, sizeof info->secret));

    return json_object_set_new(root, "weft", weft) == 0 &&
           (!info->port || json_object_set_new(weft, "port", json_integer(info->port)) == 0);
}

mxlStatus export_text(const char *text, char *out, size_t *size)
{
    const size_t needed = strlen(text) + 1;

    if (!size)
        return FAIL(MXL_ERR_INVALID_ARG, "the size is NULL");
    if (!out)
        *size = needed;
    else if (*size < needed)
        return FAIL(MXL_ERR_STRLEN, "the text needs %zu bytes, and there are %zu", needed, *size);
    else
        memcpy(out, text, needed);
    return MXL_STATUS_OK;
}

mxlStatus mxlFabricsTargetInfoToString(mxlFabricsTargetInfo info, char *text, size_t *size)
{
    if (!info)
        return FAIL(MXL_ERR_INVALID_ARG, "the target info is NULL");

    json_t *root = json_pack("{so ss}", "id", decimal(info->id), "provider", info->provider);
    const bool built = root && (info->region_count == 0 || add_sdk_members(root, info)) &&
                       (!info->has_weft || add_weft_member(root, info));
    char *whole = built ? json_dumps(root, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    json_decref(root);
    if (!whole)
        return FAIL(MXL_ERR_INTERNAL, "out of memory");

    const mxlStatus status = export_text(whole, text, size);
    free(whole);
    return status;
}

/* ---- Reading ---- */

static bool get_decimal(const json_t *object, const char *key, uint64_t *value)
{
    const char *text = json_string_value(json_object_get(object, key));

    return (text && text_to_u64(text, 0, UINT64_MAX, value)) ||
           FAIL(false, "\"%s\" must be a number in a string", key);
}

static bool get_number(const json_t *object, const char *key, uint32_t most, uint32_t *value)
{
    const double number = json_number_value(json_object_get(object, key));

    if (!(number >= 1 && number <= most))
        return FAIL(false, "\"%s\" must be a number from 1 to %u", key, most);
    *value = (uint32_t)number;
    return true;
}

static bool get_text(const json_t *object, const char *key, char *out, size_t size)
{
    const char *text = json_string_value(json_object_get(object, key));

    return (text && *text && text_copy(out, size, text)) ||
           FAIL(false, "\"%s\" must be a string of 1 to %zu bytes", key, size - 1);
}

static bool get_base64(const json_t *object, const char *key, uint8_t *bytes, size_t *size)
{
    const char *text = json_string_value(json_object_get(object, key));
    const size_t room = *size;

    return (text && sodium_base642bin(bytes, room, text, strlen(text), NULL, size, NULL,
                                      sodium_base64_VARIANT_ORIGINAL) == 0) ||
           FAIL(false, "\"%s\" must be base64 of at most %zu bytes", key, room);
}

static bool read_regions(const json_t *regions, struct mxlFabricsTargetInfo_t *info)
{
    const size_t count = json_array_size(regions);

    if (count == 0 || count > LINK_REGIONS_MAX)
        return FAIL(false, "\"regions\" must list 1 to %d regions", LINK_REGIONS_MAX);
    info->regions = calloc(count, sizeof *info->regions);
    if (!info->regions)
        return FAIL(false, "out of memory");

    for (; info->region_count < count; info->region_count++) {
        const json_t *region = json_array_get(regions, info->region_count);
        struct channel_key *key = &info->regions[info->region_count];
        if (!get_decimal(region, "addr", &key->address) ||
            !get_decimal(region, "len", &key->size) || !get_decimal(region, "rkey", &key->key))
            return FAIL_IN(false, "region %u", info->region_count);
    }
    return true;
}

static bool read_sdk_members(const json_t *root, struct mxlFabricsTargetInfo_t *info)
{
    const json_t *bounce = json_object_get(root, "bounceBufferInfo");
    size_t size = sizeof info->address.bytes - 1;
    uint64_t entries;

    if (!read_regions(json_object_get(root, "regions"), info) ||
        !get_number(root, "addressFormat", UINT16_MAX, &info->address.format) ||
        !get_base64(root, "fabricAddress", info->address.bytes, &size))
        return false;
    info->address.size = (uint16_t)size;
    if (!ofi_check_address(&info->address))
        return FAIL_IN(false, "\"fabricAddress\"");
    if (!bounce)
        return true;
    if (!get_decimal(bounce, "entryCount", &entries) ||
        !get_decimal(bounce, "entrySize", &info->entry_size))
        return false;
    return (entries == info->region_count && info->entry_size > 0) ||
           FAIL(false, "\"bounceBufferInfo\" does not describe the regions");
}

static bool read_weft_member(const json_t *weft, struct mxlFabricsTargetInfo_t *info)
{
    size_t size = sizeof info->secret;
    uint32_t version, port = 0;

    if (!get_number(weft, "version", UINT16_MAX, &version))
        return false;
    if (version != INFO_VERSION)
        return FAIL(false, "it is of version %u, and this Weft reads version %d", version,
                    INFO_VERSION);
    if (!get_base64(weft, "secret", info->secret, &size) || size != sizeof info->secret)
        return FAIL(false, "\"secret\" must be base64 of %zu bytes", sizeof info->secret);
    if (json_object_get(weft, "socket") ? !get_text(weft, "socket", info->host, sizeof info->host)
                                        : !get_text(weft, "host", info->host, sizeof info->host) ||
                                              !get_number(weft, "port", UINT16_MAX, &port))
        return false;
    info->port = (uint16_t)port;
    info->has_weft = true;
    return true;
}

static bool read_info(const json_t *root, struct mxlFabricsTargetInfo_t *info)
{
    const json_t *weft = json_object_get(root, "weft");

    if (weft && !read_weft_member(weft, info))
        return FAIL_IN(false, "\"weft\"");
    return get_decimal(root, "id", &info->id) &&
           get_text(root, "provider", info->provider, sizeof info->provider) &&
           ((weft && !json_object_get(root, "regions")) || read_sdk_members(root, info));
}

mxlStatus mxlFabricsTargetInfoFromString(const char *text, mxlFabricsTargetInfo *info)
{
    if (!text || !info)
        return FAIL(MXL_ERR_INVALID_ARG, "the text or the place for the target info is NULL");
    json_t *root = json_parse_string(text, "the target info");
    if (!root)
        return MXL_ERR_INVALID_ARG;

    struct mxlFabricsTargetInfo_t read = {0};
    const bool whole = read_info(root, &read);
    mxlFabricsTargetInfo copy = whole ? info_copy(&read) : NULL;
    json_decref(root);
    free(read.regions);
    if (!copy)
        return FAIL_IN(whole ? MXL_ERR_INTERNAL : MXL_ERR_INVALID_ARG, "the target info");
    *info = copy;
    return MXL_STATUS_OK;
}

mxlStatus mxlFabricsFreeTargetInfo(mxlFabricsTargetInfo info)
{
    if (!info)
        return FAIL(MXL_ERR_INVALID_ARG, "the target info is NULL");
    info_free(info);
    return MXL_STATUS_OK;
}
