/*
 * This file exports a trace in which the work of its GPUs has been derived once, for h5py and for
 * quicker reading.
 */
#include "analysis/devices/derived_trace.h"
#include "common/special_file.h"
#include "tools/export/export.h"

#include <stdio.h>

bool export_derived(struct export *export, struct trace *trace)
{
    if (!trace_version_has_devices(trace->facts.format_version))
        return failure_set(&trace->failure, "%s has no work of a GPU that is yet to be derived",
                           trace->path);
    if (strcmp(export->path, "-") == 0)
        return failure_set(&trace->failure, "a trace cannot be written to standard output");
    struct output *output = &export->output;
    output->signature.at_end = true;
    if (!special_file_check(export->path, &trace->failure) || !output_open(output, export->path))
        return false;
    if (derived_trace_write(trace, output->partial)) {
        fseek(stdout, 0, SEEK_END);
        fputs(output->signature.text, stdout);
    }
    return output_close(output);
}
