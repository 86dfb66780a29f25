/*
 * This module keeps in the spool which of the filters' patterns have matched, so that the rest get
 * a warning.
 */
#pragma once

/* This is called for each new spool. */
void filter_use_start(void);
