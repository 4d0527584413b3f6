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
#define MAX_CACHED_ADDRESSES 250000
#define MAX_UNNAMED_SYMBOLS 20000
#define UNLOADABLE_NS NS_PER_S /* for when no probe tells of unloads */

static gboolean is_jit(G_GNUC_UNUSED void *address, void *point, G_GNUC_UNUSED void *unused)
{
    return ((const struct code_point *)point)->code.is_jit;
}

void locator_forget(struct symbolizer *self)
{
    g_hash_table_foreach_remove(self->points, is_jit, NULL);
    g_hash_table_remove_all(self->inlined_methods);
    self->has_stale_names = false;
}

static void open_perf_map(struct symbolizer *self)
{
    const struct managed *managed = self->managed;
    const char *objection = NULL;

    g_free(self->perf_map_path);
    self->perf_map_path =
        perf_map_path(self->process, managed ? managed->perf_map_directory : NULL);

    self->perf_map =
        perf_map_open(self->process, self->perf_map_path, &self->stale_map, &objection);

    bool is_missing = errno == ENOENT;

    g_clear_pointer(&self->perf_map_problem, g_free);
    if (self->perf_map)
        return;
    if (managed && self->source == SYMBOLS_PERF_MAP)
        self->perf_map_problem =
            g_strdup_printf("JIT code has no names, since %s cannot be used: %s. Start the program "
                            "with %s, or leave out --symbols.",
                            self->perf_map_path, objection, managed->perf_map_setting);
    else if (!is_missing)
        self->perf_map_problem =
            g_strdup_printf("%s is ignored: %s.", self->perf_map_path, objection);
}

static void refresh_perf_map(struct symbolizer *self)
{
    if (self->source == SYMBOLS_RUNTIME || self->perf_map_epoch_ns == self->epoch_ns)
        return;
    self->perf_map_epoch_ns = self->epoch_ns;
    if (!self->perf_map)
        open_perf_map(self);
    /* Where a runtime's tables give the names, the map's changes do not touch them. */
    if (self->perf_map && perf_map_refresh(self->perf_map))
        self->has_stale_names |= !self->managed || self->source == SYMBOLS_PERF_MAP;
}

const char *symbolizer_perf_map_problem(struct symbolizer *symbolizer)
{
    if (symbolizer->source == SYMBOLS_PERF_MAP || symbolizer->perf_map) {
        symbolizer->perf_map_epoch_ns = 0;
        refresh_perf_map(symbolizer);
    }
    if (symbolizer->perf_map) {

        g_free(symbolizer->perf_map_problem);
        symbolizer->perf_map_problem =
            perf_map_flaws(symbolizer->perf_map, symbolizer->perf_map_path);
    }
    return symbolizer->perf_map_problem;
}

static char *name_from_perf_map(struct symbolizer *self, uint64_t address, enum symbol_kind *kind)
{
    refresh_perf_map(self);

    const char *name = self->perf_map ? perf_map_name_at(self->perf_map, address) : NULL;

    return name && self->managed ? self->managed->ops->respell(name, kind) : g_strdup(name);
}

static const char *keep_name(struct symbolizer *self, const char *name)
{
    g_autofree char *fitted = name_fit(g_strdup(name));

    return g_string_chunk_insert_const(self->names, fitted);
}

