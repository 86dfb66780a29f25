/*
 * This file prints the cores that the job was given and used, and the factors of its native
 * threads.
 */
#include "tools/summary/summary.h"

#include <inttypes.h>
#include <math.h>

struct words summary_word_cores(const struct summary *summary)
{
    const struct cores *cores = &summary->cores;
    struct words given = {"?"};
    struct words words;
    if (!isnan(cores->given))
        TEXT_SET(given.text, "%.10g", cores->given);
    const char *plural = cores->given == 1 ? "" : "s";
    if (isnan(cores->used))
        TEXT_SET(words.text, "used ? of %s core%s", given.text, plural);
    else
        TEXT_SET(words.text, "used %.1f of %s core%s", cores->used, given.text, plural);
    return words;
}

void summary_print_threads(struct sheet *sheet, const struct summary *summary)
{
    const struct thread_use *use = &summary->threads;
    const struct thread_factors *factors = &use->factors;
    if (use->threads)
        sheet_say(sheet,
                  "Teams of %" PRId64 " threads ~%s = serial %s x balance %s x scheduling %s",
                  use->threads,
                  wording_percent(factors->serial * factors->balance * factors->scheduling).text,
                  wording_percent(factors->serial).text, wording_percent(factors->balance).text,
                  wording_percent(factors->scheduling).text);
    /* The text report says this in its heading instead. */
    if (sheet->format != SHEET_TEXT)
        sheet_say(sheet, "The job %s.", summary_word_cores(summary).text);
}

void summary_json_thread_factors(struct sheet *sheet, const struct summary *summary)
{
    const struct thread_use *use = &summary->threads;
    const struct thread_factors *factors = &use->factors;
    if (!use->threads)
        return;
    json_open(sheet->json, "threads", '{');
    json_count(sheet->json, "count", use->threads);
    json_real(sheet->json, "parallel", factors->serial * factors->balance * factors->scheduling);
    json_real(sheet->json, "serial", factors->serial);
    json_real(sheet->json, "balance", factors->balance);
    json_real(sheet->json, "scheduling", factors->scheduling);
    json_close(sheet->json, '}');
}

void summary_json_cores(struct sheet *sheet, const struct summary *summary)
{
    json_open(sheet->json, "cores", '{');
    json_real(sheet->json, "given", summary->cores.given);
    json_real(sheet->json, "used", summary->cores.used);
    json_close(sheet->json, '}');
}
