/* The findings in words, and the text report's lines about roles and nodes. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>
#include <stdio.h>

struct finding_text summary_word_finding(const struct finding *finding)
{
#define WORDED(id, name) [FINDING_##id] = word_##name,
    static __typeof__(word_imbalance) *const wordings[] = {FINDING_KINDS(WORDED)};
    struct finding_text text = {"", ""};
    wordings[finding->kind](&text, finding);
    return text;
}

static void print_wrapped(size_t number, const char *text)
{
    enum { INDENT = 3, WIDTH = SUMMARY_COLUMNS - INDENT };
    printf("%zu. ", number);
    while (strlen(text) > WIDTH) {
        int length = WIDTH;
        while (length > WIDTH / 2 && text[length] != ' ')
            length--;
        length = text[length] == ' ' ? length : (int)strcspn(text, " ");
        printf("%.*s\n%*s", length, text, INDENT, "");
        text += length + (text[length] == ' ');
    }
    puts(text);
}

void summary_print_findings(const struct summary *summary)
{
    for (size_t i = 0; i < summary->findings.count; i++) {
        struct finding_text text = summary_word_finding(&summary->findings.list[i]);
        char whole[sizeof text];
        TEXT_SET(whole, "%s %s", text.evidence, text.advice);
        print_wrapped(i + 1, whole);
    }
}

void summary_print_groups(const struct summary *summary)
{
    const struct roles *roles = &summary->roles;
    char line[1024] = "Roles:";
    for (const struct role *role = roles->roles; role < roles->roles + roles->count; role++) {
        const struct function_profile *function = role->function;
        TEXT_ADD(line, "%s %s in %s", role == roles->roles ? "" : ";",
                 wording_fit(role->ranks, 16).text,
                 function->name[0] == '<' ? wording_function(function, 28).text
                                          : wording_fit(function->name, 20).text);
        if (role->count > 1)
            TEXT_ADD(line, " (balance %s)", wording_percent(role->load_balance).text);
    }
    if (roles->count)
        puts(wording_fit(line, SUMMARY_COLUMNS).text);
    if (roles->nodes > 1 && !summary->verdict.balanced)
        printf("Of that excess, %s is between nodes (slowest: %s) and %s within them.\n",
               wording_seconds(roles->between_nodes_s).text,
               wording_fit(roles->slowest_node, 24).text,
               wording_seconds(roles->within_nodes_s).text);
}
