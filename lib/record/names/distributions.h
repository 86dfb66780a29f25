/*
 * This module reads what installers record in the NAME-VERSION.dist-info folders of a
 * site-packages. It makes bare system calls, so none of it is recorded, allocates, or can be
 * cancelled. The functions set errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct distribution {
    int site;         /* the open folder of packages */
    const char *name; /* of its dist-info folder, which begins with the distribution's own name */
    size_t name_length;
};

/* `folder` is the first `length` bytes of a path. */
void distributions_list(const char *folder, size_t length,
                        void (*visit)(const struct distribution *distribution));
/*
 * Whether a user installed the distribution from a folder, and not a package manager from its build
 * folder.
 */
bool distribution_is_local(const struct distribution *distribution);
/*
 * Gives each Python file that the distribution put into the folder of packages, as a path within
 * that folder.
 */
void distribution_list_files(const struct distribution *distribution,
                             void (*visit)(const char *python_file));
