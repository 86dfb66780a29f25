#include "sources/sampler/frame_walk.h"

#include "common/map.h"
#include "common/safe_read.h"

enum { MOST_RULES = 1 << 14, ENTRY_BYTES = 2048, MOST_SAVED_STATES = 4, SEARCHED_WORDS = 512 };
enum { CONFIRMING_STEPS = 3 };

/* DWARF's instructions for call frames. The last three hold an operand in their low six bits. */
enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

/*
 * A rule says how to find the caller. A frame's base is the caller's stack pointer. A rule fits a
 * map's value.
 */
struct rule {
    uint32_t base_offset;
    uint8_t frame_slot;  /* words below the base at which the frame pointer is saved, or 0 */
    uint8_t return_slot; /* words below the base at which the return address is saved, or 0 */
    uint8_t base_register;
    uint8_t is_known;
};

/* An entry of .eh_frame, as it is read. */
struct entry {
    uint8_t bytes[ENTRY_BYTES];
    size_t size_bytes;
    size_t position;
};

struct evaluation {
    uint64_t code_unit_bytes;
    uint64_t return_register;
    uint64_t wanted_offset; /* within the function */
    uint64_t offset;
    struct rule rule;
    struct rule saved[MOST_SAVED_STATES];
    size_t saved_count;
};

static struct map rules;

void frame_walk_forget(void)
{
    map_free(&rules);
}

/* The position is left after the length. */
static bool read_entry(struct entry *entry, uintptr_t address)
{
    uint32_t length;
    size_t got = safe_read_some(entry->bytes, address, sizeof entry->bytes);
    if (got < sizeof length)
        return false;
    memcpy(&length, entry->bytes, sizeof length);
    entry->position = sizeof length;
    entry->size_bytes = sizeof length + (size_t)length;
    if (entry->size_bytes > got)
        entry->size_bytes = got;
    return true;
}

static uint64_t read_fixed(struct entry *entry, size_t size_bytes)
{
    uint64_t value = 0;
    if (entry->position + size_bytes <= entry->size_bytes)
        memcpy(&value, entry->bytes + entry->position, size_bytes);
    entry->position += size_bytes;
    return value;
}

