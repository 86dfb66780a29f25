/* This file words the finding about page faults. */
#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_page_faults(struct finding_text *text, const struct finding *finding)
{
    const struct page_fault_evidence *evidence = &finding->page_faults;
    TEXT_SET(text->evidence, "Page faults take about %s on rank %" PRId64,
             wording_seconds(evidence->repeated_s).text, finding->rank);
    if (finding->cause_line.site)
        TEXT_ADD(text->evidence, ", most at %s", wording_place(finding->cause_line.site).text);
    TEXT_ADD(text->evidence,
             ": freed memory goes back to the kernel and is faulted in again, %s for a peak of %s.",
             wording_bytes((double)evidence->touched_bytes).text,
             wording_bytes((double)evidence->peak_bytes).text);
    TEXT_SET(text->advice,
             "Reusing the arrays (out=, +=), or setting MALLOC_MMAP_MAX_=0 and "
             "MALLOC_TRIM_THRESHOLD_=4000000000, would save about %s.",
             wording_seconds(finding->saving_s).text);
}
