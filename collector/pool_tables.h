/* A rank's part in pools. */
#pragma once

#include "collector/rank_tables.h"

/* pools, submissions and tasks. */
rank_rows rank_rows_of_pools;
