/* This file takes the place of the OTF2 export in a build without the OTF2 library. */
#include "tools/export/export.h"

bool export_otf2(struct export *export)
{
    return failure_set(
        &export->profile.trace->failure,
        "mpyprof was built without OTF2 3: install libopen-trace-format2-dev and build it again");
}
