#include "analysis/findings/calling_time.h"

#include "analysis/findings/assumptions.h"

#include <math.h>

void calling_time_add(struct finding *finding, const struct evidence *evidence)
{
    const struct user_line *line = &finding->wait_line;
    double line_s =
        user_lines_first(evidence->lines, line->rank, -1, user_lines_at_site, line->site).time_s;
    double each_s = ASSUMED_CALLING_S;
    /* A line's time leaves out MPI's, but not that of libc's calls on files. */
    if (finding->call->kind == FUNCTION_IO)
        line_s = fmax(line_s - finding->saving_s, 0);
    else if (finding->kind == FINDING_TINY_IO)
        each_s = ASSUMED_MPI_IO_CALLING_S;
    double calling_s = fmin(line_s, (double)finding->calls.count * each_s);
    finding->cure.lines[0] =
        (struct lightened_line){.site = line->site, .rank = line->rank, .work_s = calling_s};
    finding->saving_s += calling_s;
    finding->claim.site = line->site;
}
