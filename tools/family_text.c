#include "tools/family_text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum { COLUMNS = 100, PIDS_SHOWN = 3 };

static struct words word_signal(int64_t number)
{
#define NAMED(name) [name] = #name
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS)};
#undef NAMED
    struct words words;
    if (number > 0 && number < (int64_t)COUNT_OF(names) && names[number])
        TEXT_SET(words.text, "%s", names[number]);
    else
        TEXT_SET(words.text, "signal %" PRId64, number);
    return words;
}

static struct words word_exception(const struct uncaught_exception *exception)
{
    struct words words;
    if (strcmp(exception->type, "SystemExit") == 0)
        TEXT_SET(words.text, "called sys.exit(%s)", exception->message);
    else if (exception->message[0])
        TEXT_SET(words.text, "ended with an uncaught %s: %s", exception->type, exception->message);
    else
        TEXT_SET(words.text, "ended with an uncaught %s", exception->type);
    return words;
}

static struct words word_ending(const struct ending *ending)
{
    struct words words;
    if (ending_has_exception(ending))
        return word_exception(&ending->exception);
    if (ending->state == PROCESS_KILLED)
        TEXT_SET(words.text, "died of %s", word_signal(ending->code).text);
    else if (ending->state == PROCESS_EXITED)
        TEXT_SET(words.text, "exited with status %" PRId64, ending->code);
    else
        TEXT_SET(words.text, "died of an unknown cause");
    if (ending->ago_s > 0)
        TEXT_ADD(words.text, ", %s earlier", wording_seconds(ending->ago_s).text);
    return words;
}

static void print_ending(const char *who, const struct ending *ending)
{
    char sentence[2 * sizeof(struct words)];
    TEXT_SET(sentence, "%s %s", who, word_ending(ending).text);
    puts(wording_fit(sentence, COLUMNS).text);
    if (ending->site)
        stack_text_print_line(ending->site_is_sampled ? "last sampled at" : "at", ending->site);
    else if (ending->function)
        printf("    in %s\n", wording_function(ending->function, 90).text);
}

static bool raised_alike(const struct rank_status *a, const struct rank_status *b)
{
    return a->family.own.site == b->family.own.site &&
           strcmp(a->family.own.exception.type, b->family.own.exception.type) == 0;
}

static void print_held_ranks(const struct wait_for_graph *graph, const struct profile *profile,
                             const struct rank_status *first, bool *members)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->rank_count; i++) {
        const struct rank_status *status = &graph->ranks[i];
        members[status->rank->rank] = status->held_by && raised_alike(status->held_by, first);
        count += members[status->rank->rank];
    }
    if (count)
        printf("That is why %s wait%s.\n", stack_text_ranks(members, profile).text,
               count == 1 ? "s" : "");
}

/* A job that has ended was not held up by sys.exit. */
static bool is_worth_showing(const struct rank_status *status, const struct profile *profile)
{
    const struct ending *ending = &status->family.own;
    return ending_has_exception(ending) &&
           !(profile->facts.complete && strcmp(ending->exception.type, "SystemExit") == 0);
}

void family_text_print_exceptions(const struct wait_for_graph *graph, const struct profile *profile,
                                  size_t most_groups)
{
    size_t ranks = (size_t)profile->facts.ranks;
    bool *members = calloc(2 * ranks, sizeof *members);
    if (!members) {
        trace_out_of_memory(profile->trace);
        return;
    }
    bool *is_shown = members + ranks;
    size_t groups = 0;
    size_t left_out = 0;
    const struct rank_status *end = graph->ranks + graph->rank_count;
    for (const struct rank_status *first = graph->ranks; first < end; first++) {
        if (!is_worth_showing(first, profile) || is_shown[first->rank->rank])
            continue;
        if (groups++ >= most_groups) {
            left_out++;
            continue;
        }
        for (const struct rank_status *status = graph->ranks; status < end; status++) {
            members[status->rank->rank] = raised_alike(status, first);
            is_shown[status->rank->rank] |= members[status->rank->rank];
        }
        struct words who = stack_text_ranks(members, profile);
        who.text[0] = 'R';
        print_ending(who.text, &first->family.own);
        print_held_ranks(graph, profile, first, members);
    }
    if (left_out)
        printf("(ranks with other exceptions: %zu)\n", left_out);
    free(members);
}

/* A group holds children that are alike. */
struct group {
    const struct child *first;
    uint64_t likeness;
    int64_t count;
    size_t order; /* of its first child among all groups */
};

typedef ARRAY(struct group) child_groups;

/* Within a role, children in the program's own code come first, and then the odd ones out. */
static int by_interest(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    return ORDER(a->first->role, b->first->role) ?: ORDER(child_runs_own_code(b->first), child_runs_own_code(a->first)) ?: ORDER(a->count, b->count)
                                                 ?: ORDER(a->order, b->order);
}

