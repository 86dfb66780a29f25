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
    if (finding->cure.kind != CURE_NOT_REPLAYED && !finding->is_replayed)
        TEXT_ADD(text.advice, " That is an estimate.");
    if (finding->is_uncertain && finding->doubt == DOUBT_UNSTEADY_CORES)
        TEXT_ADD(text.advice, " This is less certain, since the cores' speeds varied.");
    else if (finding->is_uncertain)
        TEXT_ADD(text.advice, " This is less certain, since ranks lacked cores.");
    return text;
}

static struct words word_cause_line(const struct summary *summary, const struct user_line *line,
                                    struct words callee)
{
    struct words note = {""};
    if (line->time_s > 0)
        TEXT_SET(note.text, "~%s on rank %" PRId64, wording_seconds(line->time_s).text, line->rank);
    return summary_word_line(summary, line, callee.text, note.text, SUMMARY_LINE_INDENT);
}

size_t summary_word_finding_lines(const struct summary *summary, const struct finding *finding,
                                  struct words lines[MOST_FINDING_LINES])
{
    struct user_line cause = finding->cause_line;
    const struct user_line *wait = &finding->wait_line;
    const struct user_line *blocked = &finding->blocked_line;
    size_t count = 0;
    cause.library = cause.library && finding->library ? finding->library : cause.library;
    if (cause.site && finding_is_of_calls(finding))
        lines[count++] = summary_word_line(
            summary, &cause, summary_word_call(wait, finding->call, finding->line).text, "",
            SUMMARY_LINE_INDENT);
    else if (cause.site)
        lines[count++] = word_cause_line(summary, &cause, summary_word_callee(&cause));
    if (blocked->site && blocked->site != cause.site)
        lines[count++] = word_cause_line(summary, blocked, summary_word_callee(blocked));
    if (wait->site && !finding_is_of_calls(finding))
        lines[count++] = summary_word_line(
            summary, wait, summary_word_call(wait, finding->call, finding->line).text,
            "the others wait here", SUMMARY_LINE_INDENT);
    return count;
}

/* At a space, unless that would part a number from its unit. */
static bool may_break_line(const char *at)
{
    char word[8];
    TEXT_SET(word, " %.*s ", (int)strcspn(at + 1, " .,;:)"), at + 1);
    return *at == ' ' && !strstr(" ns us ms s B kB MB GB TB PB MiB GiB ", word);
}

void summary_print_wrapped(const char *mark, const char *text)
{
    int indent = (int)strlen(mark);
    int width = SUMMARY_COLUMNS - indent;
    fputs(mark, stdout);
    while (strlen(text) > (size_t)width) {
        int length = width;
        while (length > width / 2 && !may_break_line(text + length))
            length--;
        length = text[length] == ' ' ? length : (int)strcspn(text, " ");
        printf("%.*s\n%*s", length, text, indent, "");
        text += length + (text[length] == ' ');
    }
    puts(text);
}

void summary_print_findings(const struct summary *summary)
{
    for (size_t i = 0; i < findings_shown(&summary->findings); i++) {
        struct finding_text text = summary_word_finding(&summary->findings.list[i]);
        char whole[sizeof text];
        TEXT_SET(whole, "%s %s", text.evidence, text.advice);
        char mark[24];
        TEXT_SET(mark, "%zu. ", i + 1);
        summary_print_wrapped(mark, whole);
        struct words lines[MOST_FINDING_LINES];
        size_t count = summary_word_finding_lines(summary, &summary->findings.list[i], lines);
        for (size_t n = 0; n < count && (!n || !i || summary->squeeze < SUMMARY_TIGHT_SQUEEZE); n++)
            printf("%*s%s\n", SUMMARY_LINE_INDENT, "", lines[n].text);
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
