/*
 * This module holds the manual's page on findings, docs/findings.md, which is compiled in so that
 * an installation can explain a finding without the source tree or a network. A kind's section
 * runs from the heading "### kind" to the next heading. It has only paragraphs and fenced code.
 */
#pragma once

#include "analysis/findings/kinds.h"
#include "common/text.h"
#include "tools/json.h"

/*
 * Prints the sections on a list of kinds with commas between them. The word "list" prints the names
 * of all kinds. If a name is unknown, this prints nothing and describes the failure.
 */
bool manual_print_sections(const char *names, struct failure *failure);

/* Writes a kind's section as a list of blocks, each of which has a `text` and the flag `code`. */
void manual_json_section(struct json *json, const char *key, enum finding_kind kind);
