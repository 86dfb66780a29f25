#include "common/secrets.h"

#include "common/secret_text.h"

#include <string.h>

enum { LONGEST_ANNOTATION = 80, NO_DEPTH = -1 };

/*
 * The first argument of these functions names a thing or asks for it, and is not the thing itself.
 */
static const char lookups[] =
    "get getenv pop open path input getpass getattr itemgetter attrgetter "
    "encode decode split strip get_secret ";
static const char logins[] = "login log_in authenticate ";

/* A scan reads Python code token by token, and follows the expression that has a secret's name. */
struct code_scan {
    struct masking *masking;
    const char *at;
    const char *end;
    int depth;              /* of brackets */
    char previous;          /* the last token if it was a sign, 'a' for a name, '"' for a literal */
    bool literal_is_a_name; /* a literal here would be a subscript, or what a call looks up */
    enum secrecy secrecy;   /* of the expression that is being read */
    int secret_depth;       /* at which that expression began */
    int option_depth;       /* of a call such as add_argument("--token", ...) */
};

static bool is_in_identifier(char c)
{
    return ascii_is_alphanumeric(c) || c == '_';
}

static const char *next_sign(const struct code_scan *scan, const char *at)
{
    while (at < scan->end && ascii_is_one_of(*at, scan->depth ? " \t\r\n" : " \t"))
        at++;
    return at;
}

static void begin_secret(struct code_scan *scan, enum secrecy secrecy, const char *at, int depth)
{
    if (secrecy == SECRECY_NONE || scan->secrecy != SECRECY_NONE)
        return;
    scan->secrecy = secrecy;
    scan->secret_depth = depth;
    scan->at = at;
}

static enum secrecy judge(struct stretch name)
{
    return secret_names_judge(name.start, stretch_length(name));
}

/* Returns what follows the "=" of `name: Type = value`, or NULL. */
static const char *after_annotation(const struct code_scan *scan, const char *colon)
{
    int depth = 0;
    for (const char *at = colon + 1; at < scan->end && at - colon < LONGEST_ANNOTATION; at++) {
        if (*at == '=')
            return at + 1;
        depth += (*at == '[') - (*at == ']');
        if (!is_in_identifier(*at) && !ascii_is_one_of(*at, depth > 0 ? " .|[]," : " .|]"))
            break;
    }
    return NULL;
}

static void read_call(struct code_scan *scan, struct stretch name, const char *bracket)
{
    bool looks_up = stretch_is_among(name, lookups);
    if (!looks_up && (stretch_is_among(name, logins) || judge(name) == SECRECY_CERTAIN))
        begin_secret(scan, SECRECY_CERTAIN, bracket, scan->depth);
    scan->at = bracket + 1;
    scan->depth++;
    scan->previous = '(';
    scan->literal_is_a_name = looks_up;
}

static void read_name(struct code_scan *scan, struct stretch name)
{
    bool follows_name = scan->previous == 'a';
    const char *sign = next_sign(scan, name.end);
    scan->at = name.end;
    scan->previous = 'a';
    scan->literal_is_a_name = false;
    if (ascii_is_digit(*name.start)) {
        if (scan->secrecy == SECRECY_CERTAIN && secret_text_is_secret(SECRECY_LIKELY, name))
            secret_text_hide(scan->masking, name);
    } else if (scan->secrecy != SECRECY_NONE && stretch_is_among(name, "lambda ")) {
        scan->secrecy = SECRECY_NONE;
    } else if (*sign == '(') {
        read_call(scan, name, sign);
    } else if ((*sign == '=' || *sign == '!') && sign[1] == '=') {
        if (judge(name) == SECRECY_CERTAIN)
            begin_secret(scan, SECRECY_CERTAIN, sign + 2, scan->depth);
    } else if (*sign == '=') {
        bool is_default = scan->depth == scan->option_depth && stretch_is_among(name, "default ");
        begin_secret(scan, is_default ? SECRECY_CERTAIN : judge(name), sign + 1, scan->depth);
    } else if (*sign == ':' && !follows_name && after_annotation(scan, sign)) {
        begin_secret(scan, judge(name), after_annotation(scan, sign), scan->depth);
    }
}

