/* Random bytes from the kernel. */
#include "base/random.h"

#include <unistd.h>

#include "base/error.h"

bool random_fill(void *out, size_t size)
{
    return getentropy(out, size) == 0 || FAIL(false, "cannot get random bytes: %m");
}
