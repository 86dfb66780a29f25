#include "common/secret_text.h"

#include "common/compiler.h"

#include <string.h>

enum {
    STARS = 3,
    MOST_ORDINARY_DIGITS = 4,
    LONGEST_USER_PART = 4096,
    SHORTEST_TOKEN = 8,
    SHORTEST_RANDOM_RUN = 16,
};

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define QUOTES "\"'"

/* Issuers give their tokens these prefixes. */
static const char plain_prefixes[][12] = {
    "ghp_",     "gho_",     "ghs_",      "ghu_",      "ghr_",    "github_pat_", "glpat-",
    "xoxb-",    "xoxp-",    "xoxa-",     "sk-proj-",  "sk-ant-", "sk_live_",    "sk_test_",
    "rk_live_", "pypi-AgE", "dckr_pat_", "wandb_v1_", "ya29.",   "AIzaSy",      "nvapi-"};
/* These could also begin an ordinary word, so they count only before a random run of characters. */
static const char ambiguous_prefixes[][8] = {"hf_", "sk-",  "AKIA", "ASIA",
                                             "eyJ", "gsk_", "npm_", "dapi"};

struct scan {
    struct masking *masking;
    struct stretch text;
    bool is_template;
};

void secret_text_keep(struct masking *masking, const char *end)
{
    size_t length = (size_t)(end - masking->unread);
    if (masking->written != masking->unread)
        memmove(masking->written, masking->unread, length);
    masking->written += length;
    masking->unread = end;
}

void secret_text_hide(struct masking *masking, struct stretch secret)
{
    secret_text_keep(masking, secret.start);
    for (int stars = 0; masking->unread < secret.end; masking->unread++) {
        if (ascii_is_one_of(*masking->unread, LINE_ENDS)) {
            *masking->written++ = *masking->unread;
            stars = 0;
        } else if (stars < STARS) {
            *masking->written++ = '*';
            stars++;
        }
    }
}

static const char *skip(const char *at, const char *end, const char *set)
{
    while (at < end && ascii_is_one_of(*at, set))
        at++;
    return at;
}

static const char *find(const char *at, const char *end, const char *set)
{
    while (at < end && !ascii_is_one_of(*at, set))
        at++;
    return at;
}

static bool begins_with(const char *at, const char *end, const char *prefix)
{
    for (; *prefix; prefix++, at++)
        if (at >= end || *at != *prefix)
            return false;
    return true;
}

static const char *closing_quote(const char *from, const char *end, char quote)
{
    while (from < end && *from != quote) {
        if (*from == '\\' && from + 1 < end)
            from++;
        from++;
    }
    return from;
}

static bool is_small_number(struct stretch value)
{
    const char *whole = skip(value.start, value.end, "+-");
    const char *fraction = skip(whole, value.end, "0123456789");
    if (fraction - whole > MOST_ORDINARY_DIGITS)
        return false;
    return fraction == value.end ||
           (*fraction == '.' && skip(fraction + 1, value.end, "0123456789e-") == value.end);
}

bool secret_text_is_secret(enum secrecy secrecy, struct stretch value)
{
    if (secrecy == SECRECY_NONE || stretch_is_among(value, "true false none null yes no %s "))
        return false;
    if (skip(value.start, value.end, BLANKS LINE_ENDS "{}[]()=,.:;/_-\\") == value.end)
        return false;
    return secrecy == SECRECY_CERTAIN || !is_small_number(value);
}

static bool is_in_name(char c)
{
    return ascii_is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
}

static bool has_random_run(struct stretch token)
{
    int run = 0;
    bool is_mixed = false;
    for (const char *at = token.start; at < token.end; at++) {
        bool continues = ascii_is_alphanumeric(*at);
        if (continues)
            run++;
        else
            run = 0;
        is_mixed = continues && (is_mixed || !ascii_is_lower(*at));
        if (is_mixed && run >= SHORTEST_RANDOM_RUN)
            return true;
    }
    return false;
}

static bool is_issued_token(struct stretch token)
{
    for (size_t i = 0; i < COUNT_OF(plain_prefixes); i++)
        if (begins_with(token.start, token.end, plain_prefixes[i]))
            return stretch_length(token) >= strlen(plain_prefixes[i]) + SHORTEST_TOKEN;
    for (size_t i = 0; i < COUNT_OF(ambiguous_prefixes); i++)
        if (begins_with(token.start, token.end, ambiguous_prefixes[i]))
            return has_random_run(token);
    return false;
}

