#include "assemblies.h"

#include "metadata/references.h"
#include "metadata/symbol_file.h"
#include "names.h"

#include <allocbpf/units.h>

#define MAX_INDEXED_ROWS 250000 /* of an assembly's types, and of its methods */
#define MAX_FORWARDS 4
#define BUNDLE_ALIGNMENT 64
#define REFRESH_REST_NS (100 * NS_PER_MS)
#define SYMBOLS_KEPT_NS (60 * NS_PER_S) /* an embedded PDB is slow to open again */

struct assembly {
    struct assemblies *all;
    struct event_module module;
    uint64_t base;
    bool is_frameworks;
    GHashTable *methods; /* token -> struct method */
    GHashTable *callees; /* the token of a reference -> struct method, or NULL if it has none */

    /* These are made as they are needed, and dropped when it is trimmed. */
    struct metadata *metadata;
    struct symbol_file *symbols;
    uint64_t symbols_used_ns; /* 0 until they have been looked for */
    bool is_gone;
    GHashTable *types;    /* metadata name -> row */
    GHashTable *virtuals; /* name -> GPtrArray of struct method */
};

struct assemblies {
    struct process *process;
    GHashTable *by_id, *by_base;
    GHashTable *by_name; /* of its file, without the extension */
    GHashTable *missing; /* such a name -> the generation of the mappings that lacked it */
    GStringChunk *texts;
    uint64_t refreshed_ns;
    unsigned bundle_generation; /* of the mappings that were last searched for bundled ones */
};

static void trim(G_GNUC_UNUSED void *id, void *pointer, G_GNUC_UNUSED void *unused)
{
    struct assembly *assembly = pointer;

    g_clear_pointer(&assembly->metadata, metadata_free);
    g_clear_pointer(&assembly->types, g_hash_table_unref);
    g_clear_pointer(&assembly->virtuals, g_hash_table_unref);
    assembly->is_gone = false;
    if (now_ns() - assembly->symbols_used_ns < SYMBOLS_KEPT_NS)
        return;
    g_clear_pointer(&assembly->symbols, symbol_file_free);
    assembly->symbols_used_ns = 0;
}

static void assembly_free(void *pointer)
{
    struct assembly *assembly = pointer;

    trim(NULL, assembly, NULL);
    symbol_file_free(assembly->symbols);
    g_hash_table_unref(assembly->methods);
    g_hash_table_unref(assembly->callees);
    g_free(assembly);
}

static void method_free(void *method)
{
    g_free(((struct method *)method)->body);
    g_free(method);
}

struct assemblies *assemblies_new(struct process *process)
{
    const struct assemblies all = {
        process,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, assembly_free),
        g_hash_table_new(NULL, NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_string_chunk_new(1024)};

    return g_memdup2(&all, sizeof(all));
}

void assemblies_free(struct assemblies *all)
{
    g_hash_table_unref(all->by_id);
    g_hash_table_unref(all->by_base);
    g_hash_table_unref(all->by_name);
    g_hash_table_unref(all->missing);
    g_string_chunk_free(all->texts);
    g_free(all);
}

void assemblies_trim(struct assemblies *all)
{
    g_hash_table_foreach(all->by_id, trim, NULL);
    g_hash_table_remove_all(all->by_base);
}

static char *stem_of(const char *file_name)
{
    const char *dot = strrchr(file_name, '.');

    return g_strndup(file_name, dot ? (size_t)(dot - file_name) : strlen(file_name));
}

/* Some tools give every assembly the same MVID. */
static char *key_of(const struct metadata *metadata)
{
    return name_fit(
        g_strconcat(metadata_module_id(metadata), metadata_module_name(metadata), NULL));
}

static struct assembly *add_assembly(struct assemblies *all, const struct metadata *metadata)
{
    g_autofree char *name = name_fit(g_strdup(metadata_module_name(metadata)));
    struct assembly *assembly = g_new0(struct assembly, 1);

