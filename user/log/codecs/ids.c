/* What ids stand for. Types, methods and threads have Mono's records, so that its tools show their
 * names. Modules, locations, stacks and labels have extension records. */
#include "codec.h"

#define MLPD_NAME 0x02
#define MLPD_LOAD 0x22
#define MLPD_UNLOAD 0x42
#define MLPD_METHOD_NAME 0x43
#define FIRST_VERSION_WITH_MODULE_IDS 16

/* What the first three speak of. */
enum subject {
    MLPD_CLASS = 1,
    MLPD_IMAGE = 2,
    MLPD_ASSEMBLY = 3,
    MLPD_DOMAIN = 4,
    MLPD_THREAD = 5,
    MLPD_CONTEXT = 6,
    MLPD_VTABLE = 7,
};

static void put_subject(struct mlpd_buffer *buffer, uint8_t record, uint64_t time_ns,
                        enum subject subject, uint64_t id)
{
    mlpd_begin(buffer, record, time_ns);
    mlpd_put_byte(buffer, subject);
    mlpd_put_pointer(buffer, id);
}

/* A type is a class and a vtable with the same id. */
static void write_type_name(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder_common(encoder);
    uint64_t class = encoder_class(event->name.id);

    put_subject(buffer, MLPD_LOAD, encoder->time_ns, MLPD_CLASS, class);
    mlpd_put_pointer(buffer, 0); /* its image */
    mlpd_put_string(buffer, event->name.text);
    put_subject(buffer, MLPD_LOAD, encoder->time_ns, MLPD_VTABLE, class);
    mlpd_put_pointer(buffer, 0); /* its domain */
    mlpd_put_pointer(buffer, class);
}

static void write_method_name(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder_common(encoder);

    if (event->name.form)
        encoder_put_extension(encoder, buffer, event);
    mlpd_begin(buffer, MLPD_METHOD_NAME, encoder->time_ns);
    mlpd_put_method(buffer, event->name.id);
    mlpd_put_pointer(buffer, (uint64_t)event->name.id * METHOD_CODE_BYTES);
    mlpd_put_unsigned(buffer, METHOD_CODE_BYTES);
    mlpd_put_string(buffer, event->name.text);
}

static void write_thread_name(struct log_encoder *encoder, const struct event *event)
{
    struct mlpd_buffer *buffer = encoder_common(encoder);

    put_subject(buffer, MLPD_NAME, event->time_ns ? event->time_ns : encoder->time_ns, MLPD_THREAD,
                event_thread(event));
    mlpd_put_string(buffer, event->name.text);
}

static void read_name(struct log_decoder *decoder)
{
    uint64_t subject = take_byte(decoder), id = take_pointer(decoder);
    const char *name = take_string(decoder);

    decoder_require(decoder, subject == MLPD_THREAD || subject == MLPD_DOMAIN);
    if (subject == MLPD_THREAD) {
        struct event event =
            decoder_event_of(decoder, EVENT_THREAD_NAME, decoder_thread(decoder, id));

        event.name.text = name;
        decoder_emit(decoder, &event);
    } else if (decoder->mono && !decoder_has_failed(decoder)) {
        mono_log_name_domain(decoder->mono, name);
    }
}

/* Mono names every class that it loads and every method that it compiles. */
static void note_loaded(struct log_decoder *decoder, struct event_loaded loaded)
{
    struct event event = decoder_event(decoder, EVENT_LOADED);

    event.loaded = loaded;
    if (decoder->mono)
        decoder_emit(decoder, &event);
}

static void read_load(struct log_decoder *decoder)
{
    uint64_t subject = take_byte(decoder), id = take_pointer(decoder);
    unsigned version = decoder->header->version;
    bool is_load = decoder->record == MLPD_LOAD;

    if (subject == MLPD_CLASS) {
        take_pointer(decoder); /* its image */

        const char *name = take_string(decoder);

        if (is_load && !decoder_has_failed(decoder))
            log_names_define_class(decoder->names, id, name);
        note_loaded(decoder, (struct event_loaded){true, name});
    } else if (subject == MLPD_VTABLE) {
        take_pointer(decoder); /* its domain */
        log_names_define_vtable(decoder->names, id, take_pointer(decoder));
    } else if (subject == MLPD_IMAGE) {
        skip_fields(decoder, is_load && version >= FIRST_VERSION_WITH_MODULE_IDS ? "zz" : "z");
    } else if (subject == MLPD_ASSEMBLY) {
        skip_fields(decoder, version == 13 ? "z" : "sz");
    } else if (subject == MLPD_CONTEXT) {
        take_pointer(decoder); /* its domain */
    } else if (subject == MLPD_THREAD && !is_load && decoder->mono) {
        struct event end = decoder_event_of(decoder, EVENT_CALL, decoder_thread(decoder, id));

        shadow_stack_end_thread(decoder->calls, &end);
        mono_log_end_thread(decoder->mono, id);
    } else {
        decoder_require(decoder, subject == MLPD_DOMAIN || subject == MLPD_THREAD);
    }
}

