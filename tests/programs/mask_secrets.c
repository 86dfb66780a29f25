/*
 * This program masks its standard input as "text", "command" or "source", in a block of just the
 * input's size.
 */
#include "common/secrets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each input is preceded by its kind and its length, and each result is terminated. */
int main(void)
{
    char kind[16];
    size_t length;
    while (fread(kind, sizeof kind, 1, stdin) && fread(&length, sizeof length, 1, stdin)) {
        char *text = NULL;
        if (length < 1 << 20)
            text = calloc(length + 1, 1);
        if (!text)
            return 1;
        length = fread(text, 1, length, stdin);
        if (kind[0] == 'c')
            secrets_mask_command(text, length);
        else if (kind[0] == 's')
            secrets_mask_source(text);
        else
            secrets_mask(text);
        fwrite(text, 1, strlen(text) + 1, stdout);
        free(text);
    }
    return 0;
}
