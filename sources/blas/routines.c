#include "sources/blas/routines.h"

#include "common/text.h"

#include <string.h>

/* A routine's dimensions. `s` is the order of its triangular or symmetric matrix, by `side`. */
struct sizes {
    int64_t m, n, k, s;
};

/* Multiplications and additions, in sixths so that all is integer; and elements read or written. */
struct count {
    __int128 multiplications, additions, elements;
};

#define COUNT(name, multiplications, additions, elements) \
    static struct count name(const struct sizes *sizes) \
    { \
        __attribute__((unused)) __int128 m = sizes->m, n = sizes->n, k = sizes->k, s = sizes->s; \
        __attribute__((unused)) __int128 low = m < n ? m : n, high = m < n ? n : m; \
        return (struct count){multiplications, additions, elements}; \
    }
#define EVEN(name, each, elements) COUNT(name, each, each, elements)

/* As in LAPACK Working Note 41; for factorisations, its terms of the two highest orders. */
/* clang-format off */
EVEN(axpy, 6 * n, 3 * n)
COUNT(scal, 6 * n, 0, 2 * n)
EVEN(dot, 6 * n, 2 * n)
EVEN(nrm2, 6 * n, n)
COUNT(asum, 0, 6 * n, n)
COUNT(rot, 24 * n, 12 * n, 4 * n)
EVEN(gemv, 6 * m * n, m * n + m + n)
EVEN(gbmv, 6 * low * (k + s + 1), low * (k + s + 1) + m + n)
EVEN(ger, 6 * m * n, 2 * m * n + m + n)
EVEN(symv, 6 * n * n, n * (n + 1) / 2 + 2 * n)
EVEN(sbmv, 6 * n * (2 * k + 1), n * (k + 3))
COUNT(trmv, 3 * n * (n + 1), 3 * n * (n - 1), n * (n + 1) / 2 + 2 * n)
COUNT(tbmv, 6 * n * (k + 1), 6 * n * k, n * (k + 3))
EVEN(syr, 3 * n * (n + 1), n * (n + 2))
EVEN(syr2, 6 * n * (n + 1), n * (n + 3))
EVEN(gemm, 6 * m * n * k, m * k + k * n + m * n)
EVEN(symm, 6 * s * m * n, s * (s + 1) / 2 + 2 * m * n)
EVEN(syrk, 3 * k * n * (n + 1), n * k + n * (n + 1) / 2)
EVEN(syr2k, 6 * k * n * n, 2 * n * k + n * (n + 1) / 2)
COUNT(trmm, 3 * m * n * (s + 1), 3 * m * n * (s - 1), s * (s + 1) / 2 + 2 * m * n)
COUNT(getrf, low * low * (3 * high - low) + 3 * low * (high - low),
      low * low * (3 * high - low) - 3 * high * low, 2 * m * n)
COUNT(getrs, 6 * k * n * n, 6 * k * n * (n - 1), n * n + 2 * n * k)
COUNT(gesv, 2 * n * n * n + 6 * k * n * n, 2 * n * n * n - 3 * n * n + 6 * k * n * (n - 1),
      2 * n * (n + k))
COUNT(getri, n * n * (4 * n + 3), n * n * (4 * n - 9) + 5 * n, 2 * n * n)
COUNT(potrf, n * n * (n + 3), n * n * n, n * (n + 1))
COUNT(posv, n * n * (n + 3) + 6 * k * n * (n + 1), n * n * n + 6 * k * n * (n - 1),
      n * (n + 1) + 2 * n * k)
COUNT(potri, n * n * (2 * n + 6), n * n * (2 * n - 3) + n, n * (n + 1))
COUNT(trtri, n * n * (n + 3), n * n * (n - 3) + 2 * n, n * (n + 1))
COUNT(trtrs, 3 * k * n * (n + 1), 3 * k * n * (n - 1), n * (n + 1) / 2 + 2 * n * k)
EVEN(geqrf, 2 * low * low * (3 * high - low) + 3 * low * (high + low), 2 * m * n)
EVEN(orgqr, 12 * m * n * k - 6 * (m + n) * k * k + 4 * k * k * k, 2 * m * n)
EVEN(ormqr, 12 * m * n * k - 6 * (m + n - s) * k * k, 2 * m * n + s * k)
EVEN(gels, 2 * low * low * (3 * high - low) + k * low * (12 * high - 3 * low), 2 * (m * n + high * k))
/* clang-format on */

