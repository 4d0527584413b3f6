#include "extension.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#define MAX_FIELDS 9

enum field_type {
    FIELD_U64,
    FIELD_INT,
    FIELD_BOOL,
    FIELD_DOUBLE,
    FIELD_TEXT,
};

struct field {
    const char *key;
    enum field_type type;
    size_t offset;
};

#define AT(member) offsetof(struct event, member)

/* The writer and the reader share this one description. Released keys keep their meaning. */
static const struct extension {
    const char *name;
    enum event_kind kind;
    struct field fields[MAX_FIELDS + 1];
} extensions[] = {
    {"alloc",
     EVENT_ALLOC,
     {{"n", FIELD_U64, AT(alloc.count)}, {"samples", FIELD_U64, AT(alloc.samples)}}},
    {"file",
     EVENT_SETTINGS,
     {
         {"overhead", FIELD_DOUBLE, AT(settings.overhead_percent)},
         {"launch", FIELD_BOOL, AT(settings.is_launch)},
         {"machine", FIELD_BOOL, AT(settings.is_whole_machine)},
         {"hz", FIELD_INT, AT(settings.cpu_hz)},
         {"piece", FIELD_U64, AT(settings.segment)},
         {"origin_ns", FIELD_U64, AT(settings.origin_ns)},
     }},
    {"call",
     EVENT_CALL,
     {{"cost_ns", FIELD_U64, AT(call.cost_ns)},
      {"off_ns", FIELD_U64, AT(call.off_ns)},
      {"step", FIELD_INT, AT(call.step)}}},
    {"wait",
     EVENT_WAIT,
     {{"type", FIELD_INT, AT(wait.type)},
      {"stack", FIELD_INT, AT(wait.stack)},
      {"ns", FIELD_U64, AT(wait.ns)}}},
    {"ended",
     EVENT_WINDOW_END,
     {{"id", FIELD_TEXT, AT(window.id)}, {"begin_ns", FIELD_U64, AT(window.begin_ns)}}},
    {"shot", EVENT_SNAPSHOT_END, {{"partial", FIELD_BOOL, AT(is_partial)}}},
    {"stack",
     EVENT_STACK,
     {{"id", FIELD_INT, AT(stack.id)},
      {"caller", FIELD_INT, AT(stack.caller)},
      {"method", FIELD_INT, AT(stack.method)}}},
    {"cause",
     EVENT_GC_CAUSE,
     {{"generation", FIELD_INT, AT(cause.generation)},
      {"stack", FIELD_INT, AT(cause.stack)},
      {"reason", FIELD_TEXT, AT(cause.reason)}}},
    {"large",
     EVENT_LARGE,
     {{"type", FIELD_INT, AT(alloc.type)},
      {"stack", FIELD_INT, AT(alloc.stack)},
      {"bytes", FIELD_U64, AT(alloc.bytes)},
      {"n", FIELD_U64, AT(alloc.count)},
      {"samples", FIELD_U64, AT(alloc.samples)}}},
    {"fate",
     EVENT_OUTCOME,
     {{"is", FIELD_INT, AT(outcome.outcome)},
      {"type", FIELD_INT, AT(outcome.objects.type)},
      {"stack", FIELD_INT, AT(outcome.objects.stack)},
      {"bytes", FIELD_U64, AT(outcome.objects.bytes)},
      {"n", FIELD_U64, AT(outcome.objects.count)},
      {"samples", FIELD_U64, AT(outcome.objects.samples)},
      {"live", FIELD_BOOL, AT(outcome.was_live)},
      {"generation", FIELD_INT, AT(outcome.generation)},
      {"age_ns", FIELD_U64, AT(outcome.age_ns)}}},
    {"jit", EVENT_JIT, {{"stack", FIELD_INT, AT(jit.stack)}, {"ns", FIELD_U64, AT(jit.ns)}}},
    {"throw", EVENT_THROW, {{"type", FIELD_INT, AT(alloc.type)}}},
    {"method", EVENT_METHOD_NAME, {{"form", FIELD_INT, AT(name.form)}}},
    {"window",
     EVENT_WINDOW,
     {{"id", FIELD_TEXT, AT(window.id)},
      {"n", FIELD_U64, AT(window.number)},
      {"begin_ns", FIELD_U64, AT(window.begin_ns)}}},
    {"windows",
     EVENT_WINDOW_COUNT,
     {{"pid", FIELD_INT, AT(pid)},
      {"n", FIELD_U64, AT(windows.count)},
      {"last_ns", FIELD_U64, AT(windows.last_begin_ns)},
      {"before", FIELD_U64, AT(windows.before)}}},
    {"process",
     EVENT_PROCESS,
     {{"pid", FIELD_INT, AT(pid)},
      {"name", FIELD_TEXT, AT(process.name)},
      {"runtime", FIELD_TEXT, AT(process.runtime)},
      {"start", FIELD_U64, AT(process.identity.start_ticks)},
      {"program", FIELD_INT, AT(process.identity.program)},
      {"age_ns", FIELD_U64, AT(process.age_ns)},
      {"sampled", FIELD_BOOL, AT(process.is_only_sampled)}}},
    {"gone", EVENT_PROCESS_END, {{"pid", FIELD_INT, AT(pid)}}},
    {"progress",
     EVENT_PROGRESS,
     {{"lost", FIELD_U64, AT(progress.lost)},
      {"slots", FIELD_U64, AT(progress.slots)},
      {"armed_ns", FIELD_U64, AT(progress.armed_ns)},
      {"watched_ns", FIELD_U64, AT(progress.watched_ns)}}},
    {"warning", EVENT_WARNING, {{"text", FIELD_TEXT, AT(warning)}}},
    {"gap", EVENT_GAP, {{"text", FIELD_TEXT, AT(warning)}}},
    {"exit", EVENT_COMMAND_EXIT, {{"code", FIELD_INT, AT(command_exit)}}},
    {"end", EVENT_END},
};

