/*
 * This program gives a family of one process the walks that its arguments describe, and prints
 * which of them are doubted. Each argument says by how much a walk is lower than the figure that is
 * believed. Shared memory can explain a drop of up to 10.
 */
#include "sources/memory/family_memory.c" /* NOLINT(bugprone-suspicious-include) */

#include <stdio.h>

int main(int count, char **words)
{
    static struct member rank;
    family.members.items = &rank;
    family.members.count = 1;
    family.shared_memory_bytes = 10;
    for (int i = 1; i < count; i++) {
        rank.walked_correction_bytes = rank.correction_bytes - strtol(words[i], NULL, 10);
        puts(doubt_walk() ? "doubted" : "believed");
    }
    return 0;
}
