#include "code_map.h"

#include "debug_info.h"
#include "unwind_info.h"

/* The map is a tree of five levels, each by a byte of the address. */
#define TOP_SHIFT 49
#define BOTTOM_SHIFT 17
#define FAN_OUT 256
#define COLLECTIBLE_MARK UINT64_C(1)
#define MAX_FRAGMENTS 1024
#define MAX_NODES (1U << 20)
#define ATTEMPTS 3

/* A JIT heap has a nibble for each 32 bytes, which tells where in them a block of code starts. */
#define NIBBLE_SPAN 32
#define NIBBLES_IN_WORD 8
#define WORD_SPAN ((uint64_t)NIBBLE_SPAN * NIBBLES_IN_WORD)
#define MAX_METHOD_BYTES (4U << 20)
#define LAST_STUB_KIND 15

#define MAX_FUNCLETS 4096
#define SLOTS_IN_BUCKET 4
#define MAX_BUCKETS_PROBED 256
#define IMAGE_SIGNATURE 0x00525452 /* RTR */

enum section_flag {
    SECTION_COLLECTIBLE = 1,
    SECTION_JIT = 2,
    SECTION_STUBS = 4,
};

/* One question to the map. Its answer counts only if all was read. */
struct search {
    const struct coreclr_layout *layout;
    struct memory_reader reader;
    bool is_return; /* the address is a return address */
};

static uint64_t pointer_at(struct search *search, uint64_t structure, uint32_t offset)
{
    return memory_pointer(&search->reader, structure, offset);
}

static uint64_t link_at(struct search *search, uint64_t structure, uint32_t offset)
{
    return pointer_at(search, structure, offset) & ~COLLECTIBLE_MARK;
}

static uint64_t find_section(struct search *search, uint64_t address)
{
    const struct coreclr_layout *layout = search->layout;
    uint64_t node = layout->code_map;

    for (int shift = TOP_SHIFT; shift >= BOTTOM_SHIFT; shift -= 8)
        node = link_at(search, node, 8 * (uint32_t)((address >> shift) % FAN_OUT));
    for (int seen = 0; node && seen < MAX_FRAGMENTS; seen++) {
        if (address >= pointer_at(search, node, layout->fragment_begin) &&
            address < pointer_at(search, node, layout->fragment_end))
            return pointer_at(search, node, layout->fragment_section);
        node = link_at(search, node, layout->fragment_next);
    }
    return 0;
}

/* Finds the part that holds `address`, and its rule there. Returns false if none does. */
static bool find_part(struct search *search, const struct part_table *table, uint64_t address,
                      uint32_t *index, struct coreclr_code *code)
{
    uint32_t low = 0, high = table->count;

    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;

        *(coreclr_part_range(&search->reader, table, middle).start <= address ? &low : &high) =
            middle;
    }

    struct code_range part =
        table->count ? coreclr_part_range(&search->reader, table, low) : (struct code_range){0};

    if (address - part.start >= part.size)
        return false;
    *index = low;
    code->info.function = part;
    code->info.rule = coreclr_part_rule(&search->reader, table, low, address - part.start);
    return true;
}

/* The last start in a word of the map that is not past `limit`, or UINT64_MAX. All three are
 * relative to the map's base. */
static uint64_t last_start_in(uint32_t word, uint64_t word_start, uint64_t limit)
{
    /* Since .NET 10, a word inside a long method holds that method's start. */
    if ((word & 0xf) > NIBBLES_IN_WORD)
        return (word & ~0xfU) + UINT64_C(4) * ((word & 0xf) - NIBBLES_IN_WORD - 1);
    for (uint64_t i = NIBBLES_IN_WORD; i-- > 0; word >>= 4) {
        uint64_t start = word_start + i * NIBBLE_SPAN + UINT64_C(4) * ((word & 0xf) - 1);

        if (word & 0xf && start <= limit)
            return start;
    }
    return UINT64_MAX;
}

static uint64_t find_block(struct search *search, uint64_t heap, uint64_t address)
{
    const struct coreclr_layout *layout = search->layout;
    uint64_t base = pointer_at(search, heap, layout->heap_map_base), offset = address - base;
    uint64_t map = pointer_at(search, heap, layout->heap_map);

    if (address < pointer_at(search, heap, layout->heap_start) ||
        address >= pointer_at(search, heap, layout->heap_end))
        return 0;
    for (uint64_t back = 0; back <= MIN(offset, MAX_METHOD_BYTES) / WORD_SPAN; back++) {
        uint64_t index = offset / WORD_SPAN - back;
        uint32_t word = 0;

        if (!memory_read(&search->reader, map + index * sizeof(word), &word, sizeof(word)))
            break;

        uint64_t start = last_start_in(word, index * WORD_SPAN, offset);

        if (start != UINT64_MAX)
            return base + start;
    }
    return 0;
}

