#include "common/secret_names.h"

#include <string.h>

/* These words also count at the end of a longer word, as in PGPASSWORD. */
static const char certain_endings[] =
    "password passwords passwd passphrase passcode secret secrets credential credentials "
    "authorization apikey accesskey secretkey privatekey authkey accountkey licensekey apitoken "
    "authtoken accesstoken hftoken dbpass sshpass ";
static const char certain_words[] = "auth bearer cookie creds jwt psk ";
static const char likely_endings[] = "token signature ";
static const char likely_words[] = "key pass pw pwd sig sas otp hmac ";
/* These words mostly mean something else, so they are secret only after a secret qualifier. */
static const char qualified_words[] = "keys tokens pat ";
static const char secret_qualifiers[] =
    "access account admin api app auth aws bearer bot client db encryption github gitlab hf hub "
    "license master oauth openai private refresh secret security session signing slack "
    "subscription wandb ";
/* Before a likely word, these give it its meaning in sorting, in data or in a language model. */
static const char ordinary_qualifiers[] =
    "sort sorting order group by primary foreign partition shard cache index join merge lookup "
    "hash dict map row col column field label target input output text image data dataset obs "
    "batch feature metric loss state model config split prompt answer public pub rng prng random "
    "pad padding eos bos eot eod unk sep cls mask start end stop next last first second special "
    "placeholder max min num n per top single multi one two forward backward low high band "
    "function method type ";
/* At the end of a name, these say that the value only describes or locates the secret. */
static const char descriptions[] =
    "file files filename path dir folder name names id ids env var stdin fd url uri endpoint host "
    "port server user username type kind mode method scheme provider backend format field column "
    "prefix length len size bits dim count limit budget ttl timeout expiry expires version "
    "required enabled prompt policy ";
/* At the end of a name, these leave the meaning to the word before them. */
static const char fillers[] = "value val str string b hex base prod dev test old new ";
static const char negations[] = "no ask skip without ";

struct word {
    const char *text;
    size_t length;
};

static char to_lower(char c)
{
    if (ascii_is_upper(c))
        return (char)(c - 'A' + 'a');
    return c;
}

static bool is_spelt(const char *lower_case, const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (lower_case[i] != to_lower(word[i]))
            return false;
    return true;
}

/* Every name of a source file comes here, so only entries that end as the word does are compared.
 */
static bool find(const char *list, struct word word, bool as_ending)
{
    if (!word.length)
        return false;
    const char *word_end = word.text + word.length;
    char last = to_lower(word_end[-1]);
    for (const char *found = list; (found = strchr(found, last)); found++) {
        if (found[1] != ' ')
            continue;
        const char *entry = found;
        while (entry > list && entry[-1] != ' ')
            entry--;
        size_t length = (size_t)(found + 1 - entry);
        bool fits = as_ending ? length <= word.length : length == word.length;
        if (fits && is_spelt(entry, word_end - length, length))
            return true;
    }
    return false;
}

bool secret_names_list_has(const char *list, const char *word, size_t length)
{
    return find(list, (struct word){word, length}, false);
}

static bool is_among(const char *list, struct word word)
{
    return find(list, word, false);
}

/* Returns the last word that ends at or before `end`. The word is empty if there is none. */
static struct word word_before(const char *name, const char *end)
{
    while (end > name && !ascii_is_lower(end[-1]) && !ascii_is_upper(end[-1]))
        end--;
    const char *start = end;
    while (start > name && ascii_is_lower(start[-1]))
        start--;
    if (start == end) {
        while (start > name && ascii_is_upper(start[-1]))
            start--;
    } else if (start > name && ascii_is_upper(start[-1])) {
        start--;
    }
    return (struct word){start, (size_t)(end - start)};
}

static enum secrecy judge_word(const char *name, struct word word)
{
    if (find(certain_endings, word, true) || is_among(certain_words, word))
        return SECRECY_CERTAIN;
    bool is_likely = find(likely_endings, word, true) || is_among(likely_words, word);
    if (!is_likely && !is_among(qualified_words, word))
        return SECRECY_NONE;
    struct word qualifier = word_before(name, word.text);
    if (is_among(secret_qualifiers, qualifier))
        return SECRECY_CERTAIN;
    if (is_likely && !is_among(ordinary_qualifiers, qualifier))
        return SECRECY_LIKELY;
    return SECRECY_NONE;
}

/* Whether only fillers follow the word. */
static bool ends_name(const char *name, size_t length, struct word word)
{
    struct word last = word_before(name, name + length);
    while (last.text > word.text && is_among(fillers, last))
        last = word_before(name, last.text);
    return last.text == word.text;
}

enum secrecy secret_names_judge(const char *name, size_t length)
{
    struct word last = word_before(name, name + length);
    for (struct word word = last; word.length; word = word_before(name, word.text)) {
        enum secrecy secrecy = judge_word(name, word);
        if (secrecy == SECRECY_NONE || is_among(negations, word_before(name, word.text)))
            continue;
        if (is_among(descriptions, last))
            return SECRECY_NONE;
        if (secrecy == SECRECY_CERTAIN || ends_name(name, length, word))
            return secrecy;
    }
    return SECRECY_NONE;
}
