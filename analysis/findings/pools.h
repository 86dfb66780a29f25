/* This module tells which other findings the findings about pools make needless. */
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/finding.h"

/*
 * Returns whether a finding only blames the messages or the sleeps by which a recorded pool hands
 * its tasks over. The program cannot change that library, and the findings about tasks say what it
 * can change.
 */
bool finding_blames_pool_library(const struct finding *finding, const struct evidence *evidence);
