#include "tools/export/perfetto_packets.h"

#include "tools/export/export.h"

#include <stdio.h>

/* These are the field numbers and values of perfetto_trace.proto, by message. */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60
};
enum { STATE_CLEARED = 1, STATE_NEEDED = 2 };
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8
};
enum { OWNER_PID = 1, THREAD_TID = 2, THREAD_NAME = 5, PROCESS_NAME = 6 };
enum {
    EVENT_CATEGORY = 3,
    EVENT_ARGUMENT = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_NAME = 23,
    EVENT_VALUE = 30,
    EVENT_PLACE = 34,
    EVENT_FLOW = 47,
    EVENT_FLOW_END = 48
};
enum { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };
enum { ARGUMENT_INTEGER = 4, ARGUMENT_TEXT = 6, ARGUMENT_NAME = 10 };
enum { INTERNED_CATEGORY = 1, INTERNED_NAME = 2, INTERNED_PLACE = 4 };
enum { ENTRY_ID = 1, ENTRY_TEXT = 2, PLACE_LINE = 4 };

/*
 * A slice's category is its function's kind. The first packet names this many kinds, and then the
 * signature, so that a trace's export stays the same as kinds are added. Later kinds are named when
 * they are used.
 */
enum { FIRST_CATEGORIES = 10 };

static int64_t category_of(const struct function_profile *function)
{
    if ((unsigned)function->kind < FIRST_CATEGORIES)
        return function->kind;
    return FIRST_CATEGORIES + 1 + function->id;
}

/* Returns the start of the packet's one message. */
static size_t open_packet(struct protobuf *packet, unsigned field, int flags)
{
    packet->size = 0;
    protobuf_open(packet, TRACE_PACKET);
    protobuf_number(packet, PACKET_SEQUENCE, 1);
    if (flags)
        protobuf_number(packet, PACKET_FLAGS, flags);
    return protobuf_open(packet, field);
}

static void send_packet(struct protobuf *packet)
{
    enum { CONTENT_START = 3 };
    protobuf_close(packet, CONTENT_START);
    fwrite_unlocked(packet->bytes, 1, packet->size, stdout);
}

static void intern(struct protobuf *packet, unsigned table, int64_t id, const char *text,
                   int64_t line)
{
    size_t entry = protobuf_open(packet, table);
    protobuf_number(packet, ENTRY_ID, id + 1);
    protobuf_text(packet, ENTRY_TEXT, text);
    if (table == INTERNED_PLACE)
        protobuf_number(packet, PLACE_LINE, line);
    protobuf_close(packet, entry);
}

bool perfetto_begin(struct perfetto *perfetto, const char *signature)
{
    struct protobuf *packet = &perfetto->packet;
    size_t interned = open_packet(packet, PACKET_INTERNED, STATE_CLEARED);
    intern(packet, INTERNED_CATEGORY, FIRST_CATEGORIES, signature, 0);
    for (int kind = 0; kind < FIRST_CATEGORIES; kind++)
        intern(packet, INTERNED_CATEGORY, kind, function_kind(kind)->name, 0);
    protobuf_close(packet, interned);
    send_packet(packet);
    perfetto->interned = calloc(perfetto->profile->function_rows.count + 1, sizeof(bool));
    return perfetto->interned || trace_out_of_memory(perfetto->profile->trace);
}

static void intern_function(struct perfetto *perfetto, const struct function_profile *function)
{
    struct protobuf *packet = &perfetto->packet;
    if (perfetto->interned[function->id])
        return;
    perfetto->interned[function->id] = true;
    size_t interned = open_packet(packet, PACKET_INTERNED, STATE_NEEDED);
    intern(packet, INTERNED_NAME, function->id, export_printable(function->name).text, 0);
    if (category_of(function) > FIRST_CATEGORIES)
        intern(packet, INTERNED_CATEGORY, category_of(function),
               function_kind(function->kind)->name, 0);
    if (function->file[0])
        intern(packet, INTERNED_PLACE, function->id, export_printable(function->file).text,
               function->line);
    protobuf_close(packet, interned);
    send_packet(packet);
}

void perfetto_owner(struct perfetto *perfetto, int64_t track, int64_t pid, int64_t tid,
                    const char *name)
{
    struct protobuf *packet = &perfetto->packet;
    size_t descriptor = open_packet(packet, PACKET_TRACK, 0);
    protobuf_number(packet, TRACK_UUID, track);
    size_t owner = protobuf_open(packet, tid ? TRACK_THREAD : TRACK_PROCESS);
    protobuf_number(packet, OWNER_PID, pid);
    if (tid)
        protobuf_number(packet, THREAD_TID, tid);
    protobuf_text(packet, tid ? THREAD_NAME : PROCESS_NAME, export_printable(name).text);
    protobuf_close(packet, owner);
    protobuf_close(packet, descriptor);
    send_packet(packet);
}

