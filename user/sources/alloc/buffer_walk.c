#include "buffer_walk.h"

#include "estimator/size_class.h"

#include <allocbpf/units.h>

/* Asking whether a word is a type means reading the target, and most words are data. */
#define MAX_GUESSES 6
#define LEAST_ADDRESS (UINT64_C(1) << 16)
#define ADDRESS_LIMIT (UINT64_C(1) << 47)

/* A buffer holds few size classes, so a search beats a hash table. */
static struct walked_size_class *find(struct buffer_walk *walk, uint64_t handle,
                                      uint32_t size_bucket)
{
    for (size_t i = walk->size_class_count; i-- > 0;) {
        struct walked_size_class *found = &walk->size_classes[i];

        if (found->handle == handle &&
            (size_bucket == ANY_SIZE || found->size_bucket == size_bucket))
            return found;
    }
    return NULL;
}

static uint64_t size_of(const struct type_info *type, struct cursor buffer, size_t at)
{
    uint64_t size = type->base_bytes;

    if (type->element_bytes)
        size += type->element_bytes * cursor_uint_at(buffer, at + type->length_offset, 4);
    return (size + 7) & ~UINT64_C(7);
}

/* Counts the run of objects from `at` on, and returns where it ends. */
static size_t walk_run(struct buffer_walk *walk, struct symbolizer *symbolizer,
                       struct cursor buffer, size_t at, bool counts_first)
{
    walk->size_class_count = walk->object_count = 0;
    for (bool counts = counts_first;
         at < buffer.size && walk->size_class_count < MAX_SIZE_CLASSES_IN_BUFFER; counts = true) {
        uint64_t handle = cursor_uint_at(buffer, at, 8);
        struct walked_size_class *found = find(walk, handle, ANY_SIZE);
        struct type_info *type = found    ? found->type
                                 : handle ? symbolizer_type(symbolizer, handle)
                                          : NULL;
        uint64_t size = type && !type->is_filler ? size_of(type, buffer, at) : 0;

        if (!size || size > buffer.size - at)
            break;
        if (found && found->size_bucket != size_bucket_of(size))
            found = find(walk, handle, size_bucket_of(size));
        if (!found) {
            found = &walk->size_classes[walk->size_class_count++];
            *found = (struct walked_size_class){handle, type, size_bucket_of(size)};
        }
        found->bytes += counts ? size : 0;
        found->count += counts;
        if (counts && walk->object_count < G_N_ELEMENTS(walk->objects))
            walk->objects[walk->object_count++] = (struct walked_object){
                (uint16_t)at, (uint16_t)size, (uint16_t)(found - walk->size_classes)};
        at += size;
    }
    return at;
}

static const struct type_info *guess_type(struct symbolizer *symbolizer, uint64_t word,
                                          int *guesses)
{
    if (word % 8 || word < LEAST_ADDRESS || word >= ADDRESS_LIMIT)
        return NULL;

    const struct type_info *known = symbolizer_known_type(symbolizer, word);

    return known || (*guesses)-- <= 0 ? known : symbolizer_type(symbolizer, word);
}

/* Most buffers have a filler just before them, and then there is nothing to guess. */
static size_t skip_to_filler(const struct symbolizer *symbolizer, struct cursor buffer,
                             uint32_t margin_bytes)
{
    for (size_t at = margin_bytes; at; at -= 8) {
        const struct type_info *type =
            symbolizer_known_type(symbolizer, cursor_uint_at(buffer, at, 8));

        if (type && type->is_filler)
            return at;
    }
    return 0;
}

/* Returns where the run begins. */
static size_t walk_last_run(struct buffer_walk *walk, struct symbolizer *symbolizer,
                            struct cursor buffer, uint32_t margin_bytes, bool carries_on,
                            int max_guesses)
{
    bool is_after_break = false, is_after_data = carries_on;
    int guesses = max_guesses;

    for (size_t at = skip_to_filler(symbolizer, buffer, margin_bytes); at < buffer.size;) {
        uint64_t word = cursor_uint_at(buffer, at, 8);
        const struct type_info *type = guess_type(symbolizer, word, &guesses);
        /* Zeros alone may also be unused room, before a buffer that is shorter than most. */
        bool is_after_sampled = is_after_data && !is_after_break && at > margin_bytes;
        size_t end = at;

        if (type && type->is_filler)
            end += at_most(size_of(type, buffer, at), buffer.size);
        else if (type)
            end = walk_run(walk, symbolizer, buffer, at, is_after_sampled);
        if (type && !type->is_filler &&
            (end == buffer.size || walk->size_class_count == MAX_SIZE_CLASSES_IN_BUFFER)) {
            walk->bytes_left = buffer.size - end;
            return at;
        }
        is_after_break |= end > at;
        is_after_data |= word != 0;
        guesses = end > at ? max_guesses : guesses;
        at = MAX(end, at + 8);
    }
    walk->size_class_count = walk->object_count = 0;
    return buffer.size;
}

void buffer_walk(struct buffer_walk *walk, struct symbolizer *symbolizer, struct cursor buffer,
                 uint32_t margin_bytes, bool carries_on)
{
    walk->size_class_count = walk->object_count = walk->bytes_left = 0;
    if (!margin_bytes)
        walk->bytes_left = buffer.size - walk_run(walk, symbolizer, buffer, 0, false);
    /* Known types usually find a run that begins too early to have missed any. */
    else if (walk_last_run(walk, symbolizer, buffer, margin_bytes, carries_on, 0) >=
             MIN(2 * (size_t)margin_bytes, buffer.size / 8))
        walk_last_run(walk, symbolizer, buffer, margin_bytes, carries_on, MAX_GUESSES);
}