/* A literal that is one word may name what follows: a dictionary's key, an option or a variable. */
static void follow_literal(struct code_scan *scan, struct stretch literal, enum secrecy secrecy)
{
    const char *sign = next_sign(scan, scan->at);
    if (*sign == ':' && scan->depth) {
        begin_secret(scan, secrecy, sign + 1, scan->depth);
    } else if (*sign == ']' && *next_sign(scan, sign + 1) == '=' && scan->depth) {
        begin_secret(scan, secrecy, scan->at, scan->depth - 1);
    } else if (*sign == ',' && (*literal.start == '-' || scan->previous == '(')) {
        const char *next = next_sign(scan, sign + 1);
        if (*literal.start == '-')
            scan->option_depth = scan->depth;
        if (ascii_is_one_of(*next, "\"'") && next[1] != '-')
            begin_secret(scan, secrecy, next, scan->depth);
    }
}

static bool is_one_word(struct stretch text)
{
    for (const char *at = text.start; at < text.end; at++)
        if (!is_in_identifier(*at) && !ascii_is_one_of(*at, "-."))
            return false;
    return true;
}

/* Returns what is between the quotes, and moves past them. */
static struct stretch take_literal(struct code_scan *scan)
{
    char quote = *scan->at;
    bool is_triple = scan->at[1] == quote && scan->at[2] == quote;
    size_t quotes = is_triple ? 3 : 1;
    struct stretch literal = {scan->at + quotes, scan->at + quotes};
    const char *at = literal.start;
    for (; at < scan->end; at++) {
        if (*at == '\\' && at + 1 < scan->end) {
            bool escapes_two = at[1] == '\r' && at[2] == '\n';
            at += escapes_two ? 2 : 1;
        } else if (*at == quote && (!is_triple || (at[1] == quote && at[2] == quote))) {
            literal.end = at;
            scan->at = at + quotes;
            return literal;
        } else if (*at == '\n' && !is_triple) {
            break;
        }
    }
    literal.end = at;
    scan->at = at;
    return literal;
}

/* Whether a template holds any letter or digit outside its fields. */
static bool has_fixed_text(struct stretch template)
{
    int depth = 0;
    for (const char *at = template.start; at < template.end; at++) {
        depth += (*at == '{') - (*at == '}');
        if (depth <= 0 && ascii_is_alphanumeric(*at))
            return true;
    }
    return false;
}

static void read_literal(struct code_scan *scan, bool is_template)
{
    struct stretch literal = take_literal(scan);
    if (!scan->literal_is_a_name && secret_text_is_secret(scan->secrecy, literal) &&
        (!is_template || has_fixed_text(literal))) {
        secret_text_hide(scan->masking, literal);
    } else {
        enum secrecy secrecy = SECRECY_NONE;
        if (is_one_word(literal))
            secrecy = judge(literal);
        if (secrecy != SECRECY_NONE)
            follow_literal(scan, literal, secrecy);
        secret_text_scan(scan->masking, literal, is_template);
    }
    scan->previous = '"';
    scan->literal_is_a_name = false;
}

static void read_sign(struct code_scan *scan)
{
    char sign = *scan->at++;
    if (sign == '\\')
        scan->at += strspn(scan->at, "\r\n");
    if (ascii_is_one_of(sign, " \t\\") || (scan->depth && ascii_is_one_of(sign, "\r\n")))
        return;
    scan->literal_is_a_name = sign == '[' && ascii_is_one_of(scan->previous, "a)]");
    scan->previous = sign;
    if (ascii_is_one_of(sign, "([{"))
        scan->depth++;
    else if (ascii_is_one_of(sign, ")]}") && scan->depth)
        scan->depth--;
    /* Outside brackets, a comma continues the value as a tuple. */
    bool separates = ascii_is_one_of(sign, scan->depth ? ",:" : ":;\r\n");
    if (scan->depth < scan->secret_depth || (scan->depth == scan->secret_depth && separates))
        scan->secrecy = SECRECY_NONE;
    if (scan->depth < scan->option_depth)
        scan->option_depth = NO_DEPTH;
}

