#include "tools/wording.h"

#include "analysis/lines/own_code.h"
#include "analysis/lines/user_lines.h"
#include "common/file.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

static const struct words unknown = {"?"};

/*
 * Gives three figures, in the first unit that keeps the number short. Each of `units` is a thousand
 * times the one before.
 */
static struct words scaled(double value, const char *const *units)
{
    if (!(value >= 0))
        return unknown;
    const char *const *unit = units;
    for (; value >= 999.5 && unit[1]; unit++)
        value /= 1000;
    int decimals = 2;
    if (value >= 99.95 || unit == units)
        decimals = 0;
    else if (value >= 9.995)
        decimals = 1;
    struct words words;
    TEXT_SET(words.text, "%.*f%s", decimals, value, *unit);
    return words;
}

struct words wording_seconds(double seconds)
{
    if (seconds == 0)
        return (struct words){"0"};
    return scaled(seconds * 1e9, (const char *[]){" ns", " us", " ms", " s", NULL});
}

struct words wording_percent(double fraction)
{
    struct words words = unknown;
    if (isfinite(fraction))
        TEXT_SET(words.text, "%.1f%%", 100 * fraction);
    return words;
}

struct words wording_count(int64_t count)
{
    if (count < 0 || count >= 10000000)
        return scaled((double)count, (const char *[]){"", " k", " M", " G", " T", " P", NULL});
    struct words words;
    TEXT_SET(words.text, "%" PRId64, count);
    return words;
}

struct words wording_bytes(double bytes)
{
    return scaled(bytes, (const char *[]){" B", " kB", " MB", " GB", " TB", " PB", NULL});
}

struct words wording_memory(int64_t bytes)
{
    struct words words = unknown;
    double mebibytes = (double)bytes / (1 << 20);
    if (bytes < 0)
        return words;
    if (mebibytes < 10000)
        TEXT_SET(words.text, "%.0f MiB", mebibytes);
    else
        TEXT_SET(words.text, "%.1f GiB", mebibytes / 1024);
    return words;
}

/* Chinese, Japanese and Korean characters, and pictures, take two columns. */
static int columns_of(uint32_t code)
{
    return code >= 0x2e80 ? 2 : 1;
}

int wording_columns(const char *text)
{
    int columns = 0;
    for (uint32_t code; *text;) {
        size_t length = text_decode(text, &code);
        if (length) {
            columns += columns_of(code);
            text += length;
        } else {
            columns += (int)strlen("\\xff");
            text++;
        }
    }
    return columns;
}

struct words wording_fit(const char *text, int columns)
{
    struct words words;
    text_printable(words.text, sizeof words.text - sizeof "...", text);
    char *cut = words.text;
    int used = 0;
    for (char *cursor = words.text; *cursor;) {
        uint32_t code;
        if (used + 3 <= columns)
            cut = cursor;
        cursor += text_decode(cursor, &code);
        used += columns_of(code);
        if (used > columns) {
            memcpy(cut, "...", sizeof "...");
            break;
        }
    }
    return words;
}

struct words wording_path(const char *path, int columns)
{
    char printable[4 * TRACE_MAX_TEXT_BYTES + 8];
    text_printable(printable, sizeof printable, path);
    const char *rest = printable;
    int left = wording_columns(rest);
    const char *ellipsis = "";
    if (left > columns)
        ellipsis = "...";
    while (left > columns - (int)strlen(ellipsis)) {
        uint32_t code;
        rest += text_decode(rest, &code);
        left -= columns_of(code);
    }
    struct words words;
    TEXT_SET(words.text, "%s%s", ellipsis, rest);
    return words;
}

struct words wording_place(const struct function_profile *site)
{
    struct words words = wording_fit(path_base(site->file), 20);
    TEXT_ADD(words.text, ":%" PRId64, site->line);
    return words;
}

/*
 * Returns the one lowercase method of mpi4py in a line's text, or NULL. Such methods are made of
 * other calls.
 */
static const char *find_method(const char *text)
{
    static const char *const methods[] = {"send",
                                          "ssend",
                                          "bsend",
                                          "recv",
                                          "irecv",
                                          "sendrecv",
                                          "wait",
                                          "waitall",
                                          "waitany",
                                          "bcast",
                                          "gather",
                                          "scatter",
                                          "allgather",
                                          "alltoall",
                                          "reduce",
                                          "allreduce",
                                          "scan",
                                          "exscan",
                                          "neighbor_allgather",
                                          "neighbor_alltoall"};
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        char call[32];
        TEXT_SET(call, ".%s(", methods[i]);
        if (!strstr(text, call))
            continue;
        if (found)
            return NULL;
        found = methods[i];
    }
    return found;
}

