#include "common/text.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

bool text_format(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return (size_t)length < size;
}

bool text_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
    return (size_t)length < size - used;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

size_t text_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    size_t length = 2;
    if (bytes[0] >= 0xf0)
        length = 4;
    else if (bytes[0] >= 0xe0)
        length = 3;
    uint32_t code = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return 0;
    *code_point = code;
    return length;
}

static bool steers_terminal(uint32_t code)
{
    bool reorders_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

void text_printable(char *printable, size_t size, const char *text)
{
    size_t used = 0;
    while (*text && used + 5 <= size) {
        uint32_t code;
        size_t length = text_decode(text, &code);
        if (length && !steers_terminal(code)) {
            memcpy(printable + used, text, length);
            used += length;
            text += length;
        } else {
            used += (size_t)snprintf(printable + used, 5, "\\x%02x", (unsigned char)*text++);
        }
    }
    printable[used] = '\0';
}

void text_say(const char *format, ...)
{
    int saved_errno = errno;
    char message[2048];
    char line[2200] = "mpyprof: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    text_printable(line + length, sizeof line - length, message);
    length = strlen(line);
    line[length++] = '\n';

    /* A closed pipe must not end a program that would never have written to it. */
    sigset_t broken_pipe;
    sigset_t mask;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = saved_errno;
}

bool failure_set(struct failure *failure, const char *format, ...)
{
    if (!failure->text[0]) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(failure->text, sizeof failure->text, format, arguments);
        va_end(arguments);
    }
    return false;
}
