/*
 * This module charges the time that the widest runs lose against perfect scaling to the user's
 * lines and to the classes of time. The lines add up to the whole loss, and so do the classes. A
 * part that scales better than perfectly has a negative loss.
 */
#pragma once

#include "analysis/comparison/scaling.h"

/* One part of the runtime is measured with the fewest ranks and with the most. */
struct scaling_loss {
    double first_s; /* with the fewest ranks */
    double last_s;  /* with the most ranks */
    double lost_s;  /* against perfect scaling */
};

struct line_loss {
    const struct compared_line *line;
    struct scaling_loss loss;
    int cost_class; /* the class in which the line loses most */
};

struct lost_scaling {
    struct scaling_loss total;
    struct scaling_loss classes[COST_CLASSES];
    ARRAY(struct line_loss) lines; /* the largest loss first */
};

/* Returns false when out of memory. Free `lines.items` either way. */
bool lost_scaling_find(struct lost_scaling *lost, const struct scaling *scaling,
                       const struct runs *runs);