/* Masks a token within the name from its issuer's prefix on. Returns whether there was one. */
static bool hide_issued_token(struct scan *scan, struct stretch name)
{
    for (struct stretch rest = name; stretch_length(rest) > SHORTEST_TOKEN; rest.start++) {
        bool begins_word = rest.start == name.start || !ascii_is_alphanumeric(rest.start[-1]);
        if (begins_word && is_issued_token(rest)) {
            secret_text_hide(scan->masking, rest);
            return true;
        }
    }
    return false;
}

static bool is_field(const struct scan *scan, struct stretch value)
{
    return scan->is_template && *value.start == '{' &&
           find(value.start, value.end, "}") == value.end - 1;
}

static const char *last_at_sign(const char *start, const char *end)
{
    return memrchr(start, '@', (size_t)(end - start));
}

/* `start` follows a URL's scheme. A password may hold slashes and "@" that nobody has escaped. */
static bool hide_user_part(struct scan *scan, const char *start)
{
    const char *end = scan->text.end;
    if (end - start > LONGEST_USER_PART)
        end = start + LONGEST_USER_PART;
    end = find(start, end, BLANKS LINE_ENDS "\"");
    const char *path = find(start, end, "/");
    const char *user_end = last_at_sign(start, path);
    const char *colon = find(start, path, ":[");
    if (!user_end && colon < path && *colon == ':') {
        const char *port_end = skip(colon + 1, path, "0123456789");
        if (port_end < path && !ascii_is_one_of(*port_end, "{$%,;?'"))
            user_end = last_at_sign(start, end);
        /* The text may have been cut before the "@". */
        bool reaches_end = port_end < path && path == scan->text.end && !*path;
        if (!user_end && reaches_end && find(colon, path, ",;?") == path)
            user_end = path;
    }
    if (!user_end || user_end == start)
        return false;
    secret_text_hide(scan->masking, (struct stretch){start, user_end});
    return true;
}

/* `start` follows "user:" in what may be "user:password@host", with no scheme before it. */
static bool hide_bare_password(struct scan *scan, const char *start)
{
    const char *end = find(start, scan->text.end, BLANKS LINE_ENDS QUOTES "/:");
    const char *at_sign = last_at_sign(start, end);
    if (!at_sign || at_sign == start || at_sign + 1 == end)
        return false;
    secret_text_hide(scan->masking, (struct stretch){start, at_sign});
    return true;
}

/* A link is what comes between a name and its value. */
struct link {
    char sign;         /* '=', ':', or ' ' after an option or a scheme such as Bearer; or 0 */
    const char *value; /* where the value begins */
};

static struct link link_after(const struct scan *scan, struct stretch name)
{
    const char *end = scan->text.end;
    const char *closed = skip(name.end, end, QUOTES "\\]");
    const char *sign = skip(closed, end, BLANKS);
    if (begins_with(sign, end, "%3D") || begins_with(sign, end, "%3d"))
        return (struct link){'=', sign + strlen("%3D")};
    if (begins_with(sign, end, "::"))
        return (struct link){0};
    if (sign < end && (*sign == '=' || *sign == ':')) {
        /* In "--token= --steps 7", the value is empty. */
        bool may_be_spaced = *sign == ':' || sign > name.end;
        const char *value = sign + 1;
        if (may_be_spaced)
            value = skip(value, end, BLANKS "=");
        return (struct link){*sign, value};
    }
    bool is_option = *name.start == '-';
    if (is_option && closed > name.end)
        sign = skip(sign, end, BLANKS ",");
    bool has_value =
        sign > name.end && sign < end && !begins_with(skip(sign, end, QUOTES), end, "--");
    if (has_value && (is_option || begins_with(name.start, name.end, "Bearer")))
        return (struct link){' ', sign};
    return (struct link){0};
}

/*
 * Returns the characters that end a value without quotes. They depend on the character `before` its
 * name, which is 0 at the start of the text.
 */
