/* Fuzzes target info, Weft's and the SDK's. Any that is accepted must survive a round trip. */
#include "fabrics/info.h"
#include "fuzz/harness/fuzz.h"

static char *written(mxlFabricsTargetInfo info)
{
    size_t size = 0;

    REQUIRE(mxlFabricsTargetInfoToString(info, NULL, &size) == MXL_STATUS_OK);
    char *text = malloc(size);
    REQUIRE(mxlFabricsTargetInfoToString(info, text, &size) == MXL_STATUS_OK);
    return text;
}

static void check_same(mxlFabricsTargetInfo one, mxlFabricsTargetInfo other)
{
    REQUIRE(one->id == other->id && strcmp(one->provider, other->provider) == 0);
    REQUIRE(strcmp(one->name, other->name) == 0 && one->port == other->port);
    REQUIRE(memcmp(one->secret, other->secret, sizeof one->secret) == 0);
    REQUIRE(one->address.size == other->address.size &&
            memcmp(one->address.bytes, other->address.bytes, one->address.size) == 0);
    REQUIRE(one->region_count == other->region_count && one->entry_size == other->entry_size);
    REQUIRE(memcmp(one->regions, other->regions, one->region_count * sizeof *one->regions) == 0);
}

bool fuzz_one(const char *data, size_t size)
{
    mxlFabricsTargetInfo info = NULL, again;
    const mxlStatus status = mxlFabricsTargetInfoFromString(data, &info);

    if (status != MXL_STATUS_OK) {
        REQUIRE(status == MXL_ERR_INVALID_ARG && !info);
        return fuzz_refused("the target info");
    }
    REQUIRE(info->has_weft || info->region_count > 0);
    REQUIRE(info->region_count <= LINK_REGIONS_MAX && info->address.size < CHANNEL_ADDRESS_MAX);
    REQUIRE(text_is_printable(info->name));

    char *text = written(info);
    REQUIRE(mxlFabricsTargetInfoFromString(text, &again) == MXL_STATUS_OK);
    check_same(info, again);
    free(text);
    mxlFabricsFreeTargetInfo(info);
    mxlFabricsFreeTargetInfo(again);
    return true;
}

#define SECRET "'secret': 'AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8='"
#define REGION "{'addr': '4096', 'len': '8192', 'rkey': '7'}"

void fuzz_seeds(void)
{
    fuzz_seed_json("{'id': '1', 'provider': 'tcp', "
                   "'weft': {'version': 1, 'host': '::1', 'port': 7461, " SECRET "}}");
    fuzz_seed_json("{'id': '2', 'provider': 'shm', "
                   "'weft': {'version': 1, 'socket': '@weft', " SECRET "}, 'addressFormat': 9, "
                   "'fabricAddress': 'Zmlfc2htOi8vYQA=', 'regions': [" REGION "]}");
    fuzz_seed_json("{'id': '3', 'provider': 'tcp', 'addressFormat': 2, "
                   "'fabricAddress': 'AgAdJX8AAAEAAAAAAAAAAA==', 'regions': [" REGION ", " REGION
                   "], 'bounceBufferInfo': {'entryCount': '2', 'entrySize': '8192'}}");
    fuzz_seed_json("{'id': '4', 'provider': 'verbs', 'addressFormat': 3, 'regions': [" REGION "], "
                   "'fabricAddress': 'CgAdJQAAAAAAAAAAAAAAAAAAAAAAAAABAAAAAA=='}");
}
