/*
 * This program folds children that each hold 100 bytes, and prints the most that they held at one
 * time.
 */
#include "format/memory_episodes.h"

#include <stdio.h>
#include <stdlib.h>

/* The arguments are each child's first and last moments. */
int main(int count, char **words)
{
    struct spool_folded_memory_line folded = {0};
    for (int i = 1; i + 1 < count; i += 2) {
        struct spool_header header = {0};
        struct spool_memory_line line = {.growths = 1, .first_ticks = strtol(words[i], NULL, 10)};
        line.held[MEMORY_RESIDENT].at_peak_bytes = 100;
        struct spool_memory_episode episode =
            memory_episode_of(&line, &header, strtol(words[i + 1], NULL, 10));
        memory_episode_fold(&folded, &episode);
    }
    printf("%lld\n", (long long)folded.most.grown_bytes);
    return 0;
}