    *assembly = (struct assembly){
        all,
        {.name = g_string_chunk_insert(all->texts, name),
         .build_id = g_string_chunk_insert(all->texts, metadata_module_id(metadata)),
         .pdb_id =
             g_string_chunk_insert(all->texts, pe_image_symbols(metadata_image(metadata)).id)},
        .is_frameworks = metadata_is_frameworks(metadata),
        g_hash_table_new_full(NULL, NULL, NULL, method_free),
        g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(all->by_id, key_of(metadata), assembly);
    g_hash_table_insert(all->by_name, stem_of(name), assembly);
    return assembly;
}

/* With `may_replace`, nobody is using any metadata. */
static struct assembly *assembly_at(struct assemblies *all, uint64_t base, bool may_replace)
{
    g_autoptr(Metadata) metadata = metadata_open(process_memory(all->process), base);

    if (!metadata)
        return NULL;

    g_autofree char *key = key_of(metadata);
    struct assembly *assembly = g_hash_table_lookup(all->by_id, key);

    assembly = assembly ? assembly : add_assembly(all, metadata);
    /* Of two copies, the newer is more likely to be there still. */
    if (!assembly->metadata || (may_replace && assembly->base != base)) {
        metadata_free(assembly->metadata);
        assembly->metadata = g_steal_pointer(&metadata);
        assembly->base = base;
    }
    g_hash_table_insert(all->by_base, GSIZE_TO_POINTER(base), assembly);
    return assembly;
}

/* In a single-file program, each begins in the first page of some mapping of the executable. */
static void add_bundled(struct assemblies *all)
{
    const GArray *mappings = process_mappings(all->process);
    g_autofree char *program = proc_link(process_pid(all->process), "exe");

    all->bundle_generation = process_generation(all->process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        char page[4 * KIB];

        if (mapping->is_executable || g_strcmp0(mapping->path, program) ||
            !process_read(all->process, mapping->range.start, page, sizeof(page)))
            continue;
        for (size_t at = 0; at < sizeof(page); at += BUNDLE_ALIGNMENT) {
            uint64_t base = mapping->range.start + at;

            if (!memcmp(page + at, "MZ", 2) &&
                !g_hash_table_contains(all->by_base, GSIZE_TO_POINTER(base)))
                assembly_at(all, base, false);
        }
    }
}

static struct assembly *find_mapped(struct assemblies *all, const char *name)
{
    const GArray *mappings = process_mappings(all->process);
    size_t length = strlen(name);

    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        bool is_its_file =
            !mapping->offset && !strncmp(mapping->name, name, length) &&
            (!strcmp(mapping->name + length, ".dll") || !strcmp(mapping->name + length, ".exe"));
        struct assembly *assembly =
            is_its_file ? assembly_at(all, mapping->range.start, false) : NULL;

        if (assembly)
            return assembly;
    }
    if (all->bundle_generation != process_generation(all->process))
        add_bundled(all);
    return g_hash_table_lookup(all->by_name, name);
}

/* Among those that were in a frame, and those that are mapped. Reading the mappings is slow, so a
 * name gets that once at most. */
static struct assembly *assembly_named(struct assemblies *all, const char *name)
{
    struct assembly *assembly = g_hash_table_lookup(all->by_name, name);
    unsigned lacked_by = GPOINTER_TO_UINT(g_hash_table_lookup(all->missing, name));

    if (assembly || lacked_by == process_generation(all->process) ||
        (assembly = find_mapped(all, name)))
        return assembly;
    if (!lacked_by && now_ns() - all->refreshed_ns > REFRESH_REST_NS) {
        process_refresh(all->process);
        all->refreshed_ns = now_ns();
        assembly = find_mapped(all, name);
    }
    g_hash_table_insert(all->missing, g_strdup(name),
                        GUINT_TO_POINTER(process_generation(all->process)));
    return assembly;
}

static const struct metadata *metadata_of(struct assembly *assembly)
{
    if (!assembly->metadata && !assembly->is_gone)
        assembly->is_gone = assembly_at(assembly->all, assembly->base, false) != assembly;
    return assembly->metadata;
}