/*
 * The arguments, in Fortran's order, as far as they matter: m, n, k and s are dimensions, which
 * stand together, L is `side`, w is `lwork` and i is `info`.
 */
static const struct routine_row {
    const char *names;
    int level; /* of BLAS; 0 for LAPACK */
    const char *arguments;
    struct count (*count)(const struct sizes *);
} rows[] = {
    {"axpy", 1, "n", axpy},
    {"scal", 1, "n", scal},
    {"dot dotu_sub dotc_sub", 1, "n", dot},
    {"nrm2", 1, "n", nrm2},
    {"asum", 1, "n", asum},
    {"rot", 1, "n", rot},
    {"gemv", 2, ".mn", gemv},
    {"gbmv", 2, ".mnks", gbmv},
    {"ger geru gerc", 2, "mn", ger},
    {"symv hemv spmv hpmv", 2, ".n", symv},
    {"sbmv hbmv", 2, ".nk", sbmv},
    {"trmv trsv tpmv tpsv", 2, "...n", trmv},
    {"tbmv tbsv", 2, "...nk", tbmv},
    {"syr her spr hpr", 2, ".n", syr},
    {"syr2 her2 spr2 hpr2", 2, ".n", syr2},
    {"gemm", 3, "..mnk", gemm},
    {"symm hemm", 3, "L.mn", symm},
    {"syrk herk", 3, "..nk", syrk},
    {"syr2k her2k", 3, "..nk", syr2k},
    {"trmm trsm", 3, "L...mn", trmm},
    {"getrf", 0, "mn...i", getrf},
    {"getrs", 0, ".nk.....i", getrs},
    {"gesv", 0, "nk.....i", gesv},
    {"getri", 0, "n....wi", getri},
    {"potrf", 0, ".n..i", potrf},
    {"potrs", 0, ".nk....i", getrs},
    {"posv", 0, ".nk....i", posv},
    {"potri", 0, ".n..i", potri},
    {"sytrf hetrf", 0, ".n....wi", potrf},
    {"sytrs hetrs", 0, ".nk.....i", getrs},
    {"sysv hesv", 0, ".nk......wi", posv},
    {"trtri", 0, "..n..i", trtri},
    {"trtrs", 0, "...nk....i", trtrs},
    {"geqrf gelqf", 0, "mn....wi", geqrf},
    {"orgqr ungqr", 0, "mnk....wi", orgqr},
    {"ormqr unmqr", 0, "L.mnk......wi", ormqr},
    {"gels", 0, ".mnk.....wi", gels},
    /* These iterate until they converge. */
    {"syev heev syevd heevd", 0, "..n....w"},
    {"gesdd", 0, ".mn........w"},
    {"gesvd", 0, "..mn........w"},
    {"gelsd gelss", 0, "mnk........w"},
    {"geev", 0, "..n"},
};

static bool lists(const char *names, const char *name, size_t length)
{
    for (size_t own; *names; names += own + (names[own] == ' '))
        if ((own = strcspn(names, " ")) == length && memcmp(names, name, length) == 0)
            return true;
    return false;
}

