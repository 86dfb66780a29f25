#include "analysis/lines/user_lines.h"

#include "common/map.h"
#include "common/source_file.h"

#include <ctype.h>
#include <sys/param.h>

#define EXPLAINING_SHARE 0.55

void user_lines_open(struct user_lines *lines, const struct profile *profile)
{
    *lines = (struct user_lines){.profile = profile, .own = own_code_find(profile)};
}

void user_lines_close(struct user_lines *lines)
{
    for (size_t i = 0; i < lines->cached; i++)
        line_samples_free(&lines->cache[i]);
}

const struct line_samples *user_lines_samples(struct user_lines *lines, int64_t rank)
{
    size_t slot = 0;
    while (slot < lines->cached && lines->cache[slot].rank != rank)
        slot++;
    if (slot == lines->cached) {
        slot = lines->next;
        lines->cached = MAX(lines->cached, slot + 1);
        line_samples_read(&lines->cache[slot], lines->profile, &lines->own, rank, true);
    }
    if (slot == lines->next)
        lines->next = (slot + 1) % USER_LINES_CACHED_RANKS;
    return &lines->cache[slot];
}

double user_lines_beneath_function(const struct line_samples *samples,
                                   const struct line_sample *sample, const void *function)
{
    bool found = sample->function == function;
    for (int64_t node = sample->node; node >= 0 && !found; node = samples->nodes.items[node].parent)
        found = samples->nodes.items[node].function == function;
    return found && line_sample_is_useful(sample);
}

/* Returns a node's caller, or -1 if the node is a function of the program's own. */
static int64_t caller_within_library(const struct sampled_node *nodes, int64_t node)
{
    if (nodes[node].owner == node)
        return -1;
    return nodes[node].parent;
}

/* The function may be a filtered line's caller, or not the program's at all, as a collection is. */
double user_lines_in_function(const struct line_samples *samples, const struct line_sample *sample,
                              const void *function)
{
    const struct sampled_node *nodes = samples->nodes.items;
    bool found = sample->function == function;
    for (int64_t node = sample->node; node >= 0 && !found;
         node = caller_within_library(nodes, node))
        found = nodes[node].function == function;
    return found && line_sample_is_useful(sample);
}

double user_lines_at_site(const struct line_samples *samples, const struct line_sample *sample,
                          const void *site)
{
    (void)samples;
    return line_sample_is_useful(sample) && user_line_is_same(sample->site, site);
}

double user_lines_in_import(const struct line_samples *samples, const struct line_sample *sample,
                            const void *unused)
{
    (void)samples, (void)unused;
    return line_sample_is_useful(sample) && user_line_imports(sample->site);
}

/* A line that was read with its text and one that was not are the same line. */
static uint64_t key_of(const struct line_sample *sample)
{
    return hash_text(2 * (uint64_t)sample->site->line + sample->on_main_thread, sample->site->file);
}

static void add(struct user_line *line, const struct line_sample *sample, double time_s)
{
    line->time_s += time_s;
    line->excess_s += time_s;
    if (sample->state == SAMPLE_BLOCKED)
        line->blocked_s += time_s;
    if (sample->state == SAMPLE_ASLEEP)
        line->asleep_s += time_s;
    line->first_ns = MIN(line->first_ns, sample->first_ns);
    line->last_ns = MAX(line->last_ns, sample->last_ns);
}

static int by_excess(const void *left, const void *right)
{
    const struct user_line *a = left;
    const struct user_line *b = right;
    return ORDER(b->excess_s, a->excess_s) ?: ORDER(a->site->id, b->site->id);
}

user_line_list user_lines_list(struct user_lines *lines, int64_t rank, int64_t baseline,
                               sample_weight *weight, const void *context)
{
    user_line_list list = {0};
    struct map places = {0}; /* maps a line to its index + 1 */
    const struct line_samples *samples = user_lines_samples(lines, rank);
    FOR_EACH (sample, samples->list) {
        double time_s = sample->time_s * weight(samples, sample, context);
        struct user_line fresh = {.site = sample->site,
                                  .function = sample->function,
                                  .rank = rank,
                                  .first_ns = INT64_MAX,
                                  .last_ns = INT64_MIN,
                                  .on_main_thread = sample->on_main_thread,
                                  .in_child = sample->in_child};
        if (time_s == 0)
            continue;
        if (map_get(&places, key_of(sample)) ||
            (ARRAY_PUSH(list, fresh) && map_put(&places, key_of(sample), list.count)))
            add(&list.items[map_get(&places, key_of(sample)) - 1], sample, time_s);
        else
            trace_out_of_memory(lines->profile->trace);
    }
    if (baseline >= 0 && baseline != rank && list.count) {
        samples = user_lines_samples(lines, baseline);
        FOR_EACH (sample, samples->list)
            if (map_get(&places, key_of(sample)))
                list.items[map_get(&places, key_of(sample)) - 1].excess_s -=
                    sample->time_s * weight(samples, sample, context);
    }
    map_free(&places);
    SORT(list, by_excess);
    return list;
}

