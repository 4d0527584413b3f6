#include "triggers.h"

#include "human.h"

#include <allocbpf/units.h>

#define COOL_DOWN_NS (300 * NS_PER_S)

static double value_of(enum trigger_kind kind, const struct process_tally *tally)
{
    if (kind == TRIGGER_MEMORY)
        return percent_of(tally->used_bytes, tally->limit_bytes);
    return (double)(kind == TRIGGER_RSS     ? tally->resident_bytes
                    : kind == TRIGGER_PAUSE ? tally->longest_pause_ns
                                            : tally->bytes_per_s);
}

static void append_value(GString *text, enum trigger_kind kind, double value)
{
    if (kind == TRIGGER_MEMORY)
        g_string_append_printf(text, "%.3g%%", value);
    else if (kind == TRIGGER_PAUSE)
        g_string_append(text, human_time((uint64_t)value).text);
    else
        g_string_append_printf(text, "%s%s", human_bytes(value).text,
                               kind == TRIGGER_RATE ? "/s" : "");
}

char *triggers_check(const GArray *triggers, struct process_tally *tally, uint64_t segment)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t held = tally->holding;

    tally->holding = 0;
    tally->fired = tally->fired_in == segment ? tally->fired : 0;
    tally->fired_in = segment;
    for (guint i = 0; i < triggers->len; i++) {
        struct trigger trigger = g_array_index(triggers, struct trigger, i);
        double value = value_of(trigger.kind, tally);
        uint64_t bit = (uint64_t)(value > trigger.bound) << i;

        tally->holding |= trigger.kind == TRIGGER_PAUSE ? 0 : bit; /* each pause is news */
        if (!(bit & ~held & ~tally->fired))
            continue;
        tally->fired |= bit;
        g_string_append_printf(text, "%s%s was ", text->len ? ", and " : "",
                               trigger_names[trigger.kind]);
        append_value(text, trigger.kind, value);
        append_value(g_string_append(text, ", over the trigger's "), trigger.kind, trigger.bound);
    }
    tally->longest_pause_ns = 0;
    return text->len ? g_strdup(text->str) : NULL;
}

bool triggers_take_snapshot(struct process_tally *tally, uint64_t time_ns)
{
    if (tally->snapshot_ns && time_ns < tally->snapshot_ns + COOL_DOWN_NS)
        return false;
    tally->snapshot_ns = time_ns;
    return true;
}
