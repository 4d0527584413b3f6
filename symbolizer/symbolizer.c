/* Chooses between the runtime's tables, the perf map and the ELF files for each address, and
 * remembers the answers. */
#include "managed.h"
#include "perf_map.h"

#include <allocbpf/event.h>
#include <allocbpf/units.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reading a large process's maps takes milliseconds, and holds up its calls to mmap. */
#define MAX_SHARE_OF_TIME_IN_MAPS 50
#define MAX_CACHED_ADDRESSES 500000
#define CLOCK_SLACK_S 2

/* What is known of one address. */
struct location {
    struct symbol *symbol;
    struct unwind_rule rule;
    uint32_t valid_in_epoch; /* 0: always */
    uint64_t start;
    bool is_jit, is_handler;
};

struct symbolizer {
    struct process *process;
    struct managed *managed;
    enum symbol_source source;

    GHashTable *locations; /* address, and whether it is a caller's -> struct location */
    GHashTable *types;     /* handle -> struct type_info */
    GHashTable *symbols;   /* a set of struct symbol */
    GStringChunk *names;

    uint32_t epoch, maps_epoch, perf_map_epoch;
    uint64_t next_maps_ns;
    struct perf_map *perf_map;
    char *perf_map_problem;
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

struct symbolizer *symbolizer_new(struct process *process, struct managed *managed,
                                  enum symbol_source source)
{
    struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);

    symbolizer->process = process;
    symbolizer->managed = managed;
    symbolizer->source = source;
    symbolizer->locations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    symbolizer->types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    symbolizer->symbols = g_hash_table_new_full(hash_symbol, symbols_equal, g_free, NULL);
    symbolizer->names = g_string_chunk_new(16 * KIB);
    symbolizer->epoch = 1;
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    g_free(symbolizer->perf_map_problem);
    perf_map_free(symbolizer->perf_map);
    g_string_chunk_free(symbolizer->names);
    g_hash_table_unref(symbolizer->symbols);
    g_hash_table_unref(symbolizer->types);
    g_hash_table_unref(symbolizer->locations);
    g_free(symbolizer);
}

void symbolizer_advance(struct symbolizer *symbolizer)
{
    symbolizer->epoch = MAX(symbolizer->epoch + 1, 1);
}

static gboolean is_jit(void *address, void *location, void *unused)
{
    (void)address;
    (void)unused;
    return ((const struct location *)location)->is_jit;
}

void symbolizer_forget(struct symbolizer *symbolizer)
{
    g_hash_table_foreach_remove(symbolizer->locations, is_jit, NULL);
    g_hash_table_remove_all(symbolizer->types);
    if (symbolizer->managed->ops->forget)
        symbolizer->managed->ops->forget(symbolizer->managed);
    symbolizer_advance(symbolizer);
}

/* Why a file cannot be this process's perf map, or NULL. Anyone can write to /tmp. */
static const char *objection_to(const struct process *process, int fd)
{
    uint64_t start_s = (clock_ns(CLOCK_REALTIME) - process_age_ns(process)) / NS_PER_S;
    struct stat status;

    if (fd < 0)
        return errno == EINVAL ? "it is not a plain file" : g_strerror(errno);
    if (fstat(fd, &status) || (status.st_uid && status.st_uid != process_uid(process)))
        return "it belongs to another user";
    if ((uint64_t)status.st_mtime + CLOCK_SLACK_S < start_s)
        return "it is older than the process";
    return NULL;
}

static void open_perf_map(struct symbolizer *symbolizer)
{
    const struct process *process = symbolizer->process;
    const char *directory = symbolizer->managed->perf_map_directory;
    g_autofree char *path =
        g_strdup_printf("%s/perf-%d.map", directory ? directory : "/tmp", process_own_pid(process));
    int fd = process_open_file(process, path);
    bool is_missing = fd < 0 && errno == ENOENT;
    const char *objection = objection_to(process, fd);

    g_clear_pointer(&symbolizer->perf_map_problem, g_free);
    if (!objection) {
        symbolizer->perf_map = perf_map_new(fd);
        return;
    }
    if (fd >= 0)
        close(fd);
    if (symbolizer->source != SYMBOLS_PERF_MAP) {
        if (!is_missing)
            symbolizer->perf_map_problem = g_strdup_printf("%s is ignored: %s", path, objection);
        return;
    }
    symbolizer->perf_map_problem =
        g_strdup_printf("JIT code has no names, since %s cannot be used: %s. Start the program "
                        "with %s, or leave out --symbols.",
                        path, objection, symbolizer->managed->perf_map_setting);
}

