#include "sources/blas/routines.h"

#include "common/text.h"

#include <string.h>
#include <sys/param.h>

/* A routine's dimensions. `s` is the order of its triangular or symmetric matrix, by `side`. */
struct sizes {
    int64_t m;
    int64_t n;
    int64_t k;
    int64_t s;
};

/*
 * Multiplications and additions are counted in sixths, so that all is integer. The elements are
 * those read or written.
 */
struct count {
    __int128 multiplications;
    __int128 additions;
    __int128 elements;
};

#define COUNT(name, multiplications, additions, elements) \
    static struct count name(const struct sizes *sizes) \
    { \
        __attribute__((unused)) __int128 m = sizes->m; \
        __attribute__((unused)) __int128 n = sizes->n; \
        __attribute__((unused)) __int128 k = sizes->k; \
        __attribute__((unused)) __int128 s = sizes->s; \
        __attribute__((unused)) __int128 low = MIN(m, n); \
        __attribute__((unused)) __int128 high = MAX(n, m); \
        return (struct count){multiplications, additions, elements}; \
    }
#define EVEN(name, each, elements) COUNT(name, each, each, elements)

/*
 * The counts are those of LAPACK Working Note 41. Factorisations have its terms of the two highest
 * orders.
 */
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
 * `arguments` lists the arguments in Fortran's order, as far as they matter: m, n, k and s are
 * dimensions, which stand together, L is `side`, w is `lwork` and i is `info`.
 */
static const struct routine_row {
    const char *names;
    int level; /* of BLAS; 0 for LAPACK */
    const char *arguments;
    struct count (*count)(const struct sizes *);
} rows[] = {
    {.names = "axpy", .level = 1, .arguments = "n", .count = axpy},
    {.names = "scal", .level = 1, .arguments = "n", .count = scal},
    {.names = "dot dotu_sub dotc_sub", .level = 1, .arguments = "n", .count = dot},
    {.names = "nrm2", .level = 1, .arguments = "n", .count = nrm2},
    {.names = "asum", .level = 1, .arguments = "n", .count = asum},
    {.names = "rot", .level = 1, .arguments = "n", .count = rot},
    {.names = "gemv", .level = 2, .arguments = ".mn", .count = gemv},
    {.names = "gbmv", .level = 2, .arguments = ".mnks", .count = gbmv},
    {.names = "ger geru gerc", .level = 2, .arguments = "mn", .count = ger},
    {.names = "symv hemv spmv hpmv", .level = 2, .arguments = ".n", .count = symv},
    {.names = "sbmv hbmv", .level = 2, .arguments = ".nk", .count = sbmv},
    {.names = "trmv trsv tpmv tpsv", .level = 2, .arguments = "...n", .count = trmv},
    {.names = "tbmv tbsv", .level = 2, .arguments = "...nk", .count = tbmv},
    {.names = "syr her spr hpr", .level = 2, .arguments = ".n", .count = syr},
    {.names = "syr2 her2 spr2 hpr2", .level = 2, .arguments = ".n", .count = syr2},
    {.names = "gemm", .level = 3, .arguments = "..mnk", .count = gemm},
    {.names = "symm hemm", .level = 3, .arguments = "L.mn", .count = symm},
    {.names = "syrk herk", .level = 3, .arguments = "..nk", .count = syrk},
    {.names = "syr2k her2k", .level = 3, .arguments = "..nk", .count = syr2k},
    {.names = "trmm trsm", .level = 3, .arguments = "L...mn", .count = trmm},
    {.names = "getrf", .level = 0, .arguments = "mn...i", .count = getrf},
    {.names = "getrs", .level = 0, .arguments = ".nk.....i", .count = getrs},
    {.names = "gesv", .level = 0, .arguments = "nk.....i", .count = gesv},
    {.names = "getri", .level = 0, .arguments = "n....wi", .count = getri},
    {.names = "potrf", .level = 0, .arguments = ".n..i", .count = potrf},
    {.names = "potrs", .level = 0, .arguments = ".nk....i", .count = getrs},
    {.names = "posv", .level = 0, .arguments = ".nk....i", .count = posv},
    {.names = "potri", .level = 0, .arguments = ".n..i", .count = potri},
    {.names = "sytrf hetrf", .level = 0, .arguments = ".n....wi", .count = potrf},
    {.names = "sytrs hetrs", .level = 0, .arguments = ".nk.....i", .count = getrs},
    {.names = "sysv hesv", .level = 0, .arguments = ".nk......wi", .count = posv},
    {.names = "trtri", .level = 0, .arguments = "..n..i", .count = trtri},
    {.names = "trtrs", .level = 0, .arguments = "...nk....i", .count = trtrs},
    {.names = "geqrf gelqf", .level = 0, .arguments = "mn....wi", .count = geqrf},
    {.names = "orgqr ungqr", .level = 0, .arguments = "mnk....wi", .count = orgqr},
    {.names = "ormqr unmqr", .level = 0, .arguments = "L.mnk......wi", .count = ormqr},
    {.names = "gels", .level = 0, .arguments = ".mnk.....wi", .count = gels},
    /* These iterate until they converge. */
    {.names = "syev heev syevd heevd", .level = 0, .arguments = "..n....w"},
    {.names = "gesdd", .level = 0, .arguments = ".mn........w"},
    {.names = "gesvd", .level = 0, .arguments = "..mn........w"},
    {.names = "gelsd gelss", .level = 0, .arguments = "mnk........w"},
    {.names = "geev", .level = 0, .arguments = "..n"},
};

