#include "tools/wait_for_text.h"

#include "tools/family_text.h"

#include <inttypes.h>
#include <stdio.h>

enum { CYCLES_SHOWN = 3, CYCLE_RANKS_SHOWN = 6 };

static struct words innermost(const struct rank_status *status)
{
    if (!status->stack.count)
        return (struct words){"?"};
    return wording_fit(status->stack.items[status->stack.count - 1]->name, 40);
}

static struct words communicator_of(const struct rank_status *status)
{
    if (!status->communicator[0])
        return (struct words){"an unnamed communicator"};
    return wording_fit(status->communicator, 30);
}

static void print_cycles(const struct wait_for_graph *graph, bool *printed)
{
    int cycles = 0;
    for (const struct rank_status *first = graph->ranks; first < graph->ranks + graph->rank_count;
         first++) {
        if (!first->in_cycle || printed[first->rank->rank] || cycles++ >= CYCLES_SHOWN)
            continue;
        printf("Deadlock, each waiting for the next: rank %" PRId64, first->rank->rank);
        int length = 0;
        for (const struct rank_status *next = first->waits_for; !printed[next->rank->rank];
             next = next->waits_for) {
            printed[next->rank->rank] = true;
            if (++length < CYCLE_RANKS_SHOWN || next == first)
                printf(" -> %" PRId64, next->rank->rank);
            else if (length == CYCLE_RANKS_SHOWN)
                printf(" -> ...");
        }
        puts(".");
    }
}

static void print_awaited(const struct awaited *awaited)
{
    if (!awaited_has_peer(awaited)) {
        printf("a collective or a transfer");
        return;
    }
    printf(operation_is(awaited->kind, TRAIT_SENDS) ? "to " : "from ");
    if (awaited->peer >= 0)
        printf("rank %" PRId64, awaited->peer);
    else if (awaited->peer == PEER_ANY)
        printf("any rank");
    else
        printf("another world");
    if (awaited->tag == TAG_ANY)
        printf(", any tag");
    else
        printf(", tag %" PRId64, awaited->tag);
}

static void print_rank(const struct rank_status *status)
{
    printf("      rank %" PRId64 " for %s", status->rank->rank,
           wording_seconds(status->since_s).text);
    for (int i = 0; i < status->wait_count && !status->collective; i++) {
        printf(i ? "; " : ": ");
        print_awaited(&status->waits[i]);
    }
    if (status->wait_count == RANK_STATUS_MAX_WAITS)
        printf("; perhaps more");
    if (status->wait_count)
        printf(", on %s", communicator_of(status).text);
    putchar('\n');
}

/* The line heads the ranks that follow it. */
static void print_line(const struct rank_status *status)
{
    const struct function_profile *line = status->line;
    if (line)
        stack_text_print_line(status->is_blocked ? "blocked at" : "at", line);
    else
        puts("    at an unknown line");
}

/* Says why a rank has no stack. The words are empty if it has one. */
static const char *word_lack_of_stack(const struct rank_status *status)
{
    if (status->stack.count)
        return "";
    if (status->rank->state == RANK_MISSING)
        return " missing";
    if (status->rank->state == RANK_COMPLETE)
        return " ended";
    return " in no recorded call";
}

static void print_group(const struct wait_for_graph *graph, const struct profile *profile,
                        const struct rank_status *first, struct wait_for_limits limits,
                        bool *members)
{
    const struct rank_status *end = graph->ranks + graph->rank_count;
    memset(members, 0, (size_t)profile->facts.ranks);
    for (const struct rank_status *status = first; status < end; status++)
        members[status->rank->rank] = status->same_stack_as == first;
    printf("%s:%s\n", stack_text_ranks(members, profile).text, word_lack_of_stack(first));
    stack_text_print_calls(&first->stack, limits.frames);
    size_t listed = 0;
    const struct function_profile *line = NULL;
    for (const struct rank_status *status = first; status < end && first->stack.count; status++) {
        if (status->same_stack_as != first)
            continue;
        if (listed == limits.ranks_in_group)
            break;
        listed++;
        if (status->line != line)
            print_line(status);
        line = status->line;
        print_rank(status);
    }
}

static struct words word_entry(const struct collective_entry *entry)
{
    struct words words = wording_fit(entry->call->name, 28);
    if (entry->bytes > 0)
        TEXT_ADD(words.text, " of %" PRId64 " bytes", entry->bytes);
    TEXT_ADD(words.text, " on rank %" PRId64, entry->rank);
    return words;
}

static void print_mismatch(const struct wait_for_graph *graph)
{
    const struct mismatch *mismatch = &graph->groups.mismatch;
    if (mismatch->sequence)
        printf("Mismatch: ranks disagree on collective %" PRId64 " of %s. It is\n  %s, but %s.\n",
               mismatch->sequence,
               wording_fit(mismatch->group[0] ? mismatch->group : "a group", 30).text,
               word_entry(&mismatch->sides[0]).text, word_entry(&mismatch->sides[1]).text);
}

void wait_for_graph_print_faults(const struct wait_for_graph *graph, const struct profile *profile,
                                 struct wait_for_limits limits)
{
    family_text_print_exceptions(graph, profile, limits.groups);
    family_text_print_children(graph, profile, CHILD_FAILED, CHILD_FAILED, limits);
    print_mismatch(graph);
}

void wait_for_graph_print(const struct wait_for_graph *graph, const struct profile *profile,
                          struct wait_for_limits limits)
{
    bool *scratch = calloc((size_t)profile->facts.ranks, sizeof *scratch);
    if (!scratch) {
        trace_out_of_memory(profile->trace);
        return;
    }
    wait_for_graph_print_faults(graph, profile, limits);
    print_cycles(graph, scratch);
    for (size_t i = 0; i < graph->stalled.count; i++) {
        const struct stalled_collective *stalled = &graph->stalled.items[i];
        printf("%s on %s holds %s; not there: %s.\n", innermost(stalled->first_waiting).text,
               communicator_of(stalled->first_waiting).text,
               stack_text_ranks(stalled->waiting, profile).text,
               stack_text_ranks(stalled->behind, profile).text);
    }
    size_t groups = 0;
    for (const struct rank_status *status = graph->ranks; status < graph->ranks + graph->rank_count;
         status++)
        if (status->same_stack_as == status && groups++ < limits.groups)
            print_group(graph, profile, status, limits, scratch);
    if (groups > limits.groups)
        printf("(%zu more stacks)\n", groups - limits.groups);
    family_text_print_children(graph, profile, CHILD_BUSY, CHILD_STOPPED, limits);
    free(scratch);
}