const char *symbolizer_perf_map_problem(struct symbolizer *symbolizer)
{
    if (symbolizer->source == SYMBOLS_PERF_MAP && !symbolizer->perf_map)
        open_perf_map(symbolizer);
    return symbolizer->perf_map_problem;
}

static char *name_from_perf_map(struct symbolizer *symbolizer, uint64_t address,
                                enum symbol_kind *kind)
{
    if (symbolizer->source == SYMBOLS_RUNTIME)
        return NULL;
    if (symbolizer->perf_map_epoch != symbolizer->epoch) {
        symbolizer->perf_map_epoch = symbolizer->epoch;
        if (!symbolizer->perf_map)
            open_perf_map(symbolizer);
        if (symbolizer->perf_map)
            perf_map_refresh(symbolizer->perf_map);
    }

    const char *name =
        symbolizer->perf_map ? perf_map_name_at(symbolizer->perf_map, address) : NULL;

    return name ? symbolizer->managed->ops->respell(name, kind) : NULL;
}

const char *symbolizer_name(struct symbolizer *symbolizer, struct symbol *symbol)
{
    enum symbol_kind kind;
    g_autofree char *name =
        symbol->name ? NULL : name_from_perf_map(symbolizer, symbol->address, &kind);

    if (name)
        symbol->name = g_string_chunk_insert_const(symbolizer->names, name);
    return symbol->name;
}

static void describe_native(const struct symbolizer *symbolizer, const struct module *module,
                            uint64_t address, struct code_info *code)
{
    const struct managed *managed = symbolizer->managed;
    uint64_t in_file = address - module->bias;

    code->rule = elf_image_unwind_rule(module->image, in_file);
    code->kind = SYMBOL_NATIVE;
    if (module == managed->module || (managed->ops->owns && managed->ops->owns(module)))
        code->kind = SYMBOL_RUNTIME;
    else if (g_str_has_prefix(module->name, "libc.so") || g_str_has_prefix(module->name, "libc-") ||
             g_str_has_prefix(module->name, "libpthread"))
        code->kind = SYMBOL_C_LIBRARY;

    code->name = g_strdup(elf_image_symbol_at(module->image, in_file));
    if (!code->name) {
        /* By the function's start, so that its calls count as one. */
        const struct code_range *function = elf_image_function_at(module->image, in_file);

        code->name =
            g_strdup_printf("%s+0x%" PRIx64, module->name, function ? function->start : in_file);
    }
}

static bool find_code(struct symbolizer *symbolizer, struct code_place place,
                      struct code_info *code)
{
    place.module = process_module_at(symbolizer->process, place.address);
    if (symbolizer->managed->ops->find_code(symbolizer->managed, &place, code))
        return true;
    if (place.module)
        describe_native(symbolizer, place.module, place.address, code);
    return place.module != NULL;
}

/* Returns whether the list of mapped files was read again. */
static bool refresh_maps(struct symbolizer *symbolizer)
{
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    if (symbolizer->maps_epoch == symbolizer->epoch || now_ns() < symbolizer->next_maps_ns)
        return false;
    symbolizer->maps_epoch = symbolizer->epoch;
    process_refresh(symbolizer->process);
    /* A young process has few mappings, and is loading more all the time. */
    if (process_age_ns(symbolizer->process) > 2 * NS_PER_S)
        symbolizer->next_maps_ns =
            now_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * MAX_SHARE_OF_TIME_IN_MAPS;
    return true;
}

static struct symbol *symbol_for(struct symbolizer *symbolizer, const struct code_info *code)
{
    struct symbol key = {.kind = code->kind};

    if (code->name)
        key.name = g_string_chunk_insert_const(symbolizer->names, code->name);
    else if (code->is_jit && symbolizer->source != SYMBOLS_RUNTIME)
        key.address = code->start; /* the runtime buffers its perf map: the line may yet come */
    else
        key.name = NAME_UNKNOWN;

    struct symbol *symbol = g_hash_table_lookup(symbolizer->symbols, &key);

    if (!symbol) {
        symbol = g_memdup2(&key, sizeof(key));
        g_hash_table_add(symbolizer->symbols, symbol);
    }
    return symbol;
}

