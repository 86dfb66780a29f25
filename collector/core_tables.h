/* This module adds a rank's rows to the tables `cores` and `thread_work`. */
#pragma once

#include "collector/rank_tables.h"

rank_rows rank_rows_of_cores;