static const char *value_stops(char before, char sign)
{
    if (sign == ' ')
        return BLANKS LINE_ENDS QUOTES;
    if (!before)
        return LINE_ENDS;
    if (ascii_is_one_of(before, "?&"))
        return BLANKS LINE_ENDS "\"&";
    if (before == ';')
        return LINE_ENDS "\";";
    if (before == '/')
        return LINE_ENDS "/";
    if (ascii_is_one_of(before, "{,("))
        return LINE_ENDS ",})";
    if (sign == ':' || ascii_is_one_of(before, QUOTES))
        return LINE_ENDS QUOTES;
    return BLANKS LINE_ENDS;
}

static struct stretch value_at(const struct scan *scan, struct link link, char before)
{
    const char *end = scan->text.end;
    const char *at = link.value;
    if (begins_with(at, end, "\\\"") || begins_with(at, end, "\\'")) {
        const char *closing = memmem(at + 2, (size_t)(end - at - 2), at, 2);
        return (struct stretch){at + 2, closing ? closing : end};
    }
    if (at < end && ascii_is_one_of(*at, QUOTES))
        return (struct stretch){at + 1, closing_quote(at + 1, end, *at)};
    const char *closed = at;
    if (at < end && ascii_is_one_of(*at, "[{("))
        closed = find(at, end, "]})");
    return (struct stretch){at, find(closed, end, value_stops(before, link.sign))};
}

/* These names are common in code that is quoted, and in the environment. */
static bool is_ordinary_use(struct stretch name, struct link link, char before, const char *end)
{
    if (before == '(' && stretch_is_among(name, "key "))
        return link.value < end && !ascii_is_one_of(*link.value, QUOTES);
    return begins_with(name.start, end, "PWD=/");
}

static bool hide_named_value(struct scan *scan, struct stretch name, char before)
{
    struct link link = link_after(scan, name);
    if (!link.sign)
        return false;
    enum secrecy secrecy = secret_names_judge(name.start, stretch_length(name));
    bool is_login = stretch_is_among(name, SECRET_TEXT_LOGIN_OPTIONS);
    if ((secrecy == SECRECY_NONE && !is_login) ||
        is_ordinary_use(name, link, before, scan->text.end))
        return false;
    struct stretch value = value_at(scan, link, before);
    if (is_login) {
        const char *colon = find(value.start, value.end, ":");
        value.start = colon;
        if (colon < value.end)
            value.start++;
        secrecy = SECRECY_LIKELY;
    }
    if (!secret_text_is_secret(secrecy, value) || is_field(scan, value))
        return false;
    secret_text_hide(scan->masking, value);
    return true;
}

static bool hide_key_block(struct scan *scan, struct stretch name)
{
    static const char opening[] = "PRIVATE KEY-----";
    static const char closing[] = "-----END";
    const char *end = scan->text.end;
    if (!begins_with(name.start, end, opening))
        return false;
    const char *start = name.start + strlen(opening);
    const char *found = memmem(start, (size_t)(end - start), closing, strlen(closing));
    secret_text_hide(scan->masking, (struct stretch){start, found ? found : end});
    /* The closing line repeats the words of the opening one. */
    if (found)
        secret_text_keep(scan->masking, skip(find(found + strlen(closing), end, "-"), end, "-"));
    return true;
}

static bool hide_after(struct scan *scan, struct stretch name, char before)
{
    const char *end = scan->text.end;
    /* A URL that was opened as a file has lost one of its slashes. */
    if (begins_with(name.end, end, ":/") && hide_user_part(scan, skip(name.end + 1, end, "/")))
        return true;
    if (begins_with(name.end, end, "://"))
        return false;
    if (hide_named_value(scan, name, before) || hide_key_block(scan, name))
        return true;
    return begins_with(name.end, end, ":") && hide_bare_password(scan, name.end + 1);
}

void secret_text_scan(struct masking *masking, struct stretch text, bool is_template)
{
    struct scan scan = {masking, text, is_template};
    char before = 0;
    for (const char *at = text.start; at < text.end;) {
        if (!is_in_name(*at)) {
            before = *at++;
            continue;
        }
        struct stretch name = {at, at};
        while (name.end < text.end && is_in_name(*name.end))
            name.end++;
        at = name.end;
        if (hide_issued_token(&scan, name) || hide_after(&scan, name, before))
            at = masking->unread;
        before = ' ';
    }
}
