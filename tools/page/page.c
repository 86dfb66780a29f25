#include "tools/page/page.h"

#include <stdio.h>
#include <string.h>

#define DATA_PLACE "@DATA@"

void page_begin(struct json *json, const char *markup)
{
    fwrite(markup, 1, (size_t)(strstr(markup, DATA_PLACE) - markup), stdout);
    json->compact = true;
    json_open(json, NULL, '{');
}

void page_end(struct json *json, const char *markup)
{
    json_close(json, '}');
    fputs(strstr(markup, DATA_PLACE) + strlen(DATA_PLACE), stdout);
}
