#include "locator.h"

#include "binary/debug_file.h"
#include "binary/symbol_table.h"
#include "names.h"
#include "perf_map_file.h"

#include <allocbpf/event.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <inttypes.h>

/* Reading a large process's maps takes milliseconds, and holds up its calls to mmap. */
#define MAX_SHARE_OF_TIME_IN_MAPS 50
#define MAX_CACHED_ADDRESSES 500000
#define MAX_UNNAMED_SYMBOLS 20000
#define UNLOADABLE_NS NS_PER_S /* for when no probe tells of unloads */

struct locator {
    struct process *process;
    struct managed *managed; /* or NULL */
    enum symbol_source source;

    GHashTable *locations; /* address, and whether it is a caller's -> struct location */
    GHashTable *symbols;   /* a set of struct symbol */
    GStringChunk *names;
    unsigned unnamed_symbols;

    uint64_t epoch_ns; /* when time last advanced */
    uint64_t maps_epoch_ns, perf_map_epoch_ns, next_maps_ns;
    struct perf_map *perf_map, *stale_map;
    char *perf_map_problem;
    bool has_stale_names;
};

static guint hash_symbol(const void *key)
{
    const struct symbol *symbol = key;

    return symbol->address ? (guint)symbol->address : g_direct_hash(symbol->name);
}

static gboolean symbols_equal(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;

    return a->kind == b->kind && a->address == b->address && (a->address || a->name == b->name);
}

struct locator *locator_new(struct process *process, enum symbol_source source)
{
    struct locator *locator = g_new0(struct locator, 1);

    locator->process = process;
    locator->source = source;
    locator->locations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    locator->symbols = g_hash_table_new_full(hash_symbol, symbols_equal, g_free, NULL);
    locator->names = g_string_chunk_new(4 * KIB);
    locator_advance(locator);
    return locator;
}

void locator_free(struct locator *locator)
{
    g_free(locator->perf_map_problem);
    perf_map_free(locator->perf_map);
    perf_map_free(locator->stale_map);
    g_string_chunk_free(locator->names);
    g_hash_table_unref(locator->symbols);
    g_hash_table_unref(locator->locations);
    g_free(locator);
}

void locator_set_managed(struct locator *locator, struct managed *managed)
{
    locator->managed = managed;
    g_hash_table_remove_all(locator->locations);
}

void locator_advance(struct locator *locator)
{
    locator->epoch_ns = now_ns();
}

static gboolean is_jit(G_GNUC_UNUSED void *address, void *location, G_GNUC_UNUSED void *unused)
{
    return ((const struct location *)location)->is_jit;
}

void locator_forget(struct locator *locator)
{
    g_hash_table_foreach_remove(locator->locations, is_jit, NULL);
    locator->has_stale_names = false;
}

static char *path_of_perf_map(const struct locator *locator)
{
    return perf_map_path(locator->process,
                         locator->managed ? locator->managed->perf_map_directory : NULL);
}

static void open_perf_map(struct locator *locator)
{
    const struct managed *managed = locator->managed;
    g_autofree char *path = path_of_perf_map(locator);
    const char *objection = NULL;

    locator->perf_map = perf_map_open(locator->process, path, &locator->stale_map, &objection);

    bool is_missing = errno == ENOENT;

    g_clear_pointer(&locator->perf_map_problem, g_free);
    if (locator->perf_map)
        return;
    if (managed && locator->source == SYMBOLS_PERF_MAP)
        locator->perf_map_problem =
            g_strdup_printf("JIT code has no names, since %s cannot be used: %s. Start the program "
                            "with %s, or leave out --symbols.",
                            path, objection, managed->perf_map_setting);
    else if (!is_missing)
        locator->perf_map_problem = g_strdup_printf("%s is ignored: %s.", path, objection);
}

static void refresh_perf_map(struct locator *locator)
{
    if (locator->source == SYMBOLS_RUNTIME || locator->perf_map_epoch_ns == locator->epoch_ns)
        return;
    locator->perf_map_epoch_ns = locator->epoch_ns;
    if (!locator->perf_map)
        open_perf_map(locator);
    /* Where a runtime's tables give the names, the map's changes do not touch them. */
    if (locator->perf_map && perf_map_refresh(locator->perf_map))
        locator->has_stale_names |= !locator->managed || locator->source == SYMBOLS_PERF_MAP;
}