static uint32_t native_offset_of(const struct search *search, uint64_t address, uint64_t start)
{
    return (uint32_t)(address - start) - (search->is_return && address > start);
}

static bool found_stub(uint64_t start, struct coreclr_code *code)
{
    code->info.kind = SYMBOL_RUNTIME;
    code->info.start = start;
    code->info.rule = (struct unwind_rule){UNWIND_SEARCH};
    return true;
}

static bool find_jit_code(struct search *search, uint64_t section, uint64_t address,
                          struct coreclr_code *code)
{
    const struct coreclr_layout *layout = search->layout;
    uint64_t start = find_block(search, pointer_at(search, section, layout->section_heap), address);
    uint64_t header = start ? pointer_at(search, start - 8, 0) : 0;
    uint32_t index = 0;

    if (header <= LAST_STUB_KIND)
        return start && found_stub(start, code);

    struct part_table parts = {
        .base = pointer_at(search, section, layout->section_begin),
        .address = header + layout->header_parts,
        .count = (uint32_t)memory_field(&search->reader, header, layout->header_part_count, 4),
    };

    if (parts.count > MAX_FUNCLETS ||
        coreclr_part_range(&search->reader, &parts, 0).start != start ||
        !find_part(search, &parts, address, &index, code))
        return false;
    code->method = pointer_at(search, header, layout->header_method);
    code->info.start = start;
    code->info.is_handler = index > 0;
    code->info.il.native_offset = native_offset_of(search, address, start);
    coreclr_map_jit_code(search->reader.memory, layout->major,
                         pointer_at(search, header, layout->header_debug_info), &code->info.il);
    return true;
}

/* The runtime's HashMap: double hashing over buckets, the first of which holds their number. When
 * it grows they are replaced, and freed. */
struct bucket {
    uint64_t keys[SLOTS_IN_BUCKET], values[SLOTS_IN_BUCKET];
};

static uint64_t buckets_of(struct search *search, uint64_t image)
{
    return pointer_at(search, image + search->layout->image_entry_points,
                      search->layout->map_buckets);
}

static uint64_t search_buckets(struct memory_reader *reader, uint64_t buckets, uint64_t key)
{
    const uint64_t flag = UINT64_C(1) << 63;
    uint32_t count = (uint32_t)memory_pointer(reader, buckets, 0), seed = (uint32_t)(key >> 2);
    struct bucket bucket;

    for (int probed = 0; count > 1 && probed < MAX_BUCKETS_PROBED; probed++) {
        memory_read(reader, buckets + (seed % count + UINT64_C(1)) * sizeof(bucket), &bucket,
                    sizeof(bucket));
        for (int i = 0; i < SLOTS_IN_BUCKET; i++) {
            if (bucket.keys[i] == key)
                return bucket.values[i] << 1;
        }
        if (!(bucket.values[0] & flag)) /* no key has overflowed from here */
            break;
        seed += 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);
    }
    return 0;
}

/* Gives 0 for what is no entry point. Returns false if it cannot tell. */
static bool find_entry_point(struct search *search, uint64_t image, uint64_t key, uint64_t *method)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct search once = {search->layout, {search->reader.memory}};
        uint64_t buckets = buckets_of(&once, image);

        *method = search_buckets(&once.reader, buckets, key);
        if (buckets == buckets_of(&once, image) && !once.reader.failed)
            return true;
    }
    *method = 0;
    return false;
}

/* Several assemblies can be compiled into one image. */
static uint64_t image_of(struct search *search, uint64_t section)
{
    const struct coreclr_layout *layout = search->layout;
    uint64_t module = pointer_at(search, section, layout->section_module);

    return pointer_at(search, pointer_at(search, module, layout->module_image),
                      layout->image_composite);
}

static bool find_precompiled_code(struct search *search, uint64_t section, uint64_t address,
                                  struct coreclr_code *code)
{
    const struct coreclr_layout *layout = search->layout;
    uint64_t image = image_of(search, section);
    struct part_table parts = {
        .base = pointer_at(search, section, layout->section_begin),
        .address = pointer_at(search, image, layout->image_parts),
        .count = (uint32_t)pointer_at(search, image, layout->image_part_count),
    };
    uint32_t index = 0;

    if (!find_part(search, &parts, address, &index, code))
        return image && found_stub(address, code);
    /* Funclets follow their method, and are no entry points. */
    for (uint32_t back = 0; back <= MIN(index, MAX_FUNCLETS); back++) {
        code->info.start = coreclr_part_range(&search->reader, &parts, index - back).start;
        code->info.is_handler = back > 0;
        if (!find_entry_point(search, image, code->info.start, &code->method))
            break;
        if (!code->method)
            continue;
        code->info.il.native_offset = native_offset_of(search, address, code->info.start);
        coreclr_map_precompiled_code(search->reader.memory, parts.base,
                                     pointer_at(search, image, layout->image_header), index - back,
                                     &code->info.il);
        break;
    }
    return true;
}

