#include "tools/summary/findings/words.h"

#include <inttypes.h>

void word_too_many_threads(struct finding_text *text, const struct finding *finding)
{
    TEXT_SET(text->evidence,
             "The ranks on rank %" PRId64 "'s node run %" PRId64 " BLAS threads on %" PRId64
             " cores.",
             finding->rank, finding->machine.threads, finding->machine.cores);
    TEXT_SET(text->advice,
             "A lower OMP_NUM_THREADS or OPENBLAS_NUM_THREADS would save about %s, and "
             "more if idle threads spin.",
             wording_seconds(finding->saving_s).text);
}