static bool find_groups(child_groups *groups, const struct wait_for_graph *graph,
                        enum child_role first, enum child_role last)
{
    struct map places = {0}; /* index + 1 */
    bool well = true;
    for (size_t i = 0; i < graph->rank_count && well; i++) {
        FOR_EACH (child, graph->ranks[i].family.children) {
            /* A rank that has ended was not held up by the children that it left running. */
            bool is_left_over =
                graph->ranks[i].rank->state == RANK_COMPLETE && child->role != CHILD_FAILED;
            if (child->role < first || child->role > last || is_left_over || !well)
                continue;
            struct group fresh = {
                .first = child, .likeness = child_likeness(child), .order = groups->count};
            if (!map_get(&places, fresh.likeness))
                well =
                    ARRAY_PUSH(*groups, fresh) && map_put(&places, fresh.likeness, groups->count);
            if (well && groups->items)
                groups->items[map_get(&places, fresh.likeness) - 1].count += child->count;
        }
    }
    map_free(&places);
    SORT(*groups, by_interest);
    return well;
}

/* Names a group, as in "Child 4711 of rank 0" or "5 children of ranks 0-1 (4711, 4712, ...)". */
static struct words word_members(const struct wait_for_graph *graph, const struct profile *profile,
                                 const struct group *group, bool *members)
{
    char pids[64] = "";
    int listed = 0;
    for (size_t i = 0; i < graph->rank_count; i++) {
        const struct rank_status *status = &graph->ranks[i];
        members[status->rank->rank] = false;
        FOR_EACH (child, status->family.children) {
            if (child_likeness(child) != group->likeness)
                continue;
            members[status->rank->rank] = true;
            if (listed >= PIDS_SHOWN)
                continue;
            if (listed)
                TEXT_ADD(pids, ", ");
            TEXT_ADD(pids, "%" PRId64, child->pid);
            listed++;
        }
    }
    struct words words;
    struct words ranks = stack_text_ranks(members, profile);
    if (group->count == 1)
        TEXT_SET(words.text, "Child %s of %s", pids, ranks.text);
    else
        TEXT_SET(words.text, "%" PRId64 " children of %s (%s%s)", group->count, ranks.text, pids,
                 group->count > listed ? ", ..." : "");
    return words;
}

static void print_thread_line(const struct child_thread *thread)
{
    if (thread->line)
        stack_text_print_line(thread->is_blocked ? "blocked at" : "at", thread->line);
}

/* A thread is known by the first function that is not the threading module's. */
static void print_other_thread(const struct child_thread *thread, size_t count)
{
    const call_stack *stack = &thread->stack;
    size_t entry = 0;
    while (entry + 1 < stack->count && text_ends_with(stack->items[entry]->file, "/threading.py"))
        entry++;
    char text[2 * sizeof(struct words)];
    if (count == 1)
        TEXT_SET(text, "  and a thread");
    else
        TEXT_SET(text, "  and %zu threads", count);
    if (stack->count)
        TEXT_ADD(text, ", for %s: %s", wording_seconds(thread->since_s).text,
                 wording_fit(stack->items[entry]->name, 28).text);
    if (entry + 1 < stack->count)
        TEXT_ADD(text, " > %s%s", entry + 2 < stack->count ? "... > " : "",
                 wording_function(stack->items[stack->count - 1], 44).text);
    puts(wording_fit(text, COLUMNS).text);
    print_thread_line(thread);
}

/* Returns how many of the child's threads are like this thread, or 0 if an earlier thread is. */
static size_t count_alike(const struct child *child, const struct child_thread *thread)
{
    size_t count = 0;
    FOR_EACH (other, child->threads) {
        if (child_thread_likeness(other) != child_thread_likeness(thread))
            continue;
        if (other < thread)
            return 0;
        count++;
    }
    return count;
}

/* The threads that run the program's own code come first. */
static void print_other_threads(const struct child *child, size_t most)
{
    size_t shown = 0;
    size_t left_out = 0;
    for (int own = 1; own >= 0; own--) {
        FOR_EACH (thread, child->threads) {
            if (thread->is_main || thread->runs_own_code != own)
                continue;
            size_t count = count_alike(child, thread);
            if (count && shown < most) {
                print_other_thread(thread, count);
                shown++;
            } else {
                left_out += count;
            }
        }
    }
    if (left_out)
        printf("  and %zu more thread%s\n", left_out, wording_plural(left_out));
}

/*
 * This finds the commonest hang with a queue: a child that has put much into the queue is joined
 * before the queue is read.
 */
static bool waits_for_feeder(const struct child_thread *main_thread)
{
    FOR_EACH (function, main_thread->stack)
        if (text_ends_with((*function)->name, "_finalize_join") &&
            text_ends_with((*function)->file, "/queues.py"))
            return true;
    return false;
}

