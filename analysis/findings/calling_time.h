/*
 * This module estimates the time that very many calls cost outside the calls themselves, on the
 * line that makes them.
 */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

/* Adds the line's time to the saving of a finding that has its line and its count of calls. */
void calling_time_add(struct finding *finding, const struct evidence *evidence);
