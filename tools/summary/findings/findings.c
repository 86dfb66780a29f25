/* This file prints the findings, and the summary's lines about roles and nodes. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>
#include <stdio.h>

const char *summary_word_kind(enum finding_kind kind)
{
#define NAMED(id, name) [FINDING_##id] = #name,
    static const char *const names[] = {FINDING_KINDS(NAMED)};
    return names[kind];
}

double summary_advised_saving_s(const struct finding *finding)
{
    if (finding->kind == FINDING_SERIAL_IO)
        return finding->balancing_s;
    if (finding_is_imbalance(finding) && finding->imbalance.remedy == REMEDY_BALANCE)
        return finding->balancing_s;
    return finding->saving_s;
}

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
    if (cause.library && finding->library)
        cause.library = finding->library;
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

/* A line may break at a space, unless that would part a number from its unit. */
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
        if (text[length] != ' ')
            length = (int)strcspn(text, " ");
        printf("%.*s\n%*s", length, text, indent, "");
        text += length + (text[length] == ' ');
    }
    puts(text);
}

static bool is_first_of_its_kind(const struct findings *findings, size_t position)
{
    for (size_t i = 0; i < position; i++)
        if (findings->list[i].kind == findings->list[position].kind)
            return false;
    return true;
}

/* Prints the command that shows the manual's sections on the findings above it. */
static void print_way_to_manual(const struct findings *findings)
{
    char kinds[SUMMARY_COLUMNS] = "";
    for (size_t i = 0; i < findings_shown(findings); i++)
        if (is_first_of_its_kind(findings, i))
            TEXT_ADD(kinds, "%s%s", i ? "," : "", summary_word_kind(findings->list[i].kind));
    if (kinds[0])
        printf("How to fix: mpyprof-summary --explain %s\n", kinds);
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
        /* On a crowded screen, only the first finding keeps more than one line of source. */
        if (i > 0 && count > 1 && summary->squeeze >= SUMMARY_TIGHT_SQUEEZE)
            count = 1;
        for (size_t n = 0; n < count; n++)
            printf("%*s%s\n", SUMMARY_LINE_INDENT, "", lines[n].text);
    }
    print_way_to_manual(&summary->findings);
}

/* A name such as <module> needs its file to mean anything. */
static struct words word_role(const struct function_profile *function)
{
    if (function->name[0] == '<')
        return wording_function(function, 28);
    return wording_fit(function->name, 20);
}

void summary_print_groups(const struct summary *summary)
{
    const struct roles *roles = &summary->roles;
    char line[1024] = "Roles:";
    for (const struct role *role = roles->roles; role < roles->roles + roles->count; role++) {
        TEXT_ADD(line, "%s %s in %s", role == roles->roles ? "" : ";",
                 wording_fit(role->ranks, 16).text, word_role(role->function).text);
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
