/* This file words the findings about files. */
#include "common/file.h"
#include "tools/summary/findings/words.h"

#include <inttypes.h>

/* Returns a further way to batch the tiny calls, as a clause within the advice. */
static const char *other_way_to_batch(const struct function_profile *call)
{
    if (call->kind == FUNCTION_IO)
        return ", or through a buffer,";
    if (finding_call_is_collective(call))
        return "";
    return ", or collectively,";
}

void word_tiny_io(struct finding_text *text, const struct finding *finding)
{
    bool reads = strstr(finding->call->name, "read");
    TEXT_SET(text->evidence, "Rank %" PRId64 " makes %s tiny %s, of %s on average, in %s.",
             finding->rank, wording_count(finding->calls.count).text, reads ? "reads" : "writes",
             wording_bytes((double)finding->calls.bytes_each).text, finding_where(finding).text);
    TEXT_SET(text->advice, "%s more at once%s would save about %s.", reads ? "Reading" : "Writing",
             other_way_to_batch(finding->call), wording_seconds(finding->saving_s).text);
}

static struct words name_of(const struct file_row *file)
{
    const char *path = file->path;
    if (text_ends_with(path, FOLDED_FILES_SUFFIX))
        return wording_path(path, 40);
    return wording_fit(path_base(path), 32);
}

void word_serial_io(struct finding_text *text, const struct finding *finding)
{
    const int64_t *sums = finding->imbalance.file->slowest.of;
    bool writes = sums[FILE_WRITTEN_BYTES] >= sums[FILE_READ_BYTES];
    int64_t size_bytes = writes ? sums[FILE_WRITTEN_BYTES] : sums[FILE_READ_BYTES];
    TEXT_SET(text->evidence,
             "Rank %" PRId64 " alone %s %s (%s) while the others wait %s, most in %s.",
             finding->rank, writes ? "writes" : "reads", wording_bytes((double)size_bytes).text,
             name_of(finding->imbalance.file).text, wording_seconds(finding->wait_s).text,
             finding_where(finding).text);
    TEXT_SET(text->advice, "%s in parallel would save about %s, and in the background about %s.",
             writes ? "Writing" : "Reading",
             wording_seconds(summary_advised_saving_s(finding)).text,
             wording_seconds(finding->saving_s).text);
}

void word_shared_reads(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Every rank reads all of %s: %s each, in up to %s.",
             name_of(finding->file.row).text,
             wording_bytes((double)finding->file.row->least_read_bytes).text,
             wording_seconds(file_sums_s(&finding->file.row->slowest)).text);
    TEXT_SET(text->advice,
             "Reading a part on each rank, and sharing what is needed, would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_repeated_reads(struct finding_text *text, const struct finding *finding)
{
    const struct file_row *file = finding->file.row;
    TEXT_SET(text->evidence, "Rank %" PRId64 " reads %s again and again: %s in all, in %s opens.",
             finding->rank, name_of(file).text,
             wording_bytes((double)file->slowest.of[FILE_READ_BYTES]).text,
             wording_count(file->slowest.of[FILE_OPENS]).text);
    TEXT_SET(text->advice, "Reading it once, and keeping the result, would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_metadata_storm(struct finding_text *text, const struct finding *finding)
{
    const int64_t *sums = finding->file.row->slowest.of;
    TEXT_SET(text->evidence, "Rank %" PRId64 " opens or looks up files %s times%s, which takes %s.",
             finding->rank, wording_count(sums[FILE_OPENS] + sums[FILE_STATS]).text,
             finding->file.of_imports ? " to import modules" : "",
             wording_seconds(finding->file.time_s).text);
    TEXT_SET(text->advice, "%s would save about %s.",
             finding->file.of_imports ? "An environment on the nodes' own disks, or in one image,"
                                      : "Fewer and larger files, or keeping them open,",
             wording_seconds(finding->saving_s).text);
}

void word_frequent_fsync(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Rank %" PRId64 " forces %s to the disk %s times, with fsync.",
             finding->rank, name_of(finding->file.row).text,
             wording_count(finding->file.row->slowest.of[FILE_SYNCS]).text);
    TEXT_SET(text->advice, "Doing so once, at the end, would save about %s.",
             wording_seconds(finding->saving_s).text);
}