static struct method *method_of(struct assembly *assembly, uint32_t token)
{
    struct method *method = g_hash_table_lookup(assembly->methods, GUINT_TO_POINTER(token));

    if (!method && token) {
        method = g_memdup2(&(struct method){assembly, token}, sizeof(*method));
        g_hash_table_insert(assembly->methods, GUINT_TO_POINTER(token), method);
    }
    return method;
}

/* Its row in the TypeDef table, or 0. */
static uint32_t type_named(struct assembly *assembly, const char *name)
{
    const struct metadata *metadata = assembly ? metadata_of(assembly) : NULL;

    if (metadata && !assembly->types) {
        assembly->types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (uint32_t row = MIN(metadata_type_count(metadata), MAX_INDEXED_ROWS); row; row--) {
            char *type = name_fit(metadata_type_name(metadata, row));

            if (type)
                g_hash_table_insert(assembly->types, type, GUINT_TO_POINTER(row));
        }
    }
    return metadata ? GPOINTER_TO_UINT(g_hash_table_lookup(assembly->types, name)) : 0;
}

/* NULL if it may be in an assembly that is yet to be loaded. Most forwards lead to the core
 * library, so that goes first. */
static struct assembly *home_of(struct assembly *from, struct method_reference reference)
{
    struct assemblies *all = from->all;
    struct assembly *home = g_hash_table_lookup(all->by_name, "System.Private.CoreLib");

    if (!reference.assembly)
        return from;
    if (g_str_has_prefix(reference.type, "System.") && type_named(home, reference.type))
        return home;
    for (int i = 0; i < MAX_FORWARDS && reference.assembly; i++) {
        home = assembly_named(all, reference.assembly);
        if (!home || !metadata_of(home) || type_named(home, reference.type))
            break;
        reference.assembly = metadata_forwarded_to(home->metadata, reference.type);
    }
    return home;
}

static struct method *resolve(struct assembly *assembly, uint32_t token)
{
    const struct metadata *metadata = metadata_of(assembly);
    void *method = NULL;

    if (g_hash_table_lookup_extended(assembly->callees, GUINT_TO_POINTER(token), NULL, &method) ||
        !metadata)
        return method;

    struct method_reference reference = metadata_reference(metadata, token);
    g_autofree char *type = reference.type;

    if (!type)
        return method_of(assembly, reference.definition);

    struct assembly *home = home_of(assembly, reference);
    uint32_t row = type_named(home, type);

    if (row)
        method = method_of(home, metadata_find_method(home->metadata, row, metadata, token));
    if (home)
        g_hash_table_insert(assembly->callees, GUINT_TO_POINTER(token), method);
    return method;
}

struct method *assemblies_method(struct assemblies *all, const struct il_code *code,
                                 bool may_have_moved)
{
    g_autofree char *name = code->file_name ? stem_of(code->file_name) : NULL;
    struct assembly *assembly =
        name ? assembly_named(all, name)
             : g_hash_table_lookup(all->by_base, GSIZE_TO_POINTER(code->image));

    if (code->image && (!assembly || may_have_moved))
        assembly = assembly_at(all, code->image, true);
    return assembly ? resolve(assembly, code->token) : NULL;
}

const struct metadata *method_metadata(const struct method *method)
{
    return metadata_of(method->assembly);
}

const struct il_body *method_body(struct method *method)
{
    static const struct il_body none = {.is_apart = true};

    if (!method->body && method_metadata(method))
        method->body = il_read(method_metadata(method), method->token);
    return method->body ? method->body : &none;
}

struct method *method_callee(const struct method *method, uint32_t token)
{
    return resolve(method->assembly, token);
}