static bool lists(const char *names, const char *name, size_t length)
{
    while (*names) {
        size_t own_length = strcspn(names, " ");
        if (own_length == length && memcmp(names, name, length) == 0)
            return true;
        names += own_length;
        if (*names == ' ')
            names++;
    }
    return false;
}

static bool skip(const char **text, const char *prefix)
{
    bool found = text_starts_with(*text, prefix);
    if (found)
        *text += strlen(prefix);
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

/* A symbol looks like dgemm_, dgemm_64_, cblas_dgemm or cblas_dgemm64_, perhaps after scipy_. */
bool routines_find(const char *symbol, struct routine *routine)
{
    if (text_starts_with(symbol, "fftw"))
        return fftw_plans_find(symbol, routine);
    skip(&symbol, "scipy_");
    *routine = (struct routine){.by_value = skip(&symbol, "cblas_"),
                                .wide = text_ends_with(symbol, "64_")};
    size_t length = strlen(symbol);
    if (routine->wide)
        length -= strlen("64_");
    if (length < 4 || length > 12 || !strchr("sdcz", symbol[0]))
        return false;
    /* Fortran's names end with an underscore. */
    if (!routine->by_value) {
        length--;
        if (symbol[length] != '_')
            return false;
    }
    /* dznrm2 and scasum take complex vectors, but only square or add their parts. */
    bool mixed = lists("dznrm2 scnrm2 dzasum scasum", symbol, length);
    for (size_t i = 0; i < COUNT_OF(rows) && !routine->row; i++)
        if (lists(rows[i].names, symbol + 1 + mixed, length - 1 - mixed))
            routine->row = &rows[i];
    if (!routine->row || (routine->by_value && !routine->row->level))
        return false;
    size_t shown_length = length;
    if (strstr(symbol, "_sub"))
        shown_length -= strlen("_sub");
    TEXT_SET(routine->name, "%.*s", (int)shown_length, symbol);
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

static bool side_is_left(const struct routine *routine, uintptr_t argument)
{
    enum { CBLAS_LEFT = 141 };
    if (routine->by_value)
        return (int32_t)argument == CBLAS_LEFT;
    return (*(const char *)argument | 0x20) == 'l';
}

static void set_size(struct sizes *sizes, char letter, int64_t value)
{
    if (letter == 'm')
        sizes->m = value;
    else if (letter == 'n')
        sizes->n = value;
    else if (letter == 'k')
        sizes->k = value;
    else
        sizes->s = value;
}

bool routines_measure(const struct routine *routine, const uintptr_t *arguments,
                      struct kernel_work *work)
{
    enum { LARGEST_BITS = 55 };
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
            side = side_is_left(routine, *arguments) ? 'L' : 'R';
            continue;
        }
        int64_t value = routines_integer(routine, *arguments);
        if (value < 0 || value >> 40)
            return true;
        set_size(&sizes, *letter, value);
        if (dimensions < 3)
            work->shape[dimensions++] = value;
    }
    if (side)
        sizes.s = side == 'L' ? sizes.m : sizes.n;
    if (routine->in_pairs)
        sizes.n *= 2;
    if (!routine->row->count)
        return true;
    struct count count = routine->row->count(&sizes);
    __int128 sixths;
    if (routine->is_complex)
        sixths = 6 * count.multiplications + 2 * count.additions;
    else
        sixths = count.multiplications + count.additions;
    if (sixths >= 0 && !(sixths >> LARGEST_BITS)) {
        work->flops = (int64_t)sixths / 6;
        work->bytes = (int64_t)count.elements * routine->real_bytes * (routine->is_complex ? 2 : 1);
    }
    return true;
}

bool routines_failed(const struct routine *routine, const uintptr_t *arguments)
{
    if (routine->type != KERNEL_LAPACK)
        return false;
    const char *info = strchr(routine->row->arguments, 'i');
    return info && routines_integer(routine, arguments[info - routine->row->arguments]);
}
