/* This module estimates the run as it would have been if no rank had waited for a core. */
#pragma once

#include "analysis/findings/excess.h"

/* A saving is mostly a symptom if less than this share of it is left on an undisturbed machine. */
#define UNDISTURBED_REMAINING_SHARE 0.4

struct undisturbed {
    const struct rank_profile *worst; /* went longest without a core; NULL if that is not known */
    bool is_disturbed;                /* the lack of cores is enough to explain some waiting */
    bool is_noisy;                    /* it is enough to be a finding, and to distort the others */
    double descheduled_s;             /* over the ranks, within MPI too */
    double outside_s;                 /* the part of `descheduled_s` that lies outside MPI */
    double running_share; /* the share of their useful time that the ranks would still need */
    double runtime_s;
    double transfer_s; /* the part of `runtime_s` that messages are assumed to take */
    double waiting_s;  /* a mean over the ranks */
};

struct undisturbed undisturbed_find(const struct evidence *evidence);

/* Returns the rank with that number, or NULL if its time without a core is not known. */
const struct rank_profile *undisturbed_rank(const struct profile *profile, int64_t number);

/*
 * Judges a saving, of which `left_s` would be left in the undisturbed run. The machine explains it
 * only if what is left is both a small part of it and too little to show.
 */
enum doubt undisturbed_judge(const struct evidence *evidence, double saving_s, double left_s);
enum doubt undisturbed_judge_excess(const struct evidence *evidence, const struct excess *excess);