const char *locator_perf_map_problem(struct locator *locator)
{
    if (locator->source == SYMBOLS_PERF_MAP || locator->perf_map) {
        locator->perf_map_epoch_ns = 0;
        refresh_perf_map(locator);
    }
    if (locator->perf_map) {
        g_autofree char *path = path_of_perf_map(locator);

        g_free(locator->perf_map_problem);
        locator->perf_map_problem = perf_map_flaws(locator->perf_map, path);
    }
    return locator->perf_map_problem;
}

static char *name_from_perf_map(struct locator *locator, uint64_t address, enum symbol_kind *kind)
{
    refresh_perf_map(locator);

    const char *name = locator->perf_map ? perf_map_name_at(locator->perf_map, address) : NULL;

    return name && locator->managed ? locator->managed->ops->respell(name, kind) : g_strdup(name);
}

static const char *keep_name(struct locator *locator, const char *name)
{
    g_autofree char *fitted = name_fit(g_strdup(name));

    return g_string_chunk_insert_const(locator->names, fitted);
}

const char *locator_name(struct locator *locator, struct symbol *symbol)
{
    enum symbol_kind kind;
    g_autofree char *name =
        symbol->name ? NULL : name_from_perf_map(locator, symbol->address, &kind);

    if (name)
        symbol->name = keep_name(locator, name);
    return symbol->name;
}

static enum symbol_kind kind_of(const struct managed *managed, const struct module *module)
{
    static const char *const c_libraries[] = {"libc.so", "libc-", "libpthread", "ld-musl-", NULL};

    if (managed &&
        (module == managed->module || (managed->ops->owns && managed->ops->owns(module))))
        return SYMBOL_RUNTIME;
    return name_has_prefix_in(module->name, c_libraries) ? SYMBOL_C_LIBRARY : SYMBOL_NATIVE;
}

static void describe_native(const struct locator *locator, const struct code_place *place,
                            struct code_info *code)
{
    const struct module *module = place->module;
    uint64_t in_file = place->address - module->bias;

    debug_file_load(locator->process, module);

    const char *symbol = elf_image_symbol_at(module->image, in_file);

    code->kind = kind_of(locator->managed, module);
    code->rule = elf_image_unwind_rule(module->image, in_file);
    if (code->rule.base == UNWIND_SIGNAL) {
        code->name = g_strdup(NAME_SIGNAL);
        code->kind = SYMBOL_RUNTIME;
        return;
    }
    code->name = symbol ? symbol_demangled(symbol) : NULL;
    if (symbol && code->rule.base != UNWIND_NONE)
        return;

    const struct code_range *function = elf_image_function_at(module->image, in_file);

    /* By the function's start, so that its calls count as one. */
    if (!symbol)
        code->name =
            g_strdup_printf("%s+0x%" PRIx64, module->name, function ? function->start : in_file);
    /* Its rule is a program that we do not run, as in the PLT. */
    if (function && code->rule.base == UNWIND_NONE && !place->is_call)
        code->rule.base = UNWIND_SEARCH;
}

/* A JIT describes no epilogues, and some code has no unwind data at all. */
static void complete_rule(const struct locator *locator, const struct code_place *place,
                          struct code_info *code)
{
    uint8_t bytes[MAX_EPILOGUE_BYTES];
    bool is_unknown = code->rule.base == UNWIND_NONE;
    struct cursor next = {0};

    if (!place->is_call && (is_unknown || code->function.size) &&
        process_read(locator->process, place->address, bytes, sizeof(bytes)))
        next = cursor_over(bytes, sizeof(bytes));

    struct unwind_rule epilogue = unwind_epilogue_rule(next, place->address, code->function);

    if (epilogue.base != UNWIND_NONE)
        code->rule = epilogue;
    else if (is_unknown && !locator->managed)
        code->rule = unwind_frame_pointer_rule(next);
    else if (is_unknown && !place->is_call)
        code->rule.base = UNWIND_SEARCH; /* our runtimes' code without rules is trampolines */
}

/* Returns whether the list of mappings was read again. */
static bool refresh_maps(struct locator *locator)
{
    if (locator->maps_epoch_ns == locator->epoch_ns || locator->epoch_ns < locator->next_maps_ns)
        return false;

    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    locator->maps_epoch_ns = locator->epoch_ns;
    process_refresh(locator->process);
    /* A young process has few mappings, and is loading more all the time. */
    if (process_age_ns(locator->process) > 2 * NS_PER_S)
        locator->next_maps_ns =
            now_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * MAX_SHARE_OF_TIME_IN_MAPS;
    return true;
}

bool locator_has_code(struct locator *locator, uint64_t address)
{
    return process_code_at(locator->process, address) ||
           (refresh_maps(locator) && process_code_at(locator->process, address));
}

