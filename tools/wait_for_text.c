#include "tools/wait_for_text.h"

#include "common/rank_list.h"
#include "tools/wording.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CYCLES_SHOWN = 3, CYCLE_RANKS_SHOWN = 6 };

static struct words ranks_in(const bool *members, const struct profile *profile)
{
    char list[48];
    struct words words;
    rank_list_format(list, sizeof list, members, (size_t)profile->facts.ranks);
    TEXT_SET(words.text, "%s %s", strpbrk(list, ",-") ? "ranks" : "rank", list);
    return words;
}

static struct words innermost(const struct rank_status *where)
{
    return wording_fit(where->stack.count ? where->stack.items[where->stack.count - 1]->name : "?",
                       40);
}

static struct words communicator_of(const struct rank_status *where)
{
    return wording_fit(where->communicator[0] ? where->communicator : "an unnamed communicator",
                       30);
}

static void print_cycles(const struct wait_for_graph *graph, bool *told)
{
    int cycles = 0;
    for (const struct rank_status *first = graph->ranks; first < graph->ranks + graph->rank_count;
         first++) {
        if (!first->in_cycle || told[first->rank->rank] || cycles++ >= CYCLES_SHOWN)
            continue;
        printf("Deadlock, each waiting for the next: rank %" PRId64, first->rank->rank);
        int length = 0;
        for (const struct rank_status *next = first->waits_for; !told[next->rank->rank];
             next = next->waits_for) {
            told[next->rank->rank] = true;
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
    printf(awaited->kind == OPERATION_SEND || awaited->kind == OPERATION_PARTITIONED_SEND
               ? "to "
               : "from ");
    printf(awaited->peer >= 0          ? "rank %" PRId64
           : awaited->peer == PEER_ANY ? "any rank"
                                       : "another world",
           awaited->peer);
    printf(awaited->tag == TAG_ANY ? ", any tag" : ", tag %" PRId64, awaited->tag);
}

static void print_rank(const struct rank_status *where)
{
    printf("      rank %" PRId64 " for %s", where->rank->rank,
           wording_seconds(where->since_s).text);
    for (int i = 0; i < where->wait_count && !where->collective; i++) {
        printf(i ? "; " : ": ");
        print_awaited(&where->waits[i]);
    }
    if (where->wait_count)
        printf("%s, on %s", where->wait_count == RANK_STATUS_MAX_WAITS ? "; perhaps more" : "",
               communicator_of(where).text);
    putchar('\n');
}

static void print_group(const struct wait_for_graph *graph, const struct profile *profile,
                        const struct rank_status *first, struct wait_for_limits limits,
                        bool *members)
{
    const struct rank_status *end = graph->ranks + graph->rank_count;
    memset(members, 0, (size_t)profile->facts.ranks);
    for (const struct rank_status *where = first; where < end; where++)
        members[where->rank->rank] = where->same_stack_as == first;
    printf("%s:%s\n", ranks_in(members, profile).text,
           first->stack.count                    ? ""
           : first->rank->state == RANK_MISSING  ? " missing"
           : first->rank->state == RANK_COMPLETE ? " ended"
                                                 : " in no recorded call");
    size_t skipped = first->stack.count > limits.frames ? first->stack.count - limits.frames : 0;
    for (size_t i = skipped; i < first->stack.count; i++)
        printf("  %s%s\n", skipped && i == skipped ? "... " : "",
               wording_function(first->stack.items[i], 90).text);
    size_t listed = 0;
    for (const struct rank_status *where = first; where < end && first->stack.count; where++)
        if (where->same_stack_as == first && listed++ < limits.ranks_in_group)
            print_rank(where);
}

void wait_for_graph_print(const struct wait_for_graph *graph, const struct profile *profile,
                          struct wait_for_limits limits)
{
    bool *scratch = calloc((size_t)profile->facts.ranks, sizeof *scratch);
    if (!scratch) {
        trace_out_of_memory(profile->trace);
        return;
    }
    print_cycles(graph, scratch);
    for (size_t i = 0; i < graph->stalled.count; i++) {
        const struct stalled_collective *stalled = &graph->stalled.items[i];
        printf("%s on %s holds %s; not there: %s.\n", innermost(stalled->first_waiting).text,
               communicator_of(stalled->first_waiting).text,
               ranks_in(stalled->waiting, profile).text, ranks_in(stalled->behind, profile).text);
    }
    size_t groups = 0;
    for (const struct rank_status *where = graph->ranks; where < graph->ranks + graph->rank_count;
         where++)
        if (where->same_stack_as == where && groups++ < limits.groups)
            print_group(graph, profile, where, limits, scratch);
    if (groups > limits.groups)
        printf("(%zu more stacks)\n", groups - limits.groups);
    free(scratch);
}