static void format_field(const struct field *field, const struct event *event, GString *text)
{
    const void *value = (const char *)event + field->offset;
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append_printf(text, " %s=", field->key);
    switch (field->type) {
    case FIELD_U64:
        g_string_append_printf(text, "%" PRIu64, *(const uint64_t *)value);
        break;
    case FIELD_INT:
        g_string_append_printf(text, "%d", *(const int *)value);
        break;
    case FIELD_BOOL:
        g_string_append_c(text, *(const bool *)value ? '1' : '0');
        break;
    case FIELD_DOUBLE:
        g_string_append(text, g_ascii_dtostr(number, sizeof(number), *(const double *)value));
        break;
    case FIELD_TEXT:
        g_string_append_uri_escaped(text, *(const char *const *)value, "/:,()", false);
        break;
    }
}

static void format_modes(mode_set modes, GString *text)
{
    g_string_append_printf(text, " noalloc=%d", !(modes & MODE_ALLOC));
    for (unsigned i = 0; i < MODE_COUNT; i++) {
        if (modes & ~(MODE_ALLOC | MODE_CPU) & 1U << i)
            g_string_append_printf(text, " %s=1", mode_row(i)->log_key);
    }
}

bool extension_format(const struct event *event, GString *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        if (extensions[i].kind != event->kind)
            continue;
        g_string_printf(text, EXTENSION_PREFIX "%s", extensions[i].name);
        if (event->kind == EVENT_SETTINGS)
            g_string_append_printf(text, " version=%d", EXTENSION_VERSION);
        for (const struct field *field = extensions[i].fields; field->key; field++)
            format_field(field, event, text);
        if (event->kind == EVENT_SETTINGS)
            format_modes(event->settings.modes, text);
        return true;
    }
    return false;
}

/* Where the value of `key` starts, or "". Values hold no spaces. */
static const char *value_of(const char *text, const char *key)
{
    size_t length = strlen(key);

    for (text = strchr(text, ' '); text; text = strchr(text + 1, ' ')) {
        if (!strncmp(text + 1, key, length) && text[1 + length] == '=')
            return text + length + 2;
    }
    return "";
}

static void parse_field(const struct field *field, const char *text, struct event *event,
                        GStringChunk *strings)
{
    void *value = (char *)event + field->offset;
    g_autofree char *unescaped = NULL;

    switch (field->type) {
    case FIELD_U64:
        *(uint64_t *)value = g_ascii_strtoull(text, NULL, 10);
        break;
    case FIELD_INT:
        *(int *)value = (int)g_ascii_strtoll(text, NULL, 10);
        break;
    case FIELD_BOOL:
        *(bool *)value = text[0] == '1';
        break;
    case FIELD_DOUBLE:
        *(double *)value = g_ascii_strtod(text, NULL);
        break;
    case FIELD_TEXT:
        unescaped = g_uri_unescape_segment(text, text + strcspn(text, " "), NULL);
        *(const char **)value = g_string_chunk_insert(strings, unescaped ? unescaped : "");
        break;
    }
}

static mode_set parse_modes(const char *text, int cpu_hz)
{
    mode_set modes =
        (*value_of(text, "noalloc") == '1' ? 0 : MODE_ALLOC) | (cpu_hz > 0 ? MODE_CPU : 0);

    for (unsigned i = 0; i < MODE_COUNT; i++)
        modes |= *value_of(text, mode_row(i)->log_key) == '1' ? 1U << i & ~MODE_CPU : 0;
    return modes;
}

bool extension_parse(const char *text, struct event *event, GStringChunk *strings,
                     uint64_t *version)
{
    if (!g_str_has_prefix(text, EXTENSION_PREFIX))
        return false;
    text += strlen(EXTENSION_PREFIX);

    size_t length = strcspn(text, " ");

    for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++) {
        if (strlen(extensions[i].name) != length || strncmp(text, extensions[i].name, length) != 0)
            continue;
        event->kind = extensions[i].kind;
        if (event->kind == EVENT_SETTINGS)
            *version = g_ascii_strtoull(value_of(text, "version"), NULL, 10);
        for (const struct field *field = extensions[i].fields; field->key; field++)
            parse_field(field, value_of(text, field->key), event, strings);
        if (event->kind == EVENT_SETTINGS)
            event->settings.modes = parse_modes(text, event->settings.cpu_hz);
        return true;
    }
    return false;
}