struct user_line user_lines_first(struct user_lines *lines, int64_t rank, int64_t baseline,
                                  sample_weight *weight, const void *context)
{
    user_line_list list = user_lines_list(lines, rank, baseline, weight, context);
    struct user_line first = (struct user_line){0};
    if (list.count && list.items[0].excess_s > 0)
        first = list.items[0];
    free(list.items);
    user_lines_explain(lines, &first);
    return first;
}

static double in_call(const struct line_samples *samples, const struct line_sample *sample,
                      const void *context)
{
    const struct sampled_node *wanted = context;
    const struct sampled_node *node = NULL;
    if (sample->node >= 0)
        node = &samples->nodes.items[sample->node];
    return node && node->function == wanted->function && node->site == wanted->site;
}

struct user_line user_lines_of_call(struct user_lines *lines, int64_t rank,
                                    const struct function_profile *call,
                                    const struct function_profile *site)
{
    user_line_list list = user_lines_list(lines, rank, -1, in_call,
                                          &(struct sampled_node){.function = call, .site = site});
    struct user_line line = list.count ? list.items[0] : (struct user_line){.rank = rank};
    free(list.items);
    if (user_lines_has(lines, site) && !user_line_is_same(line.site, site))
        line = (struct user_line){.site = site, .rank = rank};
    return line;
}

/* A callee is a library's function or a native one. */
struct callee {
    const struct function_profile *function;
    double time_s;
    int depth;                      /* beneath the line */
    const struct line_sample *last; /* the sample added last, so that recursion adds once */
};

typedef ARRAY(struct callee) callee_list;

/*
 * A stripped library's functions count as one, and so do the pieces of a function that has a name.
 */
static bool add_callee(callee_list *list, struct map *places,
                       const struct function_profile *function, const struct line_sample *sample,
                       int depth)
{
    uint64_t key = (uint64_t)function->id;
    if (function->kind == FUNCTION_NATIVE)
        key = hash_text(hash_text(0, function->module), function->unnamed ? "" : function->name);
    if (!map_get(places, key) &&
        !(ARRAY_PUSH(*list, (struct callee){.function = function, .time_s = 0, .depth = depth}) &&
          map_put(places, key, list->count)))
        return false;
    struct callee *callee = &list->items[map_get(places, key) - 1];
    if (callee->last != sample)
        callee->time_s += sample->time_s;
    callee->depth = MIN(callee->depth, depth);
    callee->last = sample;
    return true;
}

static bool add_callees(callee_list *list, struct map *places, const struct line_samples *samples,
                        const struct line_sample *sample)
{
    const struct sampled_node *nodes = samples->nodes.items;
    int depth = 0;
    bool well = !sample->native || add_callee(list, places, sample->native, sample, 0);
    for (int64_t node = sample->node; node >= 0 && nodes[node].owner != node;
         node = nodes[node].parent)
        depth++;
    /* If filters left the line's own function out, the nodes above it are its callers. */
    for (int64_t node = sample->node; depth > 0 && well && nodes[node].owner >= 0;
         node = nodes[node].parent, depth--)
        if (nodes[node].function->kind == FUNCTION_PYTHON &&
            python_path_module_part(nodes[node].function->file))
            well = add_callee(list, places, nodes[node].function, sample, depth);
    return well;
}

static int longest_first(const void *left, const void *right)
{
    const struct callee *a = left;
    const struct callee *b = right;
    return ORDER(b->time_s, a->time_s) ?: ORDER(a->function->id, b->function->id);
}

