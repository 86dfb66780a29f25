/*
 * This module finds a rank that lacks the preload, without a message that its program could
 * receive.
 */
#pragma once

#include <stdbool.h>

/* This is called at the job's start, when all ranks are alive. It sees this node only. */
bool preload_check_finds_missing(const char *library_mark);
