/* Cells over time keep every amount once, and tell the last minute finely, however long the run is.
 */
#include "format/time_cells.h"
#include "tests/unit/check.h"

#include <math.h>

enum { SECOND = 1 << 30 };

static void check_run(int64_t seconds)
{
    struct time_cells cells = {0};
    time_cells_start(&cells, SECOND);
    for (int64_t second = 0; second < seconds; second++)
        time_cells_add(&cells, second * SECOND, (second + 1) * SECOND,
                       second < seconds - 10 ? 1 : 3);
    struct time_cell list[TIME_CELLS_WHOLE + TIME_CELLS_RECENT];
    int count = time_cells_list(&cells, list);
    double all = 0;
    double last_ten = 0;
    for (int i = 0; i < count; i++) {
        CHECK(list[i].from_ticks == (i ? list[i - 1].to_ticks : 0));
        all += list[i].amount;
        if (list[i].from_ticks >= (seconds - 10) * SECOND)
            last_ten += list[i].amount;
    }
    CHECK(count >= TIME_CELLS_WHOLE / 2 && list[count - 1].to_ticks == seconds * SECOND);
    CHECK(fabs(all - (double)(seconds + 20)) < 0.01 && fabs(last_ten - 30) < 0.01);
}

int main(void)
{
    check_run(12);
    check_run(129);
    check_run(1000);
    check_run(86400);
    return check_failures != 0;
}
