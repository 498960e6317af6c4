/*
 * Reads and writes target info in the forms that the MXL SDK's demo uses: JSON, or JSON in base64.
 */
#include "replicate/target_info.h"

#include <fcntl.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define BASE64 sodium_base64_VARIANT_ORIGINAL

/* Base64 has no braces, so a brace tells the two forms apart. */
static bool parse(const char *text, size_t size, mxlFabricsTargetInfo *info)
{
    if (strlen(text) != size)
        return FAIL(false, "it is not UTF-8 text");
    if (strchr(text, '{'))
        return mxlFabricsTargetInfoFromString(text, info) == MXL_STATUS_OK;
    text = text_skip_bom(text);

    char *decoded = calloc(size + 1, 1);
    if (!decoded)
        return FAIL(false, "no memory to decode it");
    size_t length = 0;
    const bool is_base64 = sodium_base642bin((unsigned char *)decoded, size, text, strlen(text),
                                             " \t\r\n", &length, NULL, BASE64) == 0;
    bool parsed;
    if (is_base64 && strchr(decoded, '{'))
        parsed = mxlFabricsTargetInfoFromString(decoded, info) == MXL_STATUS_OK;
    else if (is_base64 && length == 0)
        parsed = FAIL(false, "it is empty");
    else
        parsed = FAIL(false, "it is neither JSON nor JSON in base64");
    free(decoded);
    return parsed;
}

bool target_info_load(const char *argument, mxlFabricsTargetInfo *info)
{
    size_t size;

    if (argument[0] != '@') {
        if (parse(argument, strlen(argument), info))
            return true;
        if (access(argument, F_OK) == 0)
            return FAIL(false, "to read target info from the file %s, write @%s", argument,
                        argument);
        return FAIL_IN(false, "cannot use the target given");
    }
    char *text = file_read(argument + 1, TARGET_INFO_LIMIT, &size);
    if (!text)
        return false;
    const bool parsed = parse(text, size, info);
    free(text);
    return parsed || FAIL_IN(false, "cannot use the target in %s", argument + 1);
}

char *target_info_text(mxlFabricsTargetInfo info)
{
    size_t size = 0;

    if (mxlFabricsTargetInfoToString(info, NULL, &size) != MXL_STATUS_OK)
        return NULL;
    char *text = malloc(size);
    if (!text)
        return FAIL(NULL, "no memory for the target info");
    if (mxlFabricsTargetInfoToString(info, text, &size) == MXL_STATUS_OK)
        return text;
    free(text);
    return NULL;
}

char *target_info_encode(const char *text)
{
    const size_t size = strlen(text), room = sodium_base64_encoded_len(size, BASE64);
    char *encoded = malloc(room);

    if (!encoded)
        return FAIL(NULL, "no memory for the target info");
    sodium_bin2base64(encoded, room, (const unsigned char *)text, size, BASE64);
    return encoded;
}

bool target_info_save(const char *path, const char *text)
{
    struct stat status;

    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode))
        return file_replace(path, text, strlen(text), 0600);

    /* A link, a pipe or a device must stay what it is. */
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const bool saved = (fd >= 0 && file_write_all(fd, text, strlen(text))) ||
                       FAIL(false, "cannot write %s: %m", path);
    if (fd >= 0)
        close(fd);
    return saved;
}
