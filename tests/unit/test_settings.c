/* These tests check how settings are read, with nothing but libc. */
#include "common/rank_list.h"
#include "common/text.h"
#include "lib/settings/settings.h"
#include "tests/unit/check.h"

#include <string.h>

static struct settings *with(const char *variable)
{
    settings_read(&settings, (char *[]){(char *)variable, NULL});
    return &settings;
}

static void values_are_read_as_people_type_them(void)
{
    CHECK(with("A=1")->min_duration_ns == 50000 &&
          settings.max_timeline_bytes == SETTING_AUTOMATIC_SIZE);
    CHECK(with("MPYPROF_MIN_DURATION=0")->min_duration_ns == 0);
    CHECK(with("MPYPROF_MIN_DURATION= 1.5 MS\r")->min_duration_ns == 1500000);
    CHECK(with("MPYPROF_MIN_DURATION=1e-3s")->min_duration_ns == 1000000);
    CHECK(with("MPYPROF_MIN_DURATION=7\u00b5s")->min_duration_ns == 7000);
    CHECK(with("MPYPROF_MAX_TIMELINE=\"64 MiB\"")->max_timeline_bytes == 64 << 20);
    CHECK(with("MPYPROF_MAX_TIMELINE=4096")->max_timeline_bytes == 4096);
    CHECK(with("MPYPROF_QUIET=True")->quiet && !with("MPYPROF_QUIET=")->quiet);
    CHECK(rank_list_contains(with("MPYPROF_TIMELINE_RANKS=0 - 3, 64")->timeline_ranks, 64));
    CHECK(rank_list_contains(settings.timeline_ranks, 2) &&
          !rank_list_contains(settings.timeline_ranks, 4));
    CHECK(!settings.warnings[0]);
}

static void bad_values_warn_and_keep_the_default(void)
{
    static const char *const bad[] = {"MPYPROF_MIN_DURATION=5",     "MPYPROF_MIN_DURATION=-1s",
                                      "MPYPROF_MIN_DURATION=1e99s", "MPYPROF_MIN_DURATION=1,5ms",
                                      "MPYPROF_MAX_TIMELINE=lots",  "MPYPROF_TIMELINE_RANKS=3-1",
                                      "MPYPROF_MODE=fast"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK(strstr(with(bad[i])->warnings, "is not valid"));
        CHECK(settings.min_duration_ns == 50000 && settings.mode == MODE_TRACE);
    }
    CHECK(strstr(with("MYPROF_OUTPUT=a")->warnings, "did you mean MPYPROF_OUTPUT?"));
    CHECK(strstr(with("mpyprof_quiet=1")->warnings, "did you mean MPYPROF_QUIET?"));
    CHECK(!with("MPICH_OUTPUT=a")->warnings[0]);
}

static void text_is_made_printable(void)
{
    char text[32];
    text_printable(text, sizeof text, "a\033\xff\u00e9\xc0\x80");
    CHECK(strcmp(text, "a\\x1b\\xff\u00e9\\xc0\\x80") == 0);
    rank_list_format(text, sizeof text, (bool[]){true, true, true, false, true}, 5);
    CHECK(strcmp(text, "0-2,4") == 0);
}

int main(void)
{
    values_are_read_as_people_type_them();
    bad_values_warn_and_keep_the_default();
    text_is_made_printable();
    return check_failures != 0;
}
