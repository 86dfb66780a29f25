#include "tools/stack_text.h"

#include "common/rank_list.h"

#include <stdio.h>

struct words stack_text_ranks(const bool *members, const struct profile *profile)
{
    char list[48];
    struct words words;
    rank_list_format(list, sizeof list, members, (size_t)profile->facts.ranks);
    TEXT_SET(words.text, "%s %s", strpbrk(list, ",-") ? "ranks" : "rank", list);
    return words;
}

void stack_text_print_calls(const call_stack *stack, size_t most_frames)
{
    size_t skipped = 0;
    if (stack->count > most_frames)
        skipped = stack->count - most_frames;
    for (size_t i = skipped; i < stack->count; i++)
        printf("  %s%s\n", skipped && i == skipped ? "... " : "",
               wording_function(stack->items[i], 90).text);
}

void stack_text_print_line(const char *words, const struct function_profile *line)
{
    printf("    %s %s %s\n", words, wording_place(line).text,
           wording_fit(line->name + strspn(line->name, " \t"), 56).text);
}