static void resolve(struct symbolizer *symbolizer, struct code_place place,
                    struct location *location)
{
    struct code_info code = {.kind = SYMBOL_MANAGED};
    bool is_found = find_code(symbolizer, place, &code) ||
                    (refresh_maps(symbolizer) && find_code(symbolizer, place, &code));

    location->valid_in_epoch = !is_found || code.is_transient ? symbolizer->epoch : 0;
    /* Transient code that has been freed since: the sample is from before that. */
    if (!is_found && location->rule.base != UNWIND_NONE)
        return;
    if (code.is_jit && symbolizer->source == SYMBOLS_PERF_MAP)
        g_clear_pointer(&code.name, g_free);
    if (!code.name && (code.is_jit || !is_found))
        code.name =
            name_from_perf_map(symbolizer, is_found ? code.start : place.address, &code.kind);
    location->symbol = symbol_for(symbolizer, &code);
    location->rule = code.rule;
    location->start = code.start;
    location->is_jit = code.is_jit;
    location->is_handler = code.is_handler;
    g_free(code.name);
}

static const struct location *locate(struct symbolizer *symbolizer, uint64_t pc, bool is_caller)
{
    /* A return address may lie past the end of the function that made the call. */
    struct code_place place = {pc - is_caller, is_caller};
    void *key = GSIZE_TO_POINTER(pc << 1 | is_caller);
    struct location *location = g_hash_table_lookup(symbolizer->locations, key);

    if (!location) {
        if (g_hash_table_size(symbolizer->locations) >= MAX_CACHED_ADDRESSES)
            g_hash_table_remove_all(symbolizer->locations);
        location = g_new0(struct location, 1);
        g_hash_table_insert(symbolizer->locations, key, location);
        resolve(symbolizer, place, location);
    } else if (location->valid_in_epoch && location->valid_in_epoch != symbolizer->epoch) {
        resolve(symbolizer, place, location);
    }
    return location;
}

/* A handler runs on top of the frames that its exception is leaving. */
struct open_handler {
    uint64_t start, bp; /* of its method */
    size_t depth;
};

/* The place among the frames for the one at `location`, which would otherwise be `depth`. */
static size_t fold_handler(struct open_handler *handler, const struct location *location,
                           uint64_t bp, size_t depth)
{
    if (handler->start && handler->start == location->start && handler->bp == bp) {
        depth = handler->depth;
        handler->start = 0;
    }
    if (location->is_handler && !handler->start)
        *handler = (struct open_handler){location->start, bp, depth};
    return depth;
}

size_t symbolizer_unwind(struct symbolizer *symbolizer, const struct stack_sample *sample,
                         struct symbol **frames, size_t capacity, bool *is_whole)
{
    const struct managed_ops *ops = symbolizer->managed->ops;
    struct stack_sample frame = *sample;
    struct open_handler handler = {0};
    size_t count = 0;

    *is_whole = false;
    while (count < capacity) {
        const struct location *location = locate(symbolizer, frame.pc, count > 0);

        if (ops->undo_staged_call && count && frames[count - 1]->kind == SYMBOL_RUNTIME &&
            location->symbol->kind == SYMBOL_MANAGED)
            ops->undo_staged_call(&frame);
        count = fold_handler(&handler, location, frame.bp, count);
        frames[count++] = location->symbol;
        *is_whole = location->rule.base == UNWIND_ROOT;
        if (!unwind_step(&frame, location->rule))
            break;
    }
    return count;
}

struct type_info *symbolizer_known_type(const struct symbolizer *symbolizer, uint64_t handle)
{
    return g_hash_table_lookup(symbolizer->types, GSIZE_TO_POINTER(handle));
}

struct type_info *symbolizer_type(struct symbolizer *symbolizer, uint64_t handle)
{
    struct type_info *known = symbolizer_known_type(symbolizer, handle);

    if (known)
        return known;

    struct type_info type = {0};
    g_autofree char *name = symbolizer->managed->ops->find_type(symbolizer->managed, handle, &type);

    if (!name)
        return NULL;
    type.name = g_string_chunk_insert_const(symbolizer->names, name);
    known = g_memdup2(&type, sizeof(type));
    g_hash_table_insert(symbolizer->types, GSIZE_TO_POINTER(handle), known);
    return known;
}