void user_lines_explain(struct user_lines *lines, struct user_line *line)
{
    if (!line->site || user_line_imports(line->site))
        return;
    const struct line_samples *samples = user_lines_samples(lines, line->rank);
    callee_list callees = {0};
    struct map places = {0}; /* maps a callee's key to its index + 1 */
    double all_s = 0;
    FOR_EACH (sample, samples->list) {
        if (!line_sample_is_useful(sample) || sample->on_main_thread != line->on_main_thread ||
            !user_line_is_same(sample->site, line->site))
            continue;
        all_s += sample->time_s;
        if (!add_callees(&callees, &places, samples, sample))
            trace_out_of_memory(lines->profile->trace);
    }
    SORT(callees, longest_first);
    int natives = 0;
    int depth = 0;
    FOR_EACH (callee, callees) {
        if ((callee->function->kind == FUNCTION_NATIVE ||
             (callee->function->traits & TRAIT_ON_DEVICE)) &&
            natives < USER_LINE_NATIVES) {
            line->natives[natives++] =
                (struct native_share){callee->function, callee->time_s / all_s};
        } else if (callee->depth && callee->time_s > EXPLAINING_SHARE * all_s &&
                   (!line->library ||
                    own_code_says_more(callee->function, line->library, callee->depth - depth))) {
            line->library = callee->function;
            depth = callee->depth;
        }
    }
    map_free(&places);
    free(callees.items);
}

static bool is_native(const struct profile *profile, const struct function_profile *site)
{
    return profile->function_rows.numbers[FUNCTIONS_library][site->id];
}

bool user_lines_has(const struct user_lines *lines, const struct function_profile *site)
{
    return site && site->file[0] && own_code_has(&lines->own, site) &&
           !(lines->profile->facts.python[0] && is_native(lines->profile, site));
}

/* A site that has no text may have been timed or sampled with it. */
const char *user_lines_indented_source(const struct user_lines *lines,
                                       const struct function_profile *site)
{
    if (strcmp(site->module, SOURCE_UNKNOWN) == 0)
        return NULL;
    const struct profile *profile = lines->profile;
    const char *text = is_native(profile, site) ? "" : site->name;
    for (const struct function_profile *other = profile->functions;
         !text[0] && other < profile->functions + profile->function_rows.count; other++)
        if (other->kind == FUNCTION_LINE && user_line_is_same(other, site) &&
            !is_native(profile, other))
            text = other->name;
    return text[0] ? text : NULL;
}

const char *user_lines_source(const struct user_lines *lines, const struct function_profile *site)
{
    const char *text = user_lines_indented_source(lines, site);
    return text ? text + strspn(text, " \t") : NULL;
}

/* mpi4py names a method as the end of its MPI function, or builds it from other calls. */
static bool is_method_of(const char *method, const struct function_profile *call)
{
    static const char *const built[] = {
        "send", "isend",  "recv",   "irecv",     "sendrecv",  "bcast",    "gather", "scatter",
        "scan", "exscan", "reduce", "allreduce", "allgather", "alltoall", "wait",   "test"};
    for (size_t i = 0; i < COUNT_OF(built); i++)
        if (strcmp(method, built[i]) == 0)
            return true;
    for (const char *part = strchr(call->name, '_'); part; part = strchr(part + 1, '_'))
        if (strncasecmp(part + 1, method, strlen(method)) == 0 &&
            !isalpha((unsigned char)part[1 + strlen(method)]))
            return true;
    return false;
}

bool user_lines_names_call(const struct user_lines *lines, const struct function_profile *site,
                           const struct function_profile *call)
{
    const char *text = user_lines_source(lines, site);
    if (!text || !lines->profile->facts.python[0])
        return true;
    for (const char *end = strchr(text, '('); end; end = strchr(end + 1, '(')) {
        const char *start = end;
        while (start > text && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
            start--;
        char method[64];
        TEXT_SET(method, "%.*s", (int)(end - start), start);
        if (method[0] && is_method_of(method, call))
            return true;
    }
    return false;
}

bool user_line_imports(const struct function_profile *site)
{
    const char *text = site->name + strspn(site->name, " \t");
    return text_starts_with(text, "import ") || text_starts_with(text, "from ");
}

bool user_line_sample_is_idle(const struct line_samples *samples, const struct line_sample *sample)
{
    static const char *const modules[] = {"threading.py",     "queue.py",    "selectors.py",
                                          "multiprocessing/", "concurrent/", "asyncio/"};
    const char *part = NULL;
    if (sample->node >= 0)
        part = python_path_module_part(samples->nodes.items[sample->node].function->file);
    for (size_t i = 0; i < COUNT_OF(modules) && part && sample->state == SAMPLE_BLOCKED; i++)
        if (text_starts_with(part, modules[i]))
            return true;
    return false;
}