static void index_virtuals(struct assembly *assembly, const struct metadata *metadata)
{
    assembly->virtuals =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (uint32_t row = MIN(metadata_method_count(metadata), MAX_INDEXED_ROWS); row; row--) {
        if (!metadata_is_virtual(metadata, TOKEN_METHOD_DEF | row))
            continue;

        const char *name = name_of_member(metadata_member_name(metadata, TOKEN_METHOD_DEF | row));
        GPtrArray *methods = g_hash_table_lookup(assembly->virtuals, name);

        if (!methods)
            g_hash_table_insert(assembly->virtuals, g_strndup(name, MAX_FITTED_NAME_BYTES),
                                methods = g_ptr_array_new());
        g_ptr_array_add(methods, method_of(assembly, TOKEN_METHOD_DEF | row));
    }
}

const GPtrArray *method_virtual_neighbours(const struct method *method, const char *name)
{
    struct assembly *assembly = method->assembly;

    if (!assembly->virtuals && metadata_of(assembly))
        index_virtuals(assembly, assembly->metadata);
    return assembly->virtuals ? g_hash_table_lookup(assembly->virtuals, name) : NULL;
}

bool method_is_frameworks(const struct method *method)
{
    return method->assembly->is_frameworks;
}

static void try_symbols(struct assembly *assembly, const char *beside, const char *name)
{
    if (assembly->symbols || !beside || beside[0] != '/' || !*name)
        return;

    g_autofree char *folder = g_path_get_dirname(beside);
    g_autofree char *path = g_build_filename(folder, name, NULL);

    assembly->symbols =
        symbol_file_open(process_open_file(assembly->all->process, path, true), &assembly->module);
}

/* Embedded; beside its file; or beside the program, for one that was loaded from bytes. */
static void find_symbols(struct assembly *assembly, const struct pe_image *image)
{
    struct process *process = assembly->all->process;

    assembly->symbols = symbol_file_of_image(image, &assembly->module);
    if (assembly->symbols)
        return;
    /* The class library ships without symbols, so it is not worth that. */
    if (!assembly->is_frameworks && !code_ranges_find(process_mappings(process), assembly->base))
        process_refresh(process);

    const struct mapping *mapping = code_ranges_find(process_mappings(process), assembly->base);
    const struct pe_symbols named = pe_image_symbols(image);
    g_autofree char *mdb = g_strconcat(mapping ? mapping->name : "", ".mdb", NULL);
    g_autofree char *program = proc_link(process_pid(process), "exe");

    try_symbols(assembly, mapping ? mapping->path : NULL, named.name);
    try_symbols(assembly, mapping ? mapping->path : NULL, mdb);
    try_symbols(assembly, program, named.name);
}

struct event_module *method_module(const struct method *method)
{
    struct assembly *assembly = method->assembly;

    if (!assembly->symbols_used_ns && !metadata_of(assembly))
        return &assembly->module;
    if (!assembly->symbols_used_ns)
        find_symbols(assembly, metadata_image(assembly->metadata));
    assembly->symbols_used_ns = now_ns();
    return &assembly->module;
}

/* A method that has no lines, and makes an object of a state machine, stands for that one's body. A
 * PDB says so itself, and an MDB does not. */
static uint32_t body_started_by(struct method *method, uint32_t offset)
{
    const struct il_body *body = method_body(method);
    const struct metadata *metadata = method_metadata(method);

    for (uint32_t i = 0; metadata && i < body->count; i++) {
        const struct il_instruction *instruction = &body->instructions[i];
        const struct method *made =
            instruction->offset == offset && instruction->op == IL_NEW_OBJECT
                ? method_callee(method, instruction->token)
                : NULL;

        if (made && made->assembly == method->assembly)
            return metadata_sibling_named(metadata, made->token, "MoveNext");
    }
    return 0;
}

struct source_line method_line(struct method *method, uint32_t offset)
{
    method_module(method);

    struct symbol_file *symbols = method->assembly->symbols;
    struct source_line found = symbol_file_line(symbols, method->token, offset);

    return found.line || !symbols ? found
                                  : symbol_file_line(symbols, body_started_by(method, offset), 0);
}
