#include "common/file.h"
#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_tiny_io(struct finding_text *text, const struct finding *finding)
{
    bool reads = strstr(finding->call->name, "read");
    TEXT_SET(text->evidence, "Rank %" PRId64 " makes %s tiny %s, of %s on average, in %s.",
             finding->rank, wording_count(finding->count).text, reads ? "reads" : "writes",
             wording_bytes((double)finding->bytes_each).text, finding_where(finding).text);
    TEXT_SET(text->advice, "%s more at once%s would save about %s.", reads ? "Reading" : "Writing",
             finding->call->kind == FUNCTION_IO          ? ", or through a buffer,"
             : finding_call_is_collective(finding->call) ? ""
                                                         : ", or collectively,",
             wording_seconds(finding->saving_s).text);
}

static struct words name_of(const struct finding *finding)
{
    const char *path = finding->file->path;
    return text_ends_with(path, FOLDED_FILES_SUFFIX) ? wording_path(path, 40)
                                                     : wording_fit(path_base(path), 32);
}

void word_serial_io(struct finding_text *text, const struct finding *finding)
{
    const int64_t *sums = finding->file->slowest.of;
    bool writes = sums[FILE_WRITTEN_BYTES] >= sums[FILE_READ_BYTES];
    TEXT_SET(
        text->evidence, "Rank %" PRId64 " alone %s %s (%s) while the others wait %s, most in %s.",
        finding->rank, writes ? "writes" : "reads",
        wording_bytes((double)sums[writes ? FILE_WRITTEN_BYTES : FILE_READ_BYTES]).text,
        name_of(finding).text, wording_seconds(finding->wait_s).text, finding_where(finding).text);
    TEXT_SET(text->advice, "%s in parallel would save about %s, and in the background about %s.",
             writes ? "Writing" : "Reading", wording_seconds(finding->balancing_s).text,
             wording_seconds(finding->saving_s).text);
}

void word_shared_reads(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Every rank reads all of %s: %s each, in up to %s.",
             name_of(finding).text, wording_bytes((double)finding->file->least_read_bytes).text,
             wording_seconds(file_sums_s(&finding->file->slowest)).text);
    TEXT_SET(text->advice,
             "Reading a part on each rank, and sharing what is needed, would save about %s.",
             wording_seconds(finding->saving_s).text);
}

void word_metadata_storm(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Rank %" PRId64 " opens or looks up files %s times%s, which takes %s.",
             finding->rank, wording_count(finding->count).text,
             finding->import_s ? " to import modules" : "",
             wording_seconds(finding->saving_s).text);
    TEXT_SET(text->advice, "%s would save about %s.",
             finding->import_s ? "An environment on the nodes' own disks, or in one image,"
                               : "Fewer and larger files, or keeping them open,",
             wording_seconds(finding->saving_s).text);
}

void word_frequent_fsync(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence, "Rank %" PRId64 " forces %s to the disk %s times, with fsync.",
             finding->rank, name_of(finding).text,
             wording_count(finding->file->slowest.of[FILE_SYNCS]).text);
    TEXT_SET(text->advice, "Doing so once, at the end, would save about %s.",
             wording_seconds(finding->saving_s).text);
}
