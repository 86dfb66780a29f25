/*
 * This module finds large objects that mpi4py pickles. An MPI call is known to carry a pickle from
 * the text of its line or, where the text does not tell, from what else its caller was seen to run.
 */
#include "analysis/findings/assumptions.h"
#include "analysis/findings/candidates.h"

#include <ctype.h>
#include <math.h>

/*
 * The size is a mean over the calls of one line, of which every other call may carry only a size.
 */
enum { LARGE_BYTES = 32 << 10, FEWEST_REPEATS = 8 };
#define SAME_SIZE_SHARE 0.95
#define REPLY_SHARE 0.1 /* a share of what a master sends */

/* These MPI functions carry pickles for the methods of mpi4py that are listed with them. */
static const struct carrier {
    const char *name;
    bool receives;
    const char *methods[7];
} carriers[] = {
    {"Send", false, {"send", "reduce", "allreduce", "scan", "exscan"}},
    {"Bsend", false, {"bsend"}},
    {"Ssend", false, {"ssend"}},
    {"Isend", false, {"isend", "sendrecv", "scan", "exscan"}},
    {"Ibsend", false, {"ibsend"}},
    {"Issend", false, {"issend"}},
    {"Mrecv", true, {"recv", "sendrecv"}},
    {"Recv", true, {"recv", "sendrecv", "reduce", "allreduce", "scan", "exscan"}},
    {"Bcast", false, {"bcast", "allreduce"}},
    {"Gatherv", false, {"gather", "reduce"}},
    {"Scatterv", false, {"scatter"}},
    {"Allgatherv", false, {"allgather", "allreduce"}},
    {"Alltoallv", false, {"alltoall"}},
    {"Neighbor_allgatherv", false, {"neighbor_allgather"}},
    {"Neighbor_alltoallv", false, {"neighbor_alltoall"}},
};

/* This is a call path that may carry pickles. */
struct carrying {
    const struct carrier *carrier;
    const struct function_profile *function;
    const struct function_profile *site; /* may be NULL */
    int64_t caller;                      /* a node, or -1 */
    int64_t calls;
    int64_t bytes;
    double in_call_s;
    double pickling_s;
    bool is_named; /* its line calls one of the carrier's methods */
};

typedef ARRAY(struct carrying) carrying_list;

struct rank_pickling {
    int64_t rank;
    size_t position;
    int64_t sent_bytes;
    int64_t received_bytes;
    double time_s;
    struct carrying main;       /* the call that carries most of what is sent, or else received */
    struct carrying unpickling; /* the receiving call that takes longest to unpickle */
};

static const struct carrier *carrier_of(const struct function_profile *function)
{
    if (function->kind != FUNCTION_MPI || !text_starts_with(function->name, "MPI_"))
        return NULL;
    const char *name = function->name + strlen("MPI_");
    size_t length = strlen(name) - (text_ends_with(name, "_c") ? 2 : 0);
    for (size_t i = 0; i < COUNT_OF(carriers); i++)
        if (strlen(carriers[i].name) == length && text_starts_with(name, carriers[i].name))
            return &carriers[i];
    return NULL;
}

static bool text_calls(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at++)
        if (at[length] == '(' && (at == text || !(isalnum((unsigned char)at[-1]) || at[-1] == '_')))
            return true;
    return false;
}

static bool text_calls_method(const char *text, const struct carrier *carrier)
{
    for (const char *const *method = carrier->methods; *method; method++)
        if (text_calls(text, *method))
            return true;
    return false;
}

/* Returns whether pickle takes objects and arrays apart through this function, or rebuilds them. */
static bool is_pickle_hook(const struct function_profile *function)
{
    static const char *const endings[] = {"__reduce__",   "__reduce_ex__", "__getstate__",
                                          "__setstate__", "_DType_reduce", "_frombuffer"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(function->name, endings[i]))
            return true;
    return false;
}

static bool caller_pickles(const struct carrying *call, const struct rows *nodes,
                           const struct line_samples *samples, const struct profile *profile)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->numbers[NODES_parent][i] == call->caller &&
            is_pickle_hook(&profile->functions[nodes->numbers[NODES_function][i]]))
            return true;
    FOR_EACH (sample, samples->list)
        if (sample->node == call->caller && sample->native &&
            strstr(sample->native->module, "_pickle"))
            return true;
    return false;
}

static bool caller_has_named_call(const carrying_list *calls, int64_t caller)
{
    FOR_EACH (call, *calls)
        if (call->is_named && call->caller == caller)
            return true;
    return false;
}

/*
 * Returns whether a sample fell in the call's caller itself, or in a hook of pickle's beneath it.
 */
static bool is_in_caller(const struct line_samples *samples, int64_t node, int64_t caller)
{
    const struct function_profile *outermost = NULL;
    for (; node >= 0 && node != caller; node = samples->nodes.items[node].parent) {
        const struct function_profile *function = samples->nodes.items[node].function;
        if (function->kind != FUNCTION_NATIVE && function->kind != FUNCTION_C)
            outermost = function;
    }
    return node == caller && (!outermost || is_pickle_hook(outermost));
}

