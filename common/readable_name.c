#include "common/readable_name.h"

#include "common/text.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_WITH_TEMPLATES = 60, SYMBOL_BYTES = 4096 };

static char *demangle(const char *symbol)
{
    void *library = dlopen(READABLE_NAME_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    char *(*library_demangle)(const char *, char *, size_t *, int *) =
        (__typeof__(library_demangle))dlsym(library, "__cxa_demangle");
    int status = 0;
    char *name = NULL;
    if (library_demangle)
        name = library_demangle(symbol, NULL, NULL, &status);
    dlclose(library);
    return name;
}

static void cut_parameters(char *name)
{
    char *cursor = strrchr(name, ')');
    for (int depth = 0; cursor && cursor > name; cursor--) {
        depth += (*cursor == ')') - (*cursor == '(');
        if (!depth) {
            *cursor = '\0';
            return;
        }
    }
}

/*
 * Drops the result type that a template's symbol has in front, and a long name's template
 * arguments.
 */
static void shorten_templates(char *name)
{
    bool is_long = strlen(name) > LONGEST_WITH_TEMPLATES;
    char *out = name;
    int angles = 0;
    int rounds = 0;
    for (const char *in = name; *in; in++) {
        if (!angles && text_starts_with(in, "operator")) {
            memmove(out, in, strlen(in) + 1);
            return;
        }
        angles -= *in == '>';
        rounds += (*in == '(') - (*in == ')');
        if (*in == ' ' && !angles && !rounds)
            out = name;
        else if (!angles || !is_long)
            *out++ = *in;
        angles += *in == '<';
    }
    *out = '\0';
}

/*
 * __pyx_pw_3pkg_4Mesh_7refine is pkg.Mesh.refine: each scope has its length in front, and the
 * function has at most a serial number. After __pyx_pf_ the serial number is even, and the first
 * function has none.
 */
static bool read_cython(char *name, size_t size, const char *symbol)
{
    enum { WRAPPER, PYTHON_FUNCTION, C_FUNCTION, GENERATOR };
    static const char *const marks[] = {[WRAPPER] = "__pyx_pw_",
                                        [PYTHON_FUNCTION] = "__pyx_pf_",
                                        [C_FUNCTION] = "__pyx_f_",
                                        [GENERATOR] = "__pyx_gb_"};
    const char *cursor = NULL;
    size_t mark = 0;
    for (; mark < COUNT_OF(marks); mark++) {
        cursor = strstr(symbol, marks[mark]);
        if (cursor)
            break;
    }
    if (!cursor)
        return false;
    cursor += strlen(marks[mark]);
    if (!isdigit((unsigned char)*cursor))
        return false;
    for (name[0] = '\0'; isdigit((unsigned char)*cursor);) {
        char *scope;
        size_t length = strtoul(cursor, &scope, 10);
        bool fits = length + 1 < strlen(scope) && scope[length] == '_';
        bool is_no_serial_number =
            mark == C_FUNCTION ||
            (mark == PYTHON_FUNCTION && (!name[0] || length % 2 || isupper((unsigned char)*scope)));
        bool is_scope = fits && (isdigit((unsigned char)scope[length + 1]) || is_no_serial_number);
        if (!is_scope) {
            cursor = scope;
            break;
        }
        cursor = scope + length + 1;
        text_append(name, size, "%.*s.", (int)length, scope);
    }
    text_append(name, size, "%s%s", cursor, mark == WRAPPER ? " (wrapper)" : "");
    return true;
}

void readable_name(char *name, size_t size, const char *symbol)
{
    char plain[SYMBOL_BYTES];
    size_t length_without_suffix = 0;
    if (symbol[0])
        length_without_suffix = 1 + strcspn(symbol + 1, ".@");
    TEXT_SET(plain, "%.*s", (int)length_without_suffix, symbol);
    char *demangled = NULL;
    if (text_starts_with(plain, "_Z"))
        demangled = demangle(plain);
    if (demangled) {
        cut_parameters(demangled);
        shorten_templates(demangled);
        TEXT_SET(plain, "%s", demangled);
        free(demangled);
    }
    const char *in_module = NULL;
    if (text_starts_with(plain, "__"))
        in_module = strstr(plain + 2, "_MOD_");
    if (in_module)
        text_format(name, size, "%.*s::%s", (int)(in_module - plain - 2), plain + 2,
                    in_module + strlen("_MOD_"));
    else if (!read_cython(name, size, plain))
        text_format(name, size, "%s",
                    plain + (text_starts_with(plain, "__GI_") ? strlen("__GI_") : 0));
    if (strstr(symbol, ".cold"))
        text_append(name, size, " (cold part)");
}
