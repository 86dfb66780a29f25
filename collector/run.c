#include "collector/run.h"

#include "collector/clock_fit.h"
#include "format/checkpoint_format.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

/*
 * Spools are added before checkpoints, since they are never older. A folder's name begins with its
 * run's id.
 */
static bool add_folders_within(struct spool_inputs *inputs, const char *folder,
                               struct failure *failure)
{
    char first[NAME_MAX + 1] = "";
    DIR *listing = opendir(folder);
    for (int checkpoints = 0; listing && checkpoints <= 1; checkpoints++, rewinddir(listing)) {
        for (struct dirent *entry; (entry = readdir(listing));) {
            const char *name = entry->d_name;
            char path[PATH_MAX];
            struct failure not_a_folder = {""};
            size_t before = inputs->list.count;
            if (text_starts_with(name, SPOOL_FOLDER_PREFIX) &&
                text_ends_with(name, CHECKPOINT_SUFFIX) == checkpoints &&
                TEXT_SET(path, "%s/%s", folder, name) && !spool_inputs_are_launchers(path))
                spool_inputs_add_folder(inputs, path, 0, &not_a_folder);
            if (inputs->list.count > before && !first[0])
                TEXT_SET(first, "%s", name);
            if (inputs->list.count > before &&
                strncmp(name, first, strlen(SPOOL_FOLDER_PREFIX) + SPOOL_RUN_DIGITS) != 0)
                failure_set(failure,
                            "%s holds several runs, such as %s and %s; name the folder of one",
                            folder, first, name);
        }
    }
    if (listing)
        closedir(listing);
    return !failure->text[0];
}

static bool is_owner(const struct spool_input *input)
{
    return input->header.pid == input->header.owner_pid;
}

/*
 * Returns the size that most ranks give, so that one damaged header does not decide it. Returns 0
 * without MPI.
 */
static int32_t world_size(const struct spool_inputs *inputs)
{
    int32_t size = 0;
    int32_t lead = 0;
    FOR_EACH (input, inputs->list) {
        int32_t ranks = input->header.ranks;
        if (!ranks)
            continue;
        if (!lead)
            size = ranks;
        if (ranks == size)
            lead++;
        else
            lead--;
    }
    return size;
}

/* A sound spool that could not be read for now must not be passed over as a damaged one. */
static bool ran_short(void)
{
    return errno == ENOMEM || errno == EMFILE || errno == ENFILE;
}

/* Programs that begin at the same moment within one launch get the same id. */
static void refuse_if_another_run(struct run *run, const struct spool_header *placed,
                                  const struct spool_header *rival)
{
    if (rival->pid == placed->pid && rival->clock_domain == placed->clock_domain)
        return;
    run->inputs.refused++;
    failure_set(
        &run->inputs.first_refusal,
        "process %d is rank %d of another run with the same id; recover it with --process %d",
        rival->pid, rival->rank, rival->pid);
}

static void place_ranks(struct run *run, int32_t size)
{
    size_t unplaced = 0;
    /*
     * The loop runs backwards, since a process that has called exec has a later spool under the
     * same pid.
     */
    for (size_t i = run->inputs.list.count; i-- > 0 && !ran_short();) {
        const struct spool_input *input = &run->inputs.list.items[i];
        bool superseded =
            i + 1 < run->inputs.list.count && input[1].header.pid == input->header.pid;
        bool stands_for_rank = size ? input->header.rank >= 0 : !superseded;
        if (!is_owner(input) || input->header.ranks != size || !stands_for_rank)
            continue;
        struct rank *rank = &run->ranks[size ? (size_t)input->header.rank : unplaced];
        if (rank->processes.count) {
            refuse_if_another_run(run, rank->processes.items[0].header, &input->header);
            continue;
        }
        if (rank_load(rank, input, &run->inputs, &run->inputs.first_refusal))
            unplaced++;
        else
            run->inputs.refused++;
        rank_rest(rank);
    }
    run->rank_count = size ? (size_t)size : unplaced;
}

bool run_load(struct run *run, const char *folder, int owner_pid, struct failure *failure)
{
    *run = (struct run){0};
    struct spool_inputs *inputs = &run->inputs;
    struct stat status;
    errno = 0;
    if (stat(folder, &status) == 0 && S_ISREG(status.st_mode))
        spool_inputs_add_checkpoint(inputs, folder, owner_pid);
    else if (!spool_inputs_add_folder(inputs, folder, owner_pid, failure))
        return false;
    if (!inputs->list.count && !add_folders_within(inputs, folder, failure))
        return false;
    if (inputs->list.count) {
        int32_t size = world_size(inputs);
        run->ranks = calloc(size ? (size_t)size : inputs->list.count, sizeof *run->ranks);
        if (!run->ranks)
            return failure_set(failure, "out of memory");
        FOR_EACH (input, inputs->list)
            input->spill = &run->spill;
        place_ranks(run, size);
    }
    if (ran_short())
        return failure_set(failure, "cannot read %s: %s", folder, strerror(errno));
    for (size_t r = 0; r < run->rank_count && !run->first; r++)
        if (run->ranks[r].processes.count)
            run->first = run->ranks[r].processes.items[0].header;
    if (!run->first && inputs->first_refusal.text[0])
        return failure_set(failure, "%s", inputs->first_refusal.text);
    if (!run->first)
        return failure_set(failure, "%s holds no spool or checkpoint", folder);
    ranks_settle_clocks(run->ranks, run->rank_count);
    if (!run->first->aligned.ns_per_tick)
        clock_fit_ranks(run->ranks, run->rank_count, run->first->clock_domain);
    return true;
}

void run_free(struct run *run)
{
    for (size_t r = 0; r < run->rank_count; r++)
        rank_free(&run->ranks[r]);
    free(run->ranks);
    spill_close(&run->spill);
    spool_inputs_free(&run->inputs);
}

void run_allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
