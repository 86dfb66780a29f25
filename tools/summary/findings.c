/* The findings in words, and the text report's lines about roles and nodes. */
#include "tools/summary/summary.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <stdio.h>

static struct words where(const struct call_site *site)
{
    return site ? wording_site(site->function, site->site) : (struct words){"MPI calls"};
}

static void word_imbalance(struct finding_text *text, const struct finding *finding)
{
    struct words function = finding->function ? wording_function(finding->function, 40)
                                              : (struct words){"its code outside MPI"};
    TEXT_SET(text->evidence, "Rank%s %s waited %s, most in %s, because ",
             strpbrk(finding->waiters, ",-") ? "s" : "", finding->waiters,
             wording_seconds(finding->wait_s).text, where(finding->site).text);
    if (finding->kind == FINDING_MOVING_IMBALANCE)
        TEXT_ADD(text->evidence, "one rank after another is slow in %s.",
                 finding->function ? function.text : "the code outside MPI");
    else
        TEXT_ADD(text->evidence,
                 finding->kind == FINDING_SERIAL_WORK ? "rank %" PRId64 " alone spent %s in %s."
                                                      : "rank %" PRId64 " spent %s longer in %s.",
                 finding->rank, wording_seconds(finding->excess_s).text, function.text);
    TEXT_SET(text->advice, "%s would save about %s, and removing %s about %s.",
             finding->kind == FINDING_SERIAL_WORK ? "Sharing it out" : "Balancing it",
             wording_seconds(finding->balancing_s).text,
             finding->kind == FINDING_SERIAL_WORK ? "it" : "the excess",
             wording_seconds(finding->saving_s).text);
}

struct finding_text summary_word_finding(const struct finding *finding)
{
    struct finding_text text = {"", ""};
    struct words saving = wording_seconds(finding->saving_s);
    if (finding_is_imbalance(finding)) {
        word_imbalance(&text, finding);
    } else if (finding->kind == FINDING_PICKLING) {
        TEXT_SET(text.evidence, "Lowercase calls pickle %s a rank in large messages, most in %s.",
                 wording_bytes((double)finding->count).text, where(finding->site).text);
        TEXT_SET(text.advice, "For arrays, the uppercase calls would save about %s.", saving.text);
    } else if (finding->kind == FINDING_TINY_MESSAGES) {
        TEXT_SET(text.evidence, "A rank handles %s messages of at most 256 bytes in %s.",
                 wording_count(finding->count).text, where(finding->site).text);
        TEXT_SET(text.advice, "Fewer and larger ones would save about %s.", saving.text);
    } else if (finding->kind == FINDING_SLOW_IMPORTS) {
        TEXT_SET(text.evidence, "Imports take %s on rank %" PRId64 "%s%s.", saving.text,
                 finding->rank, finding->function ? ", most of all " : "",
                 finding->function
                     ? wording_fit(finding->function->module[0] ? finding->function->module
                                                                : finding->function->file,
                                   40)
                           .text
                     : "");
        TEXT_SET(text.advice,
                 "Import less, or keep the environment on the nodes or in a container.");
    } else {
        TEXT_SET(text.evidence,
                 "The ranks on rank %" PRId64 "'s node run %" PRId64 " BLAS threads on %" PRId64
                 " cores.",
                 finding->rank, finding->count, finding->cores);
        TEXT_SET(text.advice,
                 "A lower OMP_NUM_THREADS or OPENBLAS_NUM_THREADS could save up to %s.",
                 saving.text);
    }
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
