/* This module adds the rows about a rank's part in pools. */
#pragma once

#include "collector/rank_tables.h"

/* Fills the tables `pools`, `submissions` and `tasks`. */
rank_rows rank_rows_of_pools;