struct words wording_outline(const char *line)
{
    struct words words = {""};
    if (user_line_imports(&(struct function_profile){.name = line}))
        TEXT_SET(words.text, "import ...");
    if (find_method(line))
        TEXT_ADD(words.text, "...%s(...)", find_method(line));
    if (strstr(line, "backward("))
        TEXT_ADD(words.text, "...backward(...)");
    return words;
}

struct words wording_site(const struct function_profile *call, const struct function_profile *site)
{
    const char *method = NULL;
    if (site && text_starts_with(call->name, "MPI_"))
        method = find_method(site->name);
    struct words words = {""};
    if (method && strcasecmp(method, call->name + strlen("MPI_")) != 0)
        TEXT_SET(words.text, "%s > ", method);
    const char *back_end_end = NULL;
    if (call->kind == FUNCTION_COMM)
        back_end_end = strchr(call->name, ':');
    TEXT_ADD(words.text, "%s", wording_fit(back_end_end ? back_end_end + 1 : call->name, 24).text);
    if (back_end_end && site && strstr(site->name, "backward("))
        TEXT_ADD(words.text, " under backward");
    if (site && site->file[0])
        TEXT_ADD(words.text, " at %s", wording_place(site).text);
    return words;
}

struct words wording_package_function(const struct function_profile *function)
{
    char package[64];
    own_code_package_of(function->file, package, sizeof package);
    struct words words = wording_fit(package, 16);
    TEXT_ADD(words.text, " %s", wording_fit(function->name, 28).text);
    return words;
}

struct words wording_calls(int64_t calls, int64_t samples)
{
    if (calls >= 0)
        return wording_count(calls);
    struct words words;
    TEXT_SET(words.text, "~%s", wording_count(samples).text);
    return words;
}

struct words wording_library(const char *file)
{
    char name[64];
    TEXT_SET(name, "%.*s", (int)strcspn(file, "."), file);
    char *dash = strchr(name, '-');
    if (dash && strpbrk(dash, "0123456789") && !dash[1 + strspn(dash + 1, "0123456789abcdefr-")])
        *dash = '\0';
    return wording_fit(name, 32);
}

struct words wording_function(const struct function_profile *function, int columns)
{
    char label[3 * TRACE_MAX_TEXT_BYTES];
    TEXT_SET(label, "%s", function->name);
    const char *place = path_base(function->file);
    if (function->file[0] == '<')
        place = function->file;
    if (function->module[0] && strcmp(place, "__init__.py") == 0)
        place = function->module;
    if (function->unnamed)
        TEXT_SET(label, "%s%s", wording_library(function->module).text,
                 strstr(function->name, "+0x"));
    else if (function->kind == FUNCTION_NATIVE && function->module[0])
        TEXT_ADD(label, " (%s)", wording_library(function->module).text);
    else if (text_starts_with(place, "<frozen "))
        TEXT_ADD(label, " (%.*s)", (int)strcspn(place + strlen("<frozen "), ".>"),
                 place + strlen("<frozen "));
    else if (place[0])
        TEXT_ADD(label, " (%s:%" PRId64 ")", place, function->line);
    else if (function->kind == FUNCTION_C && function->module[0])
        TEXT_ADD(label, " (%s)", function->module);
    if (function->traits & TRAIT_LABELLED)
        TEXT_ADD(label, " [%s]", function_kind(function->kind)->name);
    return wording_fit(label, columns);
}

struct words wording_giga(double value)
{
    struct words words = unknown;
    if (value >= 0 && isfinite(value))
        TEXT_SET(words.text, value < 1e12 ? "%.3g" : "%.0f", value / 1e9);
    return words;
}

struct words wording_thread(const struct profile *profile, const struct thread *thread)
{
    if (thread->name[0])
        return wording_fit(thread->name, sizeof thread->name);
    struct words words = {"main"};
    bool of_child = thread->pid != profile->rank_rows.numbers[RANKS_pid][thread->rank];
    if (!thread->is_main)
        TEXT_SET(words.text, "%s %" PRId64,
                 of_child && thread->thread_id == thread->pid ? "process" : "thread",
                 thread->thread_id);
    return words;
}

const char *wording_flops_source(enum flops_source source)
{
    static const char *const names[] = {NULL, "hardware", "model", "emulated"};
    return names[source];
}