void perfetto_track(struct perfetto *perfetto, int64_t track, int64_t parent, const char *name,
                    bool is_counter)
{
    struct protobuf *packet = &perfetto->packet;
    size_t descriptor = open_packet(packet, PACKET_TRACK, 0);
    protobuf_number(packet, TRACK_UUID, track);
    protobuf_number(packet, TRACK_PARENT, parent);
    protobuf_text(packet, TRACK_NAME, export_printable(name).text);
    if (is_counter)
        protobuf_close(packet, protobuf_open(packet, TRACK_COUNTER));
    protobuf_close(packet, descriptor);
    send_packet(packet);
}

static size_t open_event(struct protobuf *packet, int type, int64_t track)
{
    size_t event = open_packet(packet, PACKET_EVENT, STATE_NEEDED);
    protobuf_number(packet, EVENT_TYPE, type);
    protobuf_number(packet, EVENT_TRACK, track);
    return event;
}

static void send_event(struct perfetto *perfetto, size_t event, int64_t at_ns,
                       const struct perfetto_argument *arguments)
{
    struct protobuf *packet = &perfetto->packet;
    for (; arguments && arguments->name; arguments++) {
        size_t argument = protobuf_open(packet, EVENT_ARGUMENT);
        protobuf_text(packet, ARGUMENT_NAME, arguments->name);
        if (arguments->text)
            protobuf_text(packet, ARGUMENT_TEXT, arguments->text);
        else
            protobuf_number(packet, ARGUMENT_INTEGER, arguments->value);
        protobuf_close(packet, argument);
    }
    protobuf_close(packet, event);
    int64_t timestamp_ns = 0;
    if (at_ns > perfetto->zero_ns)
        timestamp_ns = at_ns - perfetto->zero_ns;
    protobuf_number(packet, PACKET_TIMESTAMP, timestamp_ns);
    send_packet(packet);
}

void perfetto_enter(struct perfetto *perfetto, int64_t track, int64_t at_ns,
                    const struct function_profile *function, const struct function_profile *place,
                    const struct perfetto_argument *arguments)
{
    struct protobuf *packet = &perfetto->packet;
    if (!place)
        place = function;
    intern_function(perfetto, function);
    intern_function(perfetto, place);
    size_t event =
        open_event(packet, function->traits & TRAIT_INSTANT ? TYPE_INSTANT : TYPE_BEGIN, track);
    protobuf_number(packet, EVENT_NAME_ID, function->id + 1);
    protobuf_number(packet, EVENT_CATEGORY, category_of(function) + 1);
    if (place->file[0])
        protobuf_number(packet, EVENT_PLACE, place->id + 1);
    send_event(perfetto, event, at_ns, arguments);
}

void perfetto_enter_note(struct perfetto *perfetto, int64_t track, int64_t at_ns, const char *note)
{
    size_t event = open_event(&perfetto->packet, TYPE_BEGIN, track);
    protobuf_text(&perfetto->packet, EVENT_NAME, note);
    send_event(perfetto, event, at_ns, NULL);
}

void perfetto_leave(struct perfetto *perfetto, int64_t track, int64_t at_ns)
{
    send_event(perfetto, open_event(&perfetto->packet, TYPE_END, track), at_ns, NULL);
}

void perfetto_count(struct perfetto *perfetto, int64_t track, int64_t at_ns, int64_t value)
{
    size_t event = open_event(&perfetto->packet, TYPE_COUNTER, track);
    protobuf_number(&perfetto->packet, EVENT_VALUE, value);
    send_event(perfetto, event, at_ns, NULL);
}

void perfetto_flow(struct perfetto *perfetto, int64_t track, int64_t at_ns, uint64_t flow,
                   bool ends, const struct perfetto_argument *arguments)
{
    size_t event = open_event(&perfetto->packet, TYPE_INSTANT, track);
    protobuf_text(&perfetto->packet, EVENT_NAME, ends ? "received" : "sent");
    protobuf_fixed(&perfetto->packet, ends ? EVENT_FLOW_END : EVENT_FLOW, flow);
    send_event(perfetto, event, at_ns, arguments);
}

void perfetto_link(struct perfetto *perfetto, int64_t track, int64_t at_ns, uint64_t flow)
{
    size_t event = open_event(&perfetto->packet, TYPE_INSTANT, track);
    protobuf_text(&perfetto->packet, EVENT_NAME, "launch");
    protobuf_fixed(&perfetto->packet, EVENT_FLOW, flow);
    send_event(perfetto, event, at_ns, NULL);
}
