/* This program exits with 0 if PAPI counts the named event here. It uses nothing of mpyprof's. */
#include <papi.h>

int main(int argc, char **argv)
{
    int events = PAPI_NULL;
    long long count;
    return !(argc == 2 && PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT &&
             PAPI_create_eventset(&events) == PAPI_OK &&
             PAPI_add_named_event(events, argv[1]) == PAPI_OK && PAPI_start(events) == PAPI_OK &&
             PAPI_stop(events, &count) == PAPI_OK);
}
