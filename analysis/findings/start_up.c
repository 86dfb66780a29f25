/* This module finds a start that takes long enough to matter. */
#include "analysis/phases/start_up.h"

#include "analysis/findings/candidates.h"

/* Work in the user's modules is easily moved. Libraries take seconds to import in any sound run. */
static bool own_work_matters(double time_s, double lifetime_s)
{
    return time_s >= 1 && time_s >= lifetime_s / 10;
}

static bool imports_matter(double time_s, double lifetime_s)
{
    return (time_s >= 3 && time_s >= lifetime_s / 2) || (time_s >= 10 && time_s >= lifetime_s / 10);
}

static const struct function_profile *find_importer(const struct profile *profile)
{
    FOR_EACH (function, profile->ranked)
        if ((*function)->is_import)
            return *function;
    return NULL;
}

/* Imports that follow MPI_Init may pass while another rank works, which only a replay can tell. */
static struct cure state_cure(const struct finding *finding, const struct profile *profile)
{
    const struct function_profile *function;
    if (finding->imports.is_own_work)
        function = finding->function;
    else
        function = find_importer(profile);
    if (!function)
        return (struct cure){.kind = CURE_NOT_REPLAYED};
    return (struct cure){.kind = CURE_SHORTEN,
                         .function = function,
                         .rank = finding->rank,
                         .early_s = finding->saving_s *
                                    start_up_early_share(profile, finding->rank, function)};
}

bool propose_slow_imports(struct proposals *proposals, const struct evidence *evidence)
{
    const struct profile *profile = evidence->profile;
    const struct rank_profile *slowest = NULL;
    FOR_EACH (rank, profile->ranks) {
        if (rank->import_s > 0 && (!slowest || rank->import_s > slowest->import_s))
            slowest = rank;
    }
    if (!slowest || !own_work_matters(slowest->import_s, slowest->lifetime_s))
        return true;
    struct imports imports;
    if (!start_up_split_imports(&imports, profile, slowest->rank, evidence->phases->steps > 0))
        return false;
    struct finding finding = {.kind = FINDING_SLOW_IMPORTS,
                              .saving_s = imports.time_s,
                              .function = imports.longest_module,
                              .rank = slowest->rank,
                              .imports = {.all_s = imports.time_s, .loading_s = imports.loading_s},
                              .claim = {.depth = DEPTH_PATTERN, .imports = true}};
    bool all_matter = imports_matter(imports.time_s, slowest->lifetime_s);
    if (own_work_matters(imports.own_work_s, slowest->lifetime_s) &&
        (!all_matter || imports.own_work_s >= imports.time_s / 3)) {
        finding.function = imports.own_work;
        finding.saving_s = imports.own_work_s;
        finding.imports.is_own_work = true;
        /* Ranks that wait for this work wait for the same fault. */
        finding.claim = (struct claim){.imports = true, .function = imports.own_work};
        finding.cause_line = user_lines_first(evidence->lines, finding.rank, -1,
                                              user_lines_in_function, finding.function);
    } else if (all_matter) {
        finding.cause_line =
            user_lines_first(evidence->lines, finding.rank, -1, user_lines_in_import, NULL);
    } else {
        return true;
    }
    finding.cure = state_cure(&finding, profile);
    proposals_add(proposals, &finding, finding.saving_s);
    return true;
}