static uint32_t flags_of(struct search *search, uint64_t section)
{
    return (uint32_t)pointer_at(search, section, search->layout->section_flags);
}

static bool find_in_section(struct search *search, uint64_t section, uint64_t address,
                            struct coreclr_code *code)
{
    uint32_t flags = flags_of(search, section);

    code->info.is_jit = flags & (SECTION_JIT | SECTION_STUBS);
    code->info.is_unloadable = flags & SECTION_COLLECTIBLE;
    if (flags & SECTION_STUBS)
        return found_stub(address, code);
    return (flags & SECTION_JIT ? find_jit_code : find_precompiled_code)(search, section, address,
                                                                         code);
}

bool coreclr_find_code(const struct coreclr_view *clr, uint64_t address, bool is_return,
                       struct coreclr_code *code)
{
    struct search search = {&clr->layout, process_reader(clr->process), is_return};
    uint64_t section = find_section(&search, address);
    const struct mapping *mapping = process_code_at(clr->process, address);

    *code = (struct coreclr_code){.info.kind = SYMBOL_MANAGED};
    if (section)
        return find_in_section(&search, section, address, code) && !search.reader.failed;
    /* Write barriers and some stubs are in no section, though in the memory that holds JIT code. */
    return !search.reader.failed && mapping && !strcmp(mapping->path, "/memfd:doublemapper") &&
           found_stub(address, code);
}

struct visit {
    const struct coreclr_view *clr;
    const struct listing *listing;
    GArray *methods; /* NULL if only the sections are wanted */
    struct search search;
    GHashTable *sections; /* a set: one lies in many leaves of the tree */
    unsigned nodes_left;
};

static void visit_block(struct visit *visit, uint64_t start, bool is_collectible)
{
    const struct coreclr_view *clr = visit->clr;
    struct memory_reader reader = {process_memory(clr->process), clr->pages};
    struct coreclr_method method = {start, .is_collectible = is_collectible};

    if (listing_is_done_with(visit->listing, start))
        return;

    uint64_t header = memory_pointer(&reader, start - 8, 0);

    if (header > LAST_STUB_KIND)
        method.handle = memory_pointer(&reader, header, clr->layout.header_method);
    /* Otherwise the JIT has not finished it, or it has just been freed. */
    if (method.handle || (header && header <= LAST_STUB_KIND))
        g_array_append_val(visit->methods, method);
}

static void visit_heap(struct visit *visit, uint64_t heap, bool is_collectible)
{
    const struct coreclr_layout *layout = &visit->clr->layout;
    struct memory_reader *reader = &visit->search.reader;
    uint64_t base = memory_pointer(reader, heap, layout->heap_map_base);
    uint64_t end = memory_pointer(reader, heap, layout->heap_end);
    uint64_t count = end > base ? (end - base + WORD_SPAN - 1) / WORD_SPAN : 0;
    g_autofree uint32_t *words =
        memory_array(reader, memory_pointer(reader, heap, layout->heap_map), count, sizeof(*words));

    page_cache_clear(visit->clr->pages);
    for (uint64_t i = 0; words && i < count; i++) {
        uint64_t first = i * WORD_SPAN, start = first + WORD_SPAN;

        if ((words[i] & 0xf) > NIBBLES_IN_WORD) /* inside a long method */
            continue;
        while (start > first && (start = last_start_in(words[i], first, start - 1)) != UINT64_MAX)
            visit_block(visit, base + start, is_collectible);
    }
}

static bool visit_image(struct visit *visit, uint64_t image, bool is_collectible)
{
    struct search once = {&visit->clr->layout, process_reader(visit->clr->process)};
    uint64_t address = buckets_of(&once, image), count = (uint32_t)pointer_at(&once, address, 0);
    g_autofree struct bucket *buckets =
        memory_array(&once.reader, address + sizeof(*buckets), count, sizeof(*buckets));

    if (address != buckets_of(&once, image) || once.reader.failed)
        return false;
    for (uint64_t i = 0; buckets && i < count * SLOTS_IN_BUCKET; i++) {
        const struct bucket *bucket = &buckets[i / SLOTS_IN_BUCKET];
        const struct coreclr_method method = {bucket->keys[i % SLOTS_IN_BUCKET],
                                              bucket->values[i % SLOTS_IN_BUCKET] << 1,
                                              is_collectible};

        /* The keys 0 and 1 mark free slots. */
        if (method.start > 1 && method.handle &&
            !listing_is_done_with(visit->listing, method.start))
            g_array_append_vals(visit->methods, &method, 1);
    }
    return true;
}