static bool find_known_code(struct locator *locator, struct code_place *place,
                            struct code_info *code)
{
    place->module = process_module_at(locator->process, place->address);
    if (locator->managed && locator->managed->ops->find_code(locator->managed, place, code))
        return true;
    if (place->module)
        describe_native(locator, place, code);
    return place->module != NULL;
}

static bool find_code(struct locator *locator, struct code_place *place, struct code_info *code)
{
    if (find_known_code(locator, place, code))
        return true;
    if (!process_code_at(locator->process, place->address)) {
        if (!locator_has_code(locator, place->address))
            return false;
        if (find_known_code(locator, place, code))
            return true;
    }
    if (locator->managed)
        return false;
    /* Some other JIT's. */
    *code = (struct code_info){.kind = SYMBOL_NATIVE, .start = place->address, .is_jit = true};
    return true;
}

static struct symbol *symbol_for(struct locator *locator, const struct code_info *code)
{
    struct symbol key = {.kind = code->kind, .form = code->form};

    if (code->name)
        key.name = keep_name(locator, code->name);
    else if (code->is_jit && locator->source != SYMBOLS_RUNTIME &&
             locator->unnamed_symbols < MAX_UNNAMED_SYMBOLS)
        key.address = code->start; /* a runtime may buffer its perf map: the line may yet come */
    else
        key.name = NAME_UNKNOWN;

    struct symbol *symbol = g_hash_table_lookup(locator->symbols, &key);

    if (!symbol) {
        symbol = g_memdup2(&key, sizeof(key));
        g_hash_table_add(locator->symbols, symbol);
        locator->unnamed_symbols += !key.name;
    }
    return symbol;
}

struct symbol *locator_method(struct locator *locator, uint64_t handle)
{
    struct code_info code = {.kind = SYMBOL_MANAGED};

    locator->managed->ops->find_method(locator->managed, handle, &code);

    struct symbol *symbol = symbol_for(locator, &code);

    g_free(code.name);
    return symbol;
}

static void resolve(struct locator *locator, struct code_place place, struct location *location)
{
    struct code_info code = {.kind = locator->managed ? SYMBOL_MANAGED : SYMBOL_NATIVE};
    bool is_found = find_code(locator, &place, &code);

    /* A name that the runtime's tables did not give may be there at the next look. */
    code.is_transient |= is_found && locator->managed && code.kind == SYMBOL_MANAGED && !code.name;
    location->valid_until_ns = code.is_unloadable ? locator->epoch_ns + UNLOADABLE_NS : 0;
    if (!is_found || code.is_transient)
        location->valid_until_ns = locator->epoch_ns;
    /* Code that has been freed since: the sample is from before that. */
    if (!is_found && location->symbol)
        return;
    if (code.is_jit && locator->source == SYMBOLS_PERF_MAP)
        g_clear_pointer(&code.name, g_free);
    if (!code.name && (code.is_jit || !is_found))
        code.name = name_from_perf_map(locator, is_found ? code.start : place.address, &code.kind);
    if (is_found || process_code_at(locator->process, place.address))
        complete_rule(locator, &place, &code);
    /* A leaf that a runtime does not list, and that is still there, is one of its trampolines. */
    if (!is_found && !code.name && code.rule.base != UNWIND_NONE &&
        !process_is_gone(locator->process)) {
        code.name = g_strdup(NAME_STUB);
        code.kind = SYMBOL_RUNTIME;
    }
    location->symbol = symbol_for(locator, &code);
    location->rule = code.rule;
    location->start = code.start;
    location->is_jit = code.is_jit;
    location->is_handler = code.is_handler;
    location->is_transient = code.is_transient;
    location->interruption = code.interruption;
    g_free(code.name);
}

const struct location *locator_find(struct locator *locator, uint64_t pc, bool is_caller)
{
    /* A return address may lie past the end of the function that made the call. */
    struct code_place place = {pc - is_caller, is_caller};
    void *key = GSIZE_TO_POINTER(pc << 1 | is_caller);

    if (locator->perf_map)
        refresh_perf_map(locator);
    if (locator->has_stale_names)
        locator_forget(locator);

    struct location *location = g_hash_table_lookup(locator->locations, key);

    if (!location) {
        if (g_hash_table_size(locator->locations) >= MAX_CACHED_ADDRESSES)
            g_hash_table_remove_all(locator->locations);
        location = g_new0(struct location, 1);
        g_hash_table_insert(locator->locations, key, location);
        resolve(locator, place, location);
    } else if (location->valid_until_ns && location->valid_until_ns < locator->epoch_ns) {
        resolve(locator, place, location);
    }
    return location;
}
