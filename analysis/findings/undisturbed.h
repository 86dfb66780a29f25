/* The run as it would have been if no rank had waited for a core. */
#pragma once

#include "analysis/findings/excess.h"

/* A saving with less than this left of it on an undisturbed machine is mostly a symptom. */
#define UNDISTURBED_REMAINING_SHARE 0.4

struct undisturbed {
    const struct rank_profile *worst; /* went longest without a core; NULL if that is not known */
    bool is_disturbed;                /* enough to explain some waiting */
    bool is_noisy;                    /* enough to be a finding, and to distort the others */
    double descheduled_s;             /* over the ranks, within MPI too */
    double outside_s;                 /* the part of that outside MPI */
    double running_share;             /* of the ranks' useful time, what they would still need */
    double runtime_s;
    double transfer_s; /* the part of that runtime which messages are assumed to take */
    double waiting_s;  /* a mean over the ranks */
};

struct undisturbed undisturbed_find(const struct evidence *evidence);

/* The rank of that number, or NULL if its time without a core is not known. */
const struct rank_profile *undisturbed_rank(const struct profile *profile, int64_t number);

/*
 * Judges a saving, of which `left_s` would be left in the undisturbed run. The machine explains it
 * only if what is left is both a small part of it and too little to show.
 */
enum doubt undisturbed_judge(const struct evidence *evidence, double saving_s, double left_s);
enum doubt undisturbed_judge_excess(const struct evidence *evidence, const struct excess *excess);