/* A number in LEB128. */
static uint64_t read_varying(struct entry *entry)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint64_t byte = read_fixed(entry, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

/* Both architectures' compilers count the offsets of saved registers in words. */
static bool save_register(struct evaluation *evaluation, uint64_t number, uint64_t slot)
{
    if (number == REGISTER_FRAME)
        evaluation->rule.frame_slot = (uint8_t)slot;
    else if (number == evaluation->return_register)
        evaluation->rule.return_slot = (uint8_t)slot;
    else
        return true;
    return slot <= UINT8_MAX;
}

static bool advance(struct evaluation *evaluation, uint64_t units)
{
    evaluation->offset += units * evaluation->code_unit_bytes;
    return true;
}

/* Returns false for an instruction that is not supported. */
static bool evaluate_one(struct evaluation *evaluation, struct entry *entry)
{
    struct rule *rule = &evaluation->rule;
    uint64_t code = read_fixed(entry, 1);
    uint64_t operand = code & CFA_OPERAND_MASK;
    switch (code > CFA_OPERAND_MASK ? code - operand : code) {
    case CFA_NOP:
        return true;
    case CFA_ADVANCE:
        return advance(evaluation, operand);
    case CFA_ADVANCE_1:
        return advance(evaluation, read_fixed(entry, 1));
    case CFA_ADVANCE_2:
        return advance(evaluation, read_fixed(entry, 2));
    case CFA_ADVANCE_4:
        return advance(evaluation, read_fixed(entry, 4));
    case CFA_OFFSET:
        return save_register(evaluation, operand, read_varying(entry));
    case CFA_OFFSET_EXTENDED:
        operand = read_varying(entry);
        return save_register(evaluation, operand, read_varying(entry));
    case CFA_RESTORE:
        return save_register(evaluation, operand, 0);
    case CFA_RESTORE_EXTENDED:
        return save_register(evaluation, read_varying(entry), 0);
    case CFA_REMEMBER_STATE:
        if (evaluation->saved_count == MOST_SAVED_STATES)
            return false;
        evaluation->saved[evaluation->saved_count++] = *rule;
        return true;
    case CFA_RESTORE_STATE:
        if (!evaluation->saved_count)
            return false;
        *rule = evaluation->saved[--evaluation->saved_count];
        return true;
    case CFA_DEFINE:
        rule->base_register = (uint8_t)read_varying(entry);
        rule->base_offset = (uint32_t)read_varying(entry);
        return true;
    case CFA_DEFINE_REGISTER:
        rule->base_register = (uint8_t)read_varying(entry);
        return true;
    case CFA_DEFINE_OFFSET:
        rule->base_offset = (uint32_t)read_varying(entry);
        return true;
    case CFA_ARGUMENTS_SIZE:
        read_varying(entry);
        return true;
    default:
        return false;
    }
}

static bool evaluate(struct evaluation *evaluation, struct entry *entry)
{
    while (entry->position < entry->size_bytes && evaluation->offset <= evaluation->wanted_offset)
        if (!evaluate_one(evaluation, entry))
            return false;
    return true;
}

/* Reads the entry that many functions share, and evaluates its instructions. */
static bool evaluate_common(struct evaluation *evaluation, uintptr_t address)
{
    struct entry entry;
    if (!read_entry(&entry, address))
        return false;
    entry.position += sizeof(uint32_t) + 1; /* its id and version */
    if (read_fixed(&entry, 1) != 'z')
        return false;
    while (read_fixed(&entry, 1))
        continue;
    evaluation->code_unit_bytes = read_varying(&entry);
    read_varying(&entry);
    evaluation->return_register = read_varying(&entry);
    uint64_t augmentation_bytes = read_varying(&entry);
    entry.position += augmentation_bytes;
    return evaluate(evaluation, &entry);
}

static struct rule find_rule(struct library *library, uintptr_t address)
{
    struct unwind_entry function;
    struct entry entry;
    if (!libraries_find_unwind_entry(library, address, &function) ||
        !read_entry(&entry, function.description))
        return (struct rule){0};
    uintptr_t common = function.description + entry.position;
    common -= read_fixed(&entry, sizeof(uint32_t));
    entry.position += 2 * sizeof(uint32_t); /* the function's start and size */
    uint64_t augmentation_bytes = read_varying(&entry);
    entry.position += augmentation_bytes;
    struct evaluation evaluation = {.wanted_offset = address - function.start};
    if (!evaluate_common(&evaluation, common) || !evaluate(&evaluation, &entry))
        return (struct rule){0};
    return evaluation.rule;
}

static struct rule rule_at(struct library *library, uintptr_t address)
{
    _Static_assert(sizeof(struct rule) == sizeof(uint64_t), "a rule must fit a map's value");
    uint64_t packed = map_get(&rules, address);
    struct rule rule;
    memcpy(&rule, &packed, sizeof rule);
    if (rule.is_known)
        return rule;
    rule = find_rule(library, address);
    rule.is_known = true;
    memcpy(&packed, &rule, sizeof packed);
    map_put_in_cache(&rules, address, packed, MOST_RULES);
    return rule;
}

/* Returns 0 if the word was not copied. */
static uintptr_t word_at(const struct stack_top *top, uintptr_t address)
{
    size_t index = (address - top->registers.values[REGISTER_STACK]) / sizeof *top->words;
    if (index >= top->word_count)
        return 0;
    return top->words[index];
}

static void return_to(struct frame_walk *walk, uintptr_t return_address, uintptr_t stack)
{
    walk->address = return_address - 1;
    walk->library = libraries_find(walk->address);
    walk->stack = stack;
    walk->link = 0;
}

struct frame_walk frame_walk_begin(const struct stack_top *top)
{
    const uint64_t *values = top->registers.values;
    struct frame_walk walk = {.top = top,
                              .address = values[REGISTER_COUNTER],
                              .library = libraries_find(values[REGISTER_COUNTER]),
                              .stack = values[REGISTER_STACK],
                              .frame = values[REGISTER_FRAME]};
#if !defined(__x86_64__)
    walk.link = values[REGISTER_LINK];
#endif
    return walk;
}

bool frame_walk_step(struct frame_walk *walk)
{
    if (!walk->library)
        return false;
    struct rule rule = rule_at(walk->library, walk->address);
    uintptr_t base = rule.base_offset;
    if (rule.base_register == REGISTER_STACK)
        base += walk->stack;
    else if (rule.base_register == REGISTER_FRAME && walk->frame)
        base += walk->frame;
    else
        return false;
    uintptr_t return_address = walk->link;
    if (rule.return_slot)
        return_address = word_at(walk->top, base - rule.return_slot * sizeof(uint64_t));
    if (!return_address || base < walk->stack)
        return false;
    /* An epilogue may have restored the frame pointer already, from below the stack pointer. */
    uintptr_t frame_place = base - rule.frame_slot * sizeof(uint64_t);
    if (rule.frame_slot && frame_place >= walk->stack)
        walk->frame = word_at(walk->top, frame_place);
    return_to(walk, return_address, base);
    return true;
}

/* A function has a frame where it makes a call. A pointer to a function follows no such place. */
static bool may_be_return_address(uintptr_t word)
{
    struct library *library = libraries_find(word - 1);
    if (!library)
        return false;
    struct rule rule = rule_at(library, word - 1);
    return rule.return_slot && rule.base_offset > sizeof(uint64_t);
}

/* The callers of an address that an earlier call has left behind have been overwritten since. */
static bool has_callers(struct frame_walk walk)
{
    for (int step = 0; step < CONFIRMING_STEPS; step++) {
        if (!frame_walk_step(&walk))
            return false;
        if (!walk.library || !may_be_return_address(walk.address + 1))
            return false;
    }
    return true;
}

bool frame_walk_search(struct frame_walk *walk, bool (*is_wanted)(const struct library *))
{
    enum { LOWEST_ADDRESS = 1 << 16, ADDRESS_BITS = 56 };
    for (size_t i = 0; i < SEARCHED_WORDS; i++) {
        uintptr_t place = walk->stack + i * sizeof(uint64_t);
        uintptr_t word = word_at(walk->top, place);
        if (word < LOWEST_ADDRESS || word >> ADDRESS_BITS || !may_be_return_address(word))
            continue;
        struct frame_walk found = {.top = walk->top};
        return_to(&found, word, place + sizeof(uint64_t));
        if (is_wanted(found.library) || has_callers(found)) {
            *walk = found;
            return true;
        }
    }
    return false;
}