/* Calls on one line share its samples by their bytes. A library's lines are not told apart. */
static double measure(const struct carrying *call, const carrying_list *calls,
                      const struct line_samples *samples, const struct user_lines *lines)
{
    if (!samples->list.count)
        return (double)call->bytes / ASSUMED_PICKLING_BYTES_PER_S;
    bool is_own = user_lines_has(lines, call->site);
    bool has_paths = !(lines->profile->facts.mode & MODE_SAMPLE);
    double time_s = 0;
    FOR_EACH (sample, samples->list) {
        if (!line_sample_is_useful(sample) || sample->state == SAMPLE_ASLEEP ||
            (is_own && !user_line_is_same(sample->site, call->site)))
            continue;
        if ((is_own && !has_paths) || is_in_caller(samples, sample->node, call->caller))
            time_s += sample->time_s;
    }
    double shared_bytes = 0;
    FOR_EACH (other, *calls)
        if (other->caller == call->caller &&
            (!is_own || user_line_is_same(other->site, call->site)))
            shared_bytes += (double)other->bytes;
    return (double)call->bytes *
           fmin(time_s / shared_bytes, 1 / ASSUMED_SLOWEST_PICKLING_BYTES_PER_S);
}

static bool list_calls(carrying_list *calls, const struct rows *nodes,
                       const struct user_lines *lines)
{
    const struct profile *profile = lines->profile;
    int64_t *const *column = nodes->numbers;
    for (size_t i = 0; i < nodes->count; i++) {
        struct carrying call = {.function = &profile->functions[column[NODES_function][i]],
                                .caller = column[NODES_parent][i],
                                .calls = column[NODES_calls][i],
                                .bytes = column[NODES_bytes][i],
                                .in_call_s = (double)column[NODES_inclusive_ns][i] / 1e9};
        if (call.calls <= 0 || call.bytes / call.calls < LARGE_BYTES || column[NODES_site][i] < 0)
            continue;
        call.carrier = carrier_of(call.function);
        call.site = &profile->functions[column[NODES_site][i]];
        /* The module pkl5 sends arrays beside the pickle, without a copy. */
        if (!call.carrier || text_ends_with(call.site->file, "/pkl5.py"))
            continue;
        const char *text = user_lines_source(lines, call.site) ?: "";
        if (text_calls(text, call.carrier->name) && !text_calls(text, "dumps"))
            continue;
        call.is_named = text_calls_method(text, call.carrier);
        if (!ARRAY_PUSH(*calls, call))
            return trace_out_of_memory(profile->trace);
    }
    return true;
}

static void add_call(struct rank_pickling *sums, const struct carrying *call)
{
    const struct carrying *main = &sums->main;
    sums->time_s += call->pickling_s;
    if (call->carrier->receives)
        sums->received_bytes += call->bytes;
    else
        sums->sent_bytes += call->bytes;
    if (call->carrier->receives && call->pickling_s > sums->unpickling.pickling_s)
        sums->unpickling = *call;
    if (!main->carrier || main->carrier->receives > call->carrier->receives ||
        (main->carrier->receives == call->carrier->receives && call->bytes > main->bytes))
        sums->main = *call;
}

static bool read_rank(struct rank_pickling *sums, struct user_lines *lines)
{
    struct rows nodes = {0};
    carrying_list calls = {0};
    bool well = profile_read(lines->profile, TABLE_NODES, sums->rank, &nodes) &&
                list_calls(&calls, &nodes, lines);
    FOR_EACH (call, calls) {
        const struct line_samples *samples = user_lines_samples(lines, sums->rank);
        if (!call->is_named && (caller_has_named_call(&calls, call->caller) ||
                                !caller_pickles(call, &nodes, samples, lines->profile)))
            continue;
        call->pickling_s = measure(call, &calls, samples, lines);
        add_call(sums, call);
    }
    free(calls.items);
    rows_free(&nodes);
    return well;
}

/* Returns whether a rank hands out many pickles of one size, and gets little back. */
static bool repeats_itself(const struct rank_pickling *sums, const struct profile *profile)
{
    const struct carrying *call = &sums->main;
    if (!call->carrier || call->carrier->receives || call->calls < FEWEST_REPEATS ||
        !(call->function->traits & TRAIT_POINT_TO_POINT) ||
        (double)sums->received_bytes > REPLY_SHARE * (double)sums->sent_bytes)
        return false;
    struct rows envelopes = {0};
    int64_t largest = 0;
    bool well = trace_read_rank(profile->trace, TABLE_ENVELOPES, sums->rank, &envelopes);
    for (size_t i = 0; i < envelopes.count && well; i++)
        if (envelopes.numbers[ENVELOPES_kind][i] == OPERATION_SEND &&
            envelopes.numbers[ENVELOPES_bytes][i] > largest)
            largest = envelopes.numbers[ENVELOPES_bytes][i];
    rows_free(&envelopes);
    return largest && call->calls >= 2 * (profile->facts.ranks - 1) &&
           (double)call->bytes >= SAME_SIZE_SHARE * (double)largest * (double)call->calls;
}

