#include "symbol_path.h"

#include "metadata/symbol_file.h"
#include "printable.h"
#include "word_keys.h"

#include <fcntl.h>
#include <fts.h>

struct symbol_path {
    struct event_sink next;
    GHashTable *paths; /* a file's name in lower case -> GPtrArray of its paths */
    GHashTable *files; /* a module's id -> struct symbol_file */
};

static void add_file(struct symbol_path *path, const FTSENT *entry)
{
    g_autofree char *name = g_ascii_strdown(entry->fts_name, -1);
    GPtrArray *paths = g_hash_table_lookup(path->paths, name);

    if (!g_str_has_suffix(name, ".pdb") && !g_str_has_suffix(name, ".mdb"))
        return;
    if (!paths)
        g_hash_table_insert(path->paths, g_steal_pointer(&name),
                            paths = g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(paths, g_strdup(entry->fts_path));
}

static void add_folder(struct symbol_path *path, char *folder)
{
    FTS *tree = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, NULL);

    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_F)
            add_file(path, entry);
    }
    fts_close(tree);
}

struct symbol_path *symbol_path_new(const GPtrArray *folders, struct event_sink next)
{
    struct symbol_path path = {
        next,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new_full(hash_word, NULL, NULL, (GDestroyNotify)symbol_file_free)};

    for (guint i = 0; folders && i < folders->len; i++)
        add_folder(&path, folders->pdata[i]);
    return g_memdup2(&path, sizeof(path));
}

void symbol_path_free(struct symbol_path *path)
{
    if (!path)
        return;
    g_hash_table_unref(path->paths);
    g_hash_table_unref(path->files);
    g_free(path);
}

/* Shop.dll has Shop.pdb or Shop.dll.mdb. A store of symbols holds them for many builds. */
static void find_symbols(struct symbol_path *path, struct event_module *module)
{
    g_autofree char *name = g_ascii_strdown(module->name, -1);
    const char *dot = strrchr(name, '.');
    g_autofree char *pdb = g_strdup_printf("%.*s.pdb", dot ? (int)(dot - name) : -1, name);
    g_autofree char *mdb = g_strconcat(name, ".mdb", NULL);
    const GPtrArray *lists[] = {g_hash_table_lookup(path->paths, pdb),
                                g_hash_table_lookup(path->paths, mdb)};

    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (guint i = 0; lists[list] && i < lists[list]->len && module->lines != LINES_FOUND;
             i++) {
            int fd = open(lists[list]->pdata[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);

            g_hash_table_insert(path->files, GUINT_TO_POINTER(module->id),
                                symbol_file_open(fd, module));
        }
    }
}

static void consume(void *consumer, const struct event *original)
{
    struct symbol_path *path = consumer;
    struct event event = *original;
    struct event_location *location = &event.location;
    struct symbol_file *file =
        event.kind == EVENT_LOCATION
            ? g_hash_table_lookup(path->files, GUINT_TO_POINTER(location->module))
            : NULL;

    if (event.kind == EVENT_MODULE)
        find_symbols(path, &event.module);
    else if (event.kind == EVENT_ID_END && event.ended.kind == ID_MODULE)
        g_hash_table_remove(path->files, GUINT_TO_POINTER(event.ended.id));
    else if (file)
        location_set_line(location, symbol_file_line(file, location->token, location->offset));

    g_autofree char *clean = file ? printable(location->file) : NULL;

    if (file)
        location->file = clean;
    event_emit(path->next, &event);
}

struct event_sink symbol_path_sink(struct symbol_path *path)
{
    return g_hash_table_size(path->paths) ? (struct event_sink){consume, path} : path->next;
}