static void visit_section(struct visit *visit, uint64_t section)
{
    const struct coreclr_view *clr = visit->clr;

    if (!section || !g_hash_table_add(visit->sections, GSIZE_TO_POINTER(section)) ||
        !visit->methods)
        return;

    uint64_t flags = flags_of(&visit->search, section);
    uint64_t image = flags & (SECTION_JIT | SECTION_STUBS) ? 0 : image_of(&visit->search, section);
    bool is_read = !image;

    if (flags & SECTION_JIT)
        visit_heap(visit, pointer_at(&visit->search, section, clr->layout.section_heap),
                   flags & SECTION_COLLECTIBLE);
    for (int attempt = 0; attempt < ATTEMPTS && !is_read; attempt++)
        is_read = visit_image(visit, image, flags & SECTION_COLLECTIBLE);
    visit->search.reader.failed |= !is_read;
}

static bool may_go_on(struct visit *visit)
{
    visit->search.reader.failed |= !visit->nodes_left;
    return visit->nodes_left && visit->nodes_left--;
}

static void visit_node(struct visit *visit, uint64_t node, int shift)
{
    const struct coreclr_layout *layout = &visit->clr->layout;
    struct memory_reader *reader = &visit->search.reader;
    uint64_t links[FAN_OUT];

    memory_read(reader, node, links, sizeof(links));
    for (size_t i = 0; i < FAN_OUT; i++) {
        uint64_t link = links[i] & ~COLLECTIBLE_MARK;

        if (link && shift > BOTTOM_SHIFT && may_go_on(visit))
            visit_node(visit, link, shift - 8);
        while (link && shift == BOTTOM_SHIFT && may_go_on(visit)) {
            visit_section(visit, memory_pointer(reader, link, layout->fragment_section));
            link = memory_pointer(reader, link, layout->fragment_next) & ~COLLECTIBLE_MARK;
        }
    }
}

bool coreclr_gather_methods(const struct coreclr_view *clr, const struct listing *listing,
                            GArray *methods)
{
    g_autoptr(GHashTable) sections = g_hash_table_new(NULL, NULL);
    struct visit visit = {clr,      listing,  methods, {&clr->layout, process_reader(clr->process)},
                          sections, MAX_NODES};

    visit_node(&visit, clr->layout.code_map, TOP_SHIFT);
    return !visit.search.reader.failed;
}

void coreclr_gather_modules(const struct coreclr_view *clr, GArray *modules)
{
    g_autoptr(GHashTable) sections = g_hash_table_new(NULL, NULL);
    struct visit visit = {clr, .search = {&clr->layout, process_reader(clr->process)}, sections,
                          MAX_NODES};
    GHashTableIter iterator;

    visit_node(&visit, clr->layout.code_map, TOP_SHIFT);
    g_hash_table_iter_init(&iterator, sections);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        uint64_t section = GPOINTER_TO_SIZE(key);
        uint64_t module = pointer_at(&visit.search, section, clr->layout.section_module);

        if (module && !(flags_of(&visit.search, section) &
                        (SECTION_COLLECTIBLE | SECTION_JIT | SECTION_STUBS)))
            g_array_append_val(modules, module);
    }
}

uint64_t coreclr_precompiled_entry(const struct coreclr_view *clr, uint64_t module, uint64_t base,
                                   uint32_t token)
{
    const struct coreclr_layout *layout = &clr->layout;
    struct search search = {layout, process_reader(clr->process)};
    uint64_t image = pointer_at(&search, module, layout->module_image);
    struct part_table parts = {base, pointer_at(&search, image, layout->image_parts),
                               (uint32_t)pointer_at(&search, image, layout->image_part_count)};

    if (!image || pointer_at(&search, image, layout->image_composite) != image)
        return 0;

    uint32_t index = coreclr_precompiled_part(
        search.reader.memory, base, pointer_at(&search, image, layout->image_header), token);

    return index < parts.count ? coreclr_part_range(&search.reader, &parts, index).start : 0;
}

bool coreclr_code_map_makes_sense(const struct coreclr_view *clr)
{
    const GArray *mappings = process_mappings(clr->process);
    struct search search = {&clr->layout, process_reader(clr->process)};

    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        uint64_t section = mapping->is_executable ? find_section(&search, mapping->range.start) : 0;

        if (!section || flags_of(&search, section) & (SECTION_JIT | SECTION_STUBS))
            continue;

        uint64_t header = pointer_at(&search, image_of(&search, section), clr->layout.image_header);

        return (uint32_t)pointer_at(&search, header, 0) == IMAGE_SIGNATURE;
    }
    return clr->layout.code_map != 0;
}