static bool skip(const char **text, const char *prefix)
{
    bool found = text_starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

static void locate_arguments(struct routine *routine)
{
    const char *letters = routine->row->arguments;
    size_t first = strcspn(letters, "mnks");
    routine->first_dimension = routine->skipped_arguments + (int)first;
    routine->last_dimension = routine->first_dimension + (int)strspn(letters + first, "mnks") - 1;
    const char *workspace = strchr(letters, 'w');
    routine->workspace = workspace ? (int)(workspace - letters) : 0;
}

/* [scipy_] dgemm_, dgemm_64_, cblas_dgemm or cblas_dgemm64_. */
bool routines_find(const char *symbol, struct routine *routine)
{
    if (text_starts_with(symbol, "fftw"))
        return fftw_plans_find(symbol, routine);
    skip(&symbol, "scipy_");
    *routine = (struct routine){.by_value = skip(&symbol, "cblas_"),
                                .wide = text_ends_with(symbol, "64_")};
    size_t length = strlen(symbol) - (routine->wide ? strlen("64_") : 0);
    if (length < 4 || length > 12 || !strchr("sdcz", symbol[0]) ||
        (!routine->by_value && symbol[--length] != '_'))
        return false;
    /* dznrm2 and scasum take complex vectors, but only square or add their parts. */
    bool mixed = lists("dznrm2 scnrm2 dzasum scasum", symbol, length);
    for (size_t i = 0; i < COUNT_OF(rows) && !routine->row; i++)
        routine->row =
            lists(rows[i].names, symbol + 1 + mixed, length - 1 - mixed) ? &rows[i] : NULL;
    if (!routine->row || (routine->by_value && !routine->row->level))
        return false;
    TEXT_SET(routine->name, "%.*s", (int)(length - (strstr(symbol, "_sub") ? strlen("_sub") : 0)),
             symbol);
    routine->type = routine->row->level ? KERNEL_BLAS : KERNEL_LAPACK;
    routine->is_complex = strchr("cz", symbol[0]);
    routine->in_pairs = mixed;
    routine->real_bytes = strchr("sc", symbol[0]) ? 4 : 8;
    routine->skipped_arguments = routine->by_value && routine->row->level > 1;
    locate_arguments(routine);
    routine->returns_real = routine->row->level == 1 && !routine->is_complex &&
                            lists("dot nrm2 asum", symbol + 1 + mixed, length - 1 - mixed);
    /* Libraries disagree on how a Fortran function returns a complex number. */
    return !(routine->is_complex && routine->row->count == dot && !routine->by_value);
}

bool routines_measure(const struct routine *routine, const uintptr_t *arguments,
                      struct kernel_work *work)
{
    enum { CBLAS_LEFT = 141, LARGEST_BITS = 55 };
    struct sizes sizes = {0};
    int side = 0;
    int dimensions = 0;
    *work = (struct kernel_work){.flops = -1};
    if (routines_is_query(routine, arguments))
        return false;
    arguments += routine->skipped_arguments;
    for (const char *letter = routine->row->arguments; *letter; letter++, arguments++) {
        if (*letter == '.' || *letter == 'i' || *letter == 'w')
            continue;
        if (*letter == 'L') {
            side = (routine->by_value ? (int32_t)*arguments == CBLAS_LEFT
                                      : (*(const char *)*arguments | 0x20) == 'l')
                       ? 'L'
                       : 'R';
            continue;
        }
        int64_t value = routines_integer(routine, *arguments);
        if (value < 0 || value >> 40)
            return true;
        *(*letter == 'm'   ? &sizes.m
          : *letter == 'n' ? &sizes.n
          : *letter == 'k' ? &sizes.k
                           : &sizes.s) = value;
        if (dimensions < 3)
            work->shape[dimensions++] = value;
    }
    if (side)
        sizes.s = side == 'L' ? sizes.m : sizes.n;
    sizes.n *= routine->in_pairs ? 2 : 1;
    if (!routine->row->count)
        return true;
    struct count count = routine->row->count(&sizes);
    __int128 sixths = routine->is_complex ? 6 * count.multiplications + 2 * count.additions
                                          : count.multiplications + count.additions;
    if (sixths >= 0 && !(sixths >> LARGEST_BITS)) {
        work->flops = (int64_t)sixths / 6;
        work->bytes = (int64_t)count.elements * routine->real_bytes * (routine->is_complex ? 2 : 1);
    }
    return true;
}

bool routines_failed(const struct routine *routine, const uintptr_t *arguments)
{
    const char *info = routine->type == KERNEL_LAPACK ? strchr(routine->row->arguments, 'i') : NULL;
    return info && routines_integer(routine, arguments[info - routine->row->arguments]);
}
