/* Puts notes on the line, and takes them off. */
#include "measure/bench/note.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAGIC,
    KIND,
    VALUES,
    LENGTH = VALUES + 3,
    WORDS,
};

bool note_send(int line, enum note_kind kind, const uint64_t values[3], const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    uint64_t words[WORDS] = {htole64(NOTE_MAGIC), htole64(kind), [LENGTH] = htole64(length)};

    for (size_t i = 0; values && i < LENGTH - VALUES; i++)
        words[VALUES + i] = htole64(values[i]);
    return send(line, words, sizeof words, MSG_NOSIGNAL | (length ? MSG_MORE : 0)) ==
               sizeof words &&
           (length == 0 || send(line, text, length, MSG_NOSIGNAL) == (ssize_t)length);
}

/* Each returns NULL, or what went wrong. */
static const char *receive_bytes(int line, void *bytes, size_t size)
{
    const ssize_t got = size ? recv(line, bytes, size, MSG_WAITALL) : 0;

    if (got < 0)
        return errno == EAGAIN ? "it fell silent" : strerror(errno);
    return (size_t)got == size ? NULL : "it closed the connection";
}

static const char *receive_note(int line, struct note *note)
{
    uint64_t words[WORDS] = {0};
    const char *problem = receive_bytes(line, words, sizeof words);
    const uint64_t length = le64toh(words[LENGTH]);

    if (problem)
        return problem;
    if (le64toh(words[MAGIC]) != NOTE_MAGIC || length >= sizeof note->text)
        return "it does not speak as this version of 'weft bench' does";
    note->kind = le64toh(words[KIND]);
    for (size_t i = 0; i < LENGTH - VALUES; i++)
        note->values[i] = le64toh(words[VALUES + i]);
    note->text[length] = '\0';
    return receive_bytes(line, note->text, length);
}

void note_receive(int line, struct note *note)
{
    const char *problem = receive_note(line, note);

    if (!problem)
        return;
    note->kind = NOTE_FAILED;
    snprintf(note->text, sizeof note->text, "%s", problem);
}