static void read_word(struct code_scan *scan)
{
    struct stretch word = {scan->at, scan->at};
    while (is_in_identifier(*word.end))
        word.end++;
    if (ascii_is_one_of(*word.end, "\"'") && stretch_is_among(word, "b r u f t br rb fr rf ")) {
        scan->at = word.end;
        read_literal(scan, stretch_is_among(word, "f t fr rf "));
    } else {
        read_name(scan, word);
    }
}

/* The code must be terminated at its end. */
static void scan_code(struct masking *masking, struct stretch code)
{
    struct code_scan scan = {
        .masking = masking, .at = code.start, .end = code.end, .option_depth = NO_DEPTH};
    while (scan.at < scan.end) {
        if (is_in_identifier(*scan.at)) {
            read_word(&scan);
        } else if (*scan.at == '"' || *scan.at == '\'') {
            read_literal(&scan, false);
        } else if (*scan.at == '#') {
            struct stretch comment = {scan.at, scan.at + strcspn(scan.at, "\r\n")};
            secret_text_scan(masking, comment, false);
            scan.at = comment.end;
        } else {
            read_sign(&scan);
        }
    }
}

static struct stretch whole(const char *text)
{
    return (struct stretch){text, text + strlen(text)};
}

/* The room that masking has freed still holds old characters, which may be a secret's. */
static void finish(struct masking *masking, const char *end)
{
    secret_text_keep(masking, end);
    memset(masking->written, 0, (size_t)(end - masking->written));
}

void secrets_mask(char *text)
{
    struct masking masking = {text, text};
    struct stretch all = whole(text);
    secret_text_scan(&masking, all, false);
    finish(&masking, all.end);
}

void secrets_mask_source(char *source)
{
    struct masking masking = {source, source};
    struct stretch all = whole(source);
    scan_code(&masking, all);
    finish(&masking, all.end);
}

/* What one word of a command says about the word after it. */
struct next_word {
    enum secrecy secrecy;
    bool is_login;      /* as in --user name:password */
    bool is_for_python; /* it is among the interpreter's own options */
    bool is_setting;    /* it is the value of Python's -X or -W */
    bool is_code;
};

static struct next_word foresee(struct stretch word, struct next_word expected)
{
    struct next_word next = {0};
    bool is_option = word.start[0] == '-';
    if (is_option && is_one_word(word)) {
        next.secrecy = judge(word);
        next.is_login = stretch_is_among(word, SECRET_TEXT_LOGIN_OPTIONS);
    }
    if (expected.is_for_python && is_option) {
        next.is_login = false;
        next.is_code = word.start[1] != '-' && word.end[-1] == 'c';
        next.is_setting = stretch_is_among(word, "-x -w ");
        next.is_for_python = !next.is_code;
    } else {
        const char *slash = strrchr(word.start, '/');
        const char *program = slash ? slash + 1 : word.start;
        next.is_for_python = expected.is_setting || strncmp(program, "python", 6) == 0;
    }
    return next;
}

static void mask_word(struct masking *masking, struct stretch word, struct next_word expected)
{
    bool is_option = word.start[0] == '-' && (word.start[1] == '-' || stretch_length(word) <= 2);
    const char *colon = strchr(word.start, ':');
    if (expected.is_code)
        scan_code(masking, word);
    else if (!is_option && secret_text_is_secret(expected.secrecy, word))
        secret_text_hide(masking, word);
    else if (!is_option && expected.is_login && colon)
        secret_text_hide(masking, (struct stretch){colon + 1, word.end});
    else
        secret_text_scan(masking, word, false);
}

void secrets_mask_command(char *words, size_t length)
{
    struct masking masking = {words, words};
    struct next_word expected = {0};
    const char *end = words + length;
    while (masking.unread < end) {
        struct stretch word = whole(masking.unread);
        struct next_word next = foresee(word, expected);
        mask_word(&masking, word, expected);
        secret_text_keep(&masking, word.end);
        expected = next;
        if (word.end + 1 >= end)
            break;
        *masking.written++ = ' ';
        masking.unread++;
    }
    finish(&masking, end);
}