static double transfer_s(const struct rank_pickling *sums, const struct waits *waits)
{
    double time_s = waits->analysed ? sums->main.in_call_s : 0;
    FOR_EACH (site, waits->sites)
        if (site->function == sums->main.function && site->site == sums->main.site &&
            site->wait_s[WAIT_LATE_RECEIVER])
            time_s -= site->wait_s[WAIT_LATE_RECEIVER][sums->position];
    return fmax(time_s, 0);
}

/* Data that is sent once is also transferred and unpickled only once for each worker. */
static void advise_sending_once(struct finding *finding, const struct rank_pickling *master,
                                double unpickling_s, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    double needless_share = 1 - (double)(profile->facts.ranks - 1) / (double)master->main.calls;
    double each_time_s = master->time_s + transfer_s(master, evidence->waits) + unpickling_s;
    finding->rank = master->rank;
    finding->claim.workers = true;
    finding->cure.share_of_transfer = 1 - needless_share;
    finding->pickling.repeated_bytes = master->main.bytes / master->main.calls;
    finding->saving_s = needless_share * fmin(each_time_s, profile->facts.runtime_s);
}

static struct lightened_line line_of_call(const struct evidence *evidence,
                                          const struct carrying *call, int64_t rank, double share)
{
    struct user_line line = user_lines_of_call(evidence->lines, rank, call->function, call->site);
    return (struct lightened_line){
        .site = line.site, .rank = rank, .work_s = share * call->pickling_s};
}

/* A message is often unpickled on another line, and by another rank, than it is pickled. */
static void lighten_both_sides(struct cure *cure, const struct rank_pickling *sender,
                               const struct rank_pickling *receiver,
                               const struct evidence *evidence)
{
    double share = 1 - cure->share_of_transfer;
    cure->kind = CURE_LIGHTEN;
    cure->lines[0] = line_of_call(evidence, &sender->main, sender->rank, share);
    if (!receiver->unpickling.carrier)
        return;
    cure->lines[1] = line_of_call(evidence, &receiver->unpickling, receiver->rank, share);
    if (user_line_is_same(cure->lines[0].site, cure->lines[1].site)) {
        cure->lines[0].work_s = share * sender->time_s;
        cure->lines[1].site = NULL;
    }
}

static bool may_pickle(const struct profile *profile)
{
    FOR_EACH (function, profile->ranked)
        if ((*function)->bytes >= LARGE_BYTES && carrier_of(*function))
            return profile->facts.python[0];
    return false;
}

bool propose_pickling(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    if (!may_pickle(profile))
        return true;
    struct rank_pickling sender = {0};
    struct rank_pickling receiver = {0};
    double longest_s = 0;
    int64_t longest_rank = 0;
    double unpickling_s = 0; /* the time on the ranks that only receive */
    for (size_t r = 0; r < profile->ranks.count; r++) {
        const struct rank_profile *rank = &profile->ranks.items[r];
        struct rank_pickling sums = {.rank = rank->rank, .position = r};
        if (rank->state == RANK_MISSING ||
            (!profile_samples_rank(profile, r) && rank != profile->slowest))
            continue;
        if (!read_rank(&sums, evidence->lines))
            return false;
        if (sums.time_s > longest_s) {
            longest_s = sums.time_s;
            longest_rank = sums.rank;
        }
        if (!sums.sent_bytes)
            unpickling_s = fmax(unpickling_s, sums.time_s);
        if (sums.unpickling.pickling_s > receiver.unpickling.pickling_s)
            receiver = sums;
        if (sums.main.carrier && (!sender.main.carrier || sums.sent_bytes > sender.sent_bytes))
            sender = sums;
    }
    if (!sender.main.carrier)
        return true;
    struct finding finding = {.kind = FINDING_PICKLING,
                              .saving_s = longest_s,
                              .rank = TRACE_UNKNOWN,
                              .pickling = {.bytes = sender.sent_bytes ?: sender.received_bytes}};
    if (repeats_itself(&sender, profile))
        advise_sending_once(&finding, &sender, unpickling_s, evidence);
    if (!evidence_may_matter(evidence, finding.saving_s))
        return true;
    const struct function_profile *call = sender.main.function;
    int64_t rank = finding.rank;
    if (finding.rank < 0)
        rank = call->slowest_rank;
    finding_set_call(&finding, evidence, call, sender.main.site, rank);
    finding.claim.site = finding.line;
    if (call->traits & TRAIT_POINT_TO_POINT)
        lighten_both_sides(&finding.cure, &sender, &receiver, evidence);
    else
        finding.cure = cure_shortening_line(finding.cause_line.site, longest_rank);
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
