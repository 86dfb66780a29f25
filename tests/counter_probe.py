"""What this machine can count. PAPI itself is asked, so broken counters cannot cause a skip."""

import functools

from harness import ENV, compiled, succeeds

HAS_PMU = succeeds("sh", "-c", "ls /sys/bus/event_source/devices | grep -Eq '^(cpu|armv8)'")

# Debian's PAPI turns software events off on a CPU that is newer than its libpfm.
NEWER_PAPI = ENV / "papi"


@functools.cache
def counts_software_events():
    options = (f"-isystem{NEWER_PAPI}/include", f"-L{NEWER_PAPI}/lib", "-lpapi")
    probe = compiled("papi_probe.c", *options, f"-Wl,-rpath,{NEWER_PAPI}/lib", compiler="cc")
    return succeeds(probe, "perf::TASK-CLOCK")


@functools.cache
def counts_flops(presets=("PAPI_DP_OPS", "PAPI_SP_OPS", "PAPI_FP_OPS")):
    probe = compiled("papi_probe.c", "-lpapi", compiler="cc")
    return any(succeeds(probe, preset) for preset in presets)