const char *symbolizer_name(struct symbolizer *symbolizer, struct symbol *symbol)
{
    enum symbol_kind kind;
    g_autofree char *name =
        symbol->name ? NULL : name_from_perf_map(symbolizer, symbol->address, &kind);

    if (name)
        symbol->name = keep_name(symbolizer, name);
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

static void describe_native(const struct symbolizer *self, const struct code_place *place,
                            struct code_info *code)
{
    const struct module *module = place->module;
    uint64_t in_file = place->address - module->bias;

    debug_file_load(self->process, module);

    const char *symbol = elf_image_symbol_at(module->image, in_file);

    code->kind = kind_of(self->managed, module);
    code->rule = elf_image_unwind_rule(module->image, in_file);
    if (code->rule.base == UNWIND_SIGNAL) {
        code->name = g_strdup(NAME_SIGNAL);
        code->kind = SYMBOL_RUNTIME;
        return;
    }
    code->name = symbol ? symbol_demangled(symbol) : NULL;
    if (symbol && code->rule.base != UNWIND_NONE && code->kind != SYMBOL_RUNTIME)
        return;

    const struct code_range *function = elf_image_function_at(module->image, in_file);
    uint64_t start = function ? function->start : in_file;

    /* By the function's start, so that its calls count as one. */
    code->is_bare = !symbol;
    if (!symbol)
        code->name = g_strdup_printf("%s+0x%" PRIx64, module->name, start);
    if (code->kind == SYMBOL_RUNTIME && self->managed && self->managed->work_of)
        code->work = self->managed->work_of(self->managed->work_context, module, start,
                                            symbol ? code->name : NULL);
    /* Its rule is a program that we do not run, as in the PLT. */
    if (function && code->rule.base == UNWIND_NONE && !place->is_call)
        code->rule.base = UNWIND_SEARCH;
}

/* A JIT describes no epilogues, and some code has no unwind data at all. */
static void complete_rule(const struct symbolizer *self, const struct code_place *place,
                          struct code_info *code)
{
    uint8_t bytes[MAX_EPILOGUE_BYTES];
    bool is_unknown = code->rule.base == UNWIND_NONE;
    struct cursor next = {0};

    if (!place->is_call && (is_unknown || code->function.size) &&
        process_read(self->process, place->address, bytes, sizeof(bytes)))
        next = cursor_over(bytes, sizeof(bytes));

    struct unwind_rule epilogue = unwind_epilogue_rule(next, place->address, code->function);

    if (epilogue.base != UNWIND_NONE)
        code->rule = epilogue;
    else if (is_unknown && !self->managed)
        code->rule = unwind_frame_pointer_rule(next);
    else if (is_unknown && !place->is_call)
        code->rule.base = UNWIND_SEARCH; /* our runtimes' code without rules is trampolines */
}

bool locator_refresh_maps(struct symbolizer *self)
{
    if (self->maps_epoch_ns == self->epoch_ns || self->epoch_ns < self->next_maps_ns)
        return false;

    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    self->maps_epoch_ns = self->epoch_ns;
    process_refresh(self->process);
    /* A young process has few mappings, and is loading more all the time. */
    if (process_age_ns(self->process) > 2 * NS_PER_S)
        self->next_maps_ns =
            now_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * MAX_SHARE_OF_TIME_IN_MAPS;
    return true;
}

bool locator_has_code(struct symbolizer *self, uint64_t address)
{
    return process_code_at(self->process, address) ||
           (locator_refresh_maps(self) && process_code_at(self->process, address));
}

static bool find_known_code(struct symbolizer *self, struct code_place *place,
                            struct code_info *code)
{
    place->module = process_module_at(self->process, place->address);
    if (self->managed && self->managed->ops->find_code(self->managed, place, code)) {
        place->module = NULL;
        return true;
    }
    if (place->module)
        describe_native(self, place, code);
    return place->module != NULL;
}

static bool find_code(struct symbolizer *self, struct code_place *place, struct code_info *code)
{
    if (find_known_code(self, place, code))
        return true;
    if (!process_code_at(self->process, place->address)) {
        if (!locator_has_code(self, place->address))
            return false;
        if (find_known_code(self, place, code))
            return true;
    }
    if (self->managed)
        return false;
    /* Some other JIT's. */
    *code = (struct code_info){.kind = SYMBOL_NATIVE, .start = place->address, .is_jit = true};
    return true;
}

struct symbol *locator_symbol(struct symbolizer *self, const struct code_info *code)
{
    struct symbol key = {
        .kind = code->kind, .form = code->form, .work = code->work, .is_bare = code->is_bare};

    if (code->name)
        key.name = keep_name(self, code->name);
    else if (code->is_jit && self->source != SYMBOLS_RUNTIME &&
             self->unnamed_symbols < MAX_UNNAMED_SYMBOLS)
        key.address = code->start; /* a runtime may buffer its perf map: the line may yet come */
    else
        key.name = NAME_UNKNOWN;

    struct symbol *symbol = g_hash_table_lookup(self->symbols, &key);

    if (!symbol) {
        symbol = g_memdup2(&key, sizeof(key));
        g_hash_table_add(self->symbols, symbol);
        self->unnamed_symbols += !key.name;
    }
    return symbol;
}

struct symbol *symbolizer_method(struct symbolizer *symbolizer, uint64_t handle)
{
    struct code_info code = {.kind = SYMBOL_MANAGED};

    symbolizer->managed->ops->find_method(symbolizer->managed, handle, &code);

    struct symbol *symbol = locator_symbol(symbolizer, &code);

    g_free(code.name);
    return symbol;
}

static void resolve(struct symbolizer *self, struct code_place place, struct code_point *point)
{
    struct code_info code = {.kind = self->managed ? SYMBOL_MANAGED : SYMBOL_NATIVE};
    bool is_found = find_code(self, &place, &code);

    /* A name that the runtime's tables did not give may be there at the next look. */
    code.is_transient |= is_found && self->managed && code.kind == SYMBOL_MANAGED && !code.name;
    point->valid_until_ns = code.is_unloadable ? self->epoch_ns + UNLOADABLE_NS : 0;
    if (!is_found || code.is_transient)
        point->valid_until_ns = self->epoch_ns;
    /* Code that has been freed since: the sample is from before that. */
    if (!is_found && point->symbol)
        return;
    if (code.is_jit && self->source == SYMBOLS_PERF_MAP)
        g_clear_pointer(&code.name, g_free);
    if (!code.name && (code.is_jit || !is_found))
        code.name = name_from_perf_map(self, is_found ? code.start : place.address, &code.kind);
    if (is_found || process_code_at(self->process, place.address))
        complete_rule(self, &place, &code);
    /* A leaf that a runtime does not list, and that is still there, is one of its trampolines. */
    if (!is_found && !code.name && code.rule.base != UNWIND_NONE &&
        !process_is_gone(self->process)) {
        code.name = g_strdup(NAME_STUB);
        code.kind = SYMBOL_RUNTIME;
    }

    struct symbol *symbol = locator_symbol(self, &code);
    struct method *method = assemblies_method(self->assemblies, &code.il, code.is_unloadable);

    if (symbol != point->symbol || method != point->method || code.start != point->code.start)
        code_point_clear(point);
    g_clear_pointer(&code.name, g_free);
    *point =
        (struct code_point){symbol, place, code, method, point->expansions, point->valid_until_ns};
}

void code_point_free(void *point)
{
    code_point_clear(point);
    g_free(point);
}

void locator_begin(struct symbolizer *self)
{
    if (self->perf_map)
        refresh_perf_map(self);
    if (self->has_stale_names)
        locator_forget(self);
    if (g_hash_table_size(self->points) >= MAX_CACHED_ADDRESSES)
        g_hash_table_remove_all(self->points);
}

struct code_point *locator_find(struct symbolizer *self, uint64_t pc, bool is_caller)
{
    /* A return address may lie past the end of the function that made the call. */
    struct code_place place = {pc - is_caller, is_caller};
    void *key = GSIZE_TO_POINTER(pc << 1 | is_caller);
    struct code_point *point = g_hash_table_lookup(self->points, key);

    if (!point) {
        point = g_new0(struct code_point, 1);
        g_hash_table_insert(self->points, key, point);
        resolve(self, place, point);
    } else if (point->valid_until_ns && point->valid_until_ns < self->epoch_ns) {
        resolve(self, place, point);
    }
    return point;
}
