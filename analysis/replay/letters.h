/* The kinds of letter that pass while a replay runs. */
#ifndef MPYPROF_LETTERS_H
#define MPYPROF_LETTERS_H

enum letter_kind {
    LETTER_OFFER,    /* a send or a receive, for the process of its other side */
    LETTER_ENTRIES,  /* into a collective */
    LETTER_QUIT,     /* a member's timeline has ended early */
    LETTER_FRONTIER, /* how far a rank has come; it follows all that the rank did before */
    LETTER_ROUND,    /* some ranks' part in one, for member 0 */
    LETTER_ROUND_TOTAL,
    LETTER_BLAME,
    LETTER_ENDING, /* a process's last arrival */
};

#endif
