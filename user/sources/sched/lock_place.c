#include "lock_place.h"

#include "lock_marks.h"

#define WORD_BYTES sizeof(uint64_t)
#define MAX_WORDS (MAX_PLACE - PLACE_STACK + 1)
#define MAX_LOCK_WORDS 16
#define LOWEST_OBJECT (1U << 20)

/* From SP up to the frame that wants the lock. */
struct frames {
    uint64_t words[MAX_WORDS];
    size_t count, first_managed;
};

static bool may_be_object(uint64_t word)
{
    return word >= LOWEST_OBJECT && word % WORD_BYTES == 0;
}

static unsigned occurrences(const struct frames *frames, size_t from, uint64_t word)
{
    unsigned count = 0;

    for (size_t i = from; i < frames->count; i++)
        count += frames->words[i] == word;
    return count;
}

/* 0 if it is no such lock. The frames may also have one that the caller holds, and stale words. But
 * only the right lock has a field, its event, that they are working with. */
static unsigned score_of(const struct lock_search *search, const struct frames *frames,
                         uint64_t address)
{
    struct memory_reader reader = process_reader(search->target->process);
    uint64_t handle = may_be_object(address) ? memory_pointer(&reader, address, 0) : 0;
    const struct type_info *type =
        handle ? symbolizer_type(search->target->symbolizer, handle & ~TYPE_TAG_MASK) : NULL;
    bool is_in_managed = false, is_anywhere = false;

    if (!type || strcmp(type->name, search->type) != 0)
        return 0;
    /* .NET's size counts the header of the next object. */
    for (size_t i = 1; i + 1 < MIN(type->base_bytes / WORD_BYTES, MAX_LOCK_WORDS); i++) {
        uint64_t field = memory_pointer(&reader, address, i * WORD_BYTES);

        is_in_managed |= may_be_object(field) && occurrences(frames, frames->first_managed, field);
        is_anywhere |= may_be_object(field) && occurrences(frames, 0, field);
    }
    return (is_in_managed + is_anywhere) * MAX_WORDS + occurrences(frames, 0, address);
}

uint16_t lock_place_find(const struct lock_search *search, uint64_t *mark)
{
    const struct stack_sample *sample = search->sample;
    struct cursor memory = cursor_at(sample->memory, sample->sp - sample->memory_address);
    struct frames frames = {.count = MIN((search->caller_sp - sample->sp) / WORD_BYTES, MAX_WORDS),
                            (search->managed_sp - sample->sp) / WORD_BYTES};
    uint16_t place = PLACE_UNKNOWN;
    uint64_t address = 0;
    unsigned best = 0;

    for (size_t i = 0; i < frames.count; i++)
        frames.words[i] = cursor_uint(&memory, WORD_BYTES);
    /* From the outside, since native frames have more stale words. */
    for (size_t i = frames.count; i-- > 0;) {
        uint64_t word = frames.words[i];
        unsigned score = occurrences(&frames, i + 1, word) ? 0 : score_of(search, &frames, word);

        if (score <= best)
            continue;
        best = score;
        place = (uint16_t)(PLACE_STACK + i);
        address = word;
    }
    *mark = best ? lock_mark_at(search->target, search->paths, search->type, address) : 0;
    return *mark ? place : PLACE_UNKNOWN;
}