static void read_method_name(struct log_decoder *decoder)
{
    uint64_t method = take_method(decoder), address = take_pointer(decoder);
    uint64_t size = take_unsigned(decoder);
    const char *name = take_string(decoder);
    enum method_form *form = &decoder->buffer.notes[EVENT_METHOD_NAME].name.form;
    bool is_wrapper = false;

    if (decoder_has_failed(decoder))
        return;

    g_autofree char *ours = decoder->mono ? decoder->respell(name, &is_wrapper) : NULL;

    name = ours ? ours : name;
    log_names_define_method(decoder->names, method, name, *form, is_wrapper);
    *form = FORM_UNKNOWN;
    note_loaded(decoder, (struct event_loaded){false, name});
    if (!decoder->mono || !address)
        return;

    struct event event = decoder_event(decoder, EVENT_JIT);

    mono_log_add_code(decoder->mono, address, size, name);
    event.jit.stack =
        catalog_stack(decoder->catalog, STACK_EMPTY, log_names_method(decoder->names, method));
    decoder_emit(decoder, &event);
}

static void read_definition(struct log_decoder *decoder, const struct event *event)
{
    struct log_names *names = decoder->names;
    struct any_id in_file = event_defined_id(event);
    uint32_t id = 0;

    if (in_file.kind == ID_STACK) {
        id = catalog_stack_at(decoder->catalog, log_names_id(names, ID_STACK, event->stack.caller),
                              log_names_method(names, event->stack.method),
                              log_names_id(names, ID_LOCATION, event->stack.location));
    } else if (in_file.kind == ID_LOCATION) {
        struct event_location location = event->location;

        location.module = log_names_id(names, ID_MODULE, location.module);
        id = catalog_location(decoder->catalog, &location);
    } else {
        id = in_file.kind == ID_MODULE ? catalog_module(decoder->catalog, &event->module)
                                       : catalog_labels(decoder->catalog, &event->label_set);
    }
    log_names_define_id(names, in_file.kind, in_file.id, id);
}

static void read_stacks(struct log_decoder *decoder, G_GNUC_UNUSED const struct event *record)
{
    size_t size = 0;
    g_autofree uint8_t *data = extension_data(decoder->text, &size);
    struct cursor bytes = cursor_over(data, size);
    struct event event = {EVENT_STACK, .stack.id = (uint32_t)cursor_uleb(&bytes)};

    /* Its callers were in a damaged buffer, so samples keep the methods of their own. */
    if (event.stack.id && !log_names_id(decoder->names, ID_STACK, event.stack.id))
        return;
    while (cursor_left(&bytes)) {
        event.stack.caller = event.stack.id;
        event.stack.id += (uint32_t)cursor_uleb(&bytes);
        event.stack.method = (uint32_t)cursor_uleb(&bytes);
        event.stack.location = (uint32_t)cursor_uleb(&bytes);
        read_definition(decoder, &event);
    }
    decoder_require(decoder, !bytes.failed);
}

static void read_frames(struct log_decoder *decoder, const struct event *event)
{
    decoder->buffer.frames = log_names_id(decoder->names, ID_STACK, event->stack.id);
}

static void read_labeled(struct log_decoder *decoder, const struct event *event)
{
    decoder->buffer.labels = log_names_id(decoder->names, ID_LABELS, event->label_set.id);
}

const struct codec ids_codec = {
    .kinds = {{EVENT_STACK, {"stacks"}, encoder_add_stack, read_stacks},
              /* Version 1 has a record for each frame. */
              {EVENT_STACK,
               {"stack",
                {FIELD("id", stack.id), FIELD("caller", stack.caller),
                 FIELD("method", stack.method), FIELD("location", stack.location)}},
               .read = read_definition},
              {EVENT_LABELS,
               {"labels",
                {FIELD("id", label_set.id), FIELD("thread", label_set.values[LABEL_THREAD]),
                 FIELD("window", label_set.values[LABEL_WINDOW]),
                 FIELD("route", label_set.values[LABEL_ROUTE]),
                 FIELD("trace", label_set.values[LABEL_TRACE])}},
               .read = read_definition},
              /* The encoder writes these two as it gives out a buffer. */
              {EVENT_STACK, {"frames", {FIELD("stack", stack.id)}}, .read = read_frames},
              {EVENT_LABELS, {"labeled", {FIELD("id", label_set.id)}}, .read = read_labeled},
              {EVENT_LOCATION,
               {"location",
                {FIELD("id", location.id), FIELD("module", location.module),
                 FIELD("token", location.token), FIELD("offset", location.offset),
                 FIELD("native", location.is_native), FIELD("inlined", location.is_inlined),
                 FIELD("inferred", location.is_inferred), FIELD("reason", location.reason),
                 FIELD("signature", location.signature), FIELD("file", location.file),
                 FIELD("line", location.line), FIELD("checksum", location.checksum)},
                .is_sparse = true},
               .read = read_definition},
              {EVENT_MODULE,
               {"module",
                {FIELD("id", module.id), FIELD("name", module.name),
                 FIELD("build", module.build_id), FIELD("pdb", module.pdb_id),
                 FIELD("lines", module.lines)}},
               .read = read_definition},
              {EVENT_METHOD_NAME,
               {"method", {FIELD("form", name.form)}},
               write_method_name,
               decoder_note},
              {EVENT_TYPE_NAME, .write = write_type_name},
              {EVENT_THREAD_NAME, .write = write_thread_name}},
    .records = {{read_name, MLPD_NAME},
                {read_load, MLPD_LOAD},
                {read_load, MLPD_UNLOAD},
                {read_method_name, MLPD_METHOD_NAME}},
};
