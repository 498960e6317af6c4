/* The list of back ends, in the order in which a link tries them. */
#include "link/backend.h"

#include "base/error.h"
#include "link/direct/direct.h"
#include "link/ofi/channel.h"

/* The last one serves every provider and needs no flag, so a choice always succeeds. */
static const struct backend *const backends[] = {&stream_backend, &shared_backend, &ofi_backend};

static bool serves(const struct backend *backend, const char *provider)
{
    return !backend->provider || !provider || strcmp(backend->provider, provider) == 0;
}

uint32_t backend_flags(const char *provider)
{
    uint32_t flags = 0;

    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (serves(backends[i], provider))
            flags |= backends[i]->flag;
    return flags;
}

const struct backend *backend_choose(const char *provider, uint32_t flags)
{
    size_t i = 0;

    while (i + 1 < COUNT_OF(backends) &&
           (!serves(backends[i], provider) || (backends[i]->flag & ~flags)))
        i++;
    return backends[i];
}

bool backend_assign(struct channel_setup *setup, uint32_t flags)
{
    setup->backend = backend_choose(setup->provider, flags);
    return !setup->key || setup->backend->encrypts ||
           FAIL(false, "this path on %s cannot be encrypted", setup->provider);
}

bool backend_can_encrypt(const char *provider, bool direct)
{
    if (*provider && !backend_choose(provider, backend_flags(NULL))->encrypts)
        return FAIL(false, "provider %s cannot be encrypted; only tcp can", provider);
    if (!direct)
        return FAIL(false,
                    "the direct path is turned off, and libfabric's tcp cannot be encrypted");
    return tls_load();
}