static void print_busy(const char *who, const struct child *child, struct wait_for_limits limits)
{
    const struct child_thread *main_thread = child->threads.items;
    if (!child->threads.count || !main_thread->is_main) {
        printf("%s: in no recorded call\n", who);
    } else {
        if (main_thread->stack.count)
            printf("%s, for %s:\n", who, wording_seconds(main_thread->since_s).text);
        else
            printf("%s:\n", who);
        stack_text_print_calls(&main_thread->stack, limits.frames);
        print_thread_line(main_thread);
    }
    print_other_threads(child, limits.ranks_in_group);
    if (child->threads.count && waits_for_feeder(main_thread))
        puts("  It cannot exit while its queue's feeder is blocked writing. Read the queue before "
             "join().");
}

void family_text_print_children(const struct wait_for_graph *graph, const struct profile *profile,
                                enum child_role first, enum child_role last,
                                struct wait_for_limits limits)
{
    child_groups groups = {0};
    bool *members = calloc((size_t)profile->facts.ranks, sizeof *members);
    if (!members || !find_groups(&groups, graph, first, last)) {
        trace_out_of_memory(profile->trace);
        groups.count = 0;
    }
    size_t shown = 0;
    int64_t left_out = 0;
    FOR_EACH (group, groups) {
        const struct child *child = group->first;
        if (child->role != CHILD_IDLE)
            shown++;
        if (child->role != CHILD_IDLE && shown > limits.children) {
            left_out += group->count;
            continue;
        }
        struct words who = word_members(graph, profile, group, members);
        if (child->role == CHILD_BUSY)
            print_busy(who.text, child, limits);
        else if (child->role == CHILD_IDLE)
            printf("%s: idle, waiting for a task\n", who.text);
        else
            print_ending(who.text, &child->ending);
    }
    if (left_out)
        printf("(%" PRId64 " more child%s)\n", left_out, left_out == 1 ? "" : "ren");
    free(groups.items);
    free(members);
}

static void print_json_line(struct json *json, const struct function_profile *site)
{
    const char *file = NULL;
    int64_t line = TRACE_UNKNOWN;
    const char *source = NULL;
    if (site) {
        file = site->file;
        line = site->line;
        source = site->name + strspn(site->name, " \t");
    }
    json_name(json, "file", file);
    json_count(json, "line", line);
    json_name(json, "source", source);
}

static void print_json_exception(struct json *json, const struct ending *ending)
{
    if (!ending_has_exception(ending)) {
        json_text(json, "exception", NULL);
        return;
    }
    json_open(json, "exception", '{');
    json_text(json, "type", ending->exception.type);
    json_name(json, "message", ending->exception.message);
    print_json_line(json, ending->site);
    json_close(json, '}');
}

static void print_json_stack(struct json *json, const struct child_thread *thread)
{
    json_open(json, "last_stack", '[');
    for (size_t i = 0; thread && i < thread->stack.count; i++)
        json_text(json, NULL, thread->stack.items[i]->name);
    json_close(json, ']');
}

static void print_json_child(struct json *json, const struct child *child)
{
    static const char *const states[PROCESS_STATE_COUNT] = {"running", "exited", "killed",
                                                            "vanished", "replaced"};
    const struct ending *ending = &child->ending;
    const char *state = NULL;
    if (ending->state < PROCESS_STATE_COUNT)
        state = states[ending->state];
    int64_t exit_status = TRACE_UNKNOWN;
    int64_t signal_number = TRACE_UNKNOWN;
    struct words signal_name = {""};
    if (ending->state == PROCESS_EXITED)
        exit_status = ending->code;
    if (ending->state == PROCESS_KILLED) {
        signal_number = ending->code;
        signal_name = word_signal(ending->code);
    }
    json_open(json, NULL, '{');
    json_count(json, "pid", child->pid);
    json_count(json, "count", child->count);
    json_text(json, "state", state);
    json_flag(json, "idle", child->role == CHILD_IDLE);
    json_count(json, "exit_status", exit_status);
    json_count(json, "signal", signal_number);
    json_name(json, "signal_name", signal_name.text);
    print_json_exception(json, ending);
    json_text(json, "function", wording_name_of(ending->function));
    print_json_line(json, ending->site);
    json_flag(json, "line_sampled", ending->site_is_sampled);
    bool has_main = child->threads.count && child->threads.items[0].is_main;
    print_json_stack(json, has_main ? child->threads.items : NULL);
    json_open(json, "threads", '[');
    FOR_EACH (thread, child->threads) {
        json_open(json, NULL, '{');
        json_flag(json, "main", thread->is_main);
        print_json_stack(json, thread);
        json_real(json, "in_last_call_s", thread->since_s);
        print_json_line(json, thread->line);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void family_text_print_json(struct json *json, const struct family *family)
{
    print_json_exception(json, &family->own);
    json_open(json, "children", '[');
    FOR_EACH (child, family->children)
        print_json_child(json, child);
    json_close(json, ']');
}
