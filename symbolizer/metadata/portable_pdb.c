/* A portable PDB: metadata with tables of its own, read as it is needed. */
#include "symbol_formats.h"
#include "tables.h"

#include <allocbpf/text.h>

#define MAX_PATH_PARTS 1024

enum {
    DOCUMENT_NAME = 0,
    DOCUMENT_CHECKSUM = 2,
    DEBUG_DOCUMENT = 0,
    DEBUG_POINTS = 1,
    MACHINE_BODY = 0,
    MACHINE_STARTER = 1,
};

struct pdb {
    struct metadata *tables;
    GHashTable *bodies; /* a method that starts a state machine -> its MoveNext. NULL at first */
};

static void *open_pdb(const struct memory *memory, uint64_t size, char **id)
{
    g_autoptr(Metadata) tables = tables_open(memory, (struct code_range){0, size});

    if (!tables || cursor_left(&tables->pdb) < PDB_ID_BYTES)
        return NULL;
    text_hex(*id = g_malloc(2 * PDB_ID_BYTES + 1), tables->pdb.bytes, PDB_ID_BYTES);
    return g_memdup2(&(struct pdb){g_steal_pointer(&tables)}, sizeof(struct pdb));
}

/* Its sign is rotated into its lowest bit. */
static uint32_t take_signed(struct cursor *blob)
{
    size_t start = blob->at;
    uint32_t value = cursor_packed(blob);
    unsigned bits = blob->at - start == 1 ? 6 : blob->at - start == 2 ? 13 : 28;

    return (value >> 1) - ((value & 1) << bits);
}

static void search_method(const struct metadata *tables, uint32_t row, struct line_search *search)
{
    const struct row method = {METHOD_DEBUG_INFO, row};
    struct cursor blob = row_blob(tables, method, DEBUG_POINTS);
    uint32_t document = row_cell(tables, method, DEBUG_DOCUMENT), offset = 0, line = 0;

    cursor_packed(&blob); /* the signature of its locals */
    document = document ? document : cursor_packed(&blob);
    for (bool is_first = true; cursor_left(&blob); is_first = false) {
        uint32_t step = cursor_packed(&blob);

        if (!step && !is_first) {
            document = cursor_packed(&blob);
            continue;
        }
        offset += step;

        /* Its height and its width. A hidden point has neither. */
        uint32_t height = cursor_packed(&blob);

        if (!cursor_packed(&blob) && !height)
            continue;
        line += line ? take_signed(&blob) : cursor_packed(&blob);
        cursor_packed(&blob); /* its column */
        if (!blob.failed)
            line_search_add(search, offset, line, document);
    }
}

static uint32_t body_of(struct pdb *pdb, uint32_t starter)
{
    if (!pdb->bodies) {
        pdb->bodies = g_hash_table_new(NULL, NULL);
        /* A count may be of rows that are not there. */
        for (struct row row = {STATE_MACHINE_METHOD, 1}; row_cell(pdb->tables, row, MACHINE_BODY);
             row.number++)
            g_hash_table_insert(pdb->bodies,
                                GUINT_TO_POINTER(row_cell(pdb->tables, row, MACHINE_STARTER)),
                                GUINT_TO_POINTER(row_cell(pdb->tables, row, MACHINE_BODY)));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(pdb->bodies, GUINT_TO_POINTER(starter)));
}

/* An iterator or an async method has no lines of its own, and gets its body's first. */
static void search_pdb(void *symbols, uint32_t token, struct line_search *search)
{
    struct pdb *pdb = symbols;

    search_method(pdb->tables, token & TOKEN_ROW_MASK, search);
    if (search->line)
        return;
    search->wanted_offset = 0;
    search_method(pdb->tables, body_of(pdb, token & TOKEN_ROW_MASK), search);
}

static struct cursor describe_document(void *symbols, uint32_t number, GString *path)
{
    const struct metadata *tables = ((struct pdb *)symbols)->tables;
    const struct row document = {DOCUMENT, number};
    struct cursor name = row_blob(tables, document, DOCUMENT_NAME);
    const char separator[] = {(char)cursor_uint(&name, 1), '\0'};

    for (int i = 0; i < MAX_PATH_PARTS && cursor_left(&name) && path->len < MAX_PATH_BYTES; i++) {
        struct cursor part = tables_blob(tables, cursor_packed(&name));

        g_string_append(path, i ? separator : "");
        g_string_append_len(path, (const char *)part.bytes,
                            (gssize)MIN(cursor_left(&part), MAX_PATH_BYTES));
    }
    return row_blob(tables, document, DOCUMENT_CHECKSUM);
}

static void free_pdb(void *symbols)
{
    struct pdb *pdb = symbols;

    g_clear_pointer(&pdb->bodies, g_hash_table_unref);
    metadata_free(pdb->tables);
    g_free(pdb);
}

const struct symbol_format portable_pdb_format = {
    "BSJB", true, open_pdb, search_pdb, describe_document, free_pdb};
