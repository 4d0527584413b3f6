#include "log_header.h"

#include "buffer_sum.h"
#include "mlpd.h"

#include <allocbpf/error.h>

#define OPENING_BYTES 16 /* the same in every version */
#define MAJOR_OFFSET 4
#define VERSION_OFFSET 6
#define GZIP_START "\x1f\x8b\x08"
#define TEXTS 3
#define MAX_TEXT_BYTES (64U << 10)
#define FIRST_MAJOR_WITH_CLOCK 3
#define GIVE_A_LOG "Give the .mlpd file that a recording wrote."

/* What people may take for a log. */
static const struct stranger {
    const char *start, *what, *cure;
} strangers[] = {
    {"Nettrace", "a nettrace file, from EventPipe", "Open it with dotnet-trace or PerfView."},
    {"PERFILE2", "a perf.data file", "Open it with perf report."},
    {"\177ELF", "a program, or a core dump in a pipe or packed",
     "Give the .mlpd file that a recording wrote, or the dump's own file."},
    {"PK\3\4", "a zip archive", "Unpack it, and give the .mlpd file."},
    {"{", "JSON, perhaps a report", GIVE_A_LOG},
    {"<", "HTML or SVG, perhaps a report", GIVE_A_LOG},
    {"Process   ", "a report", GIVE_A_LOG},
    {"", "in no format that allocbpf knows", GIVE_A_LOG},
};

static bool refuse(const char *name, const char *what, const char *cure, GError **error)
{
    return fail(error, ERROR_FAILED, "%s is not a log: it is %s.\n%s", name, what, cure);
}

static bool refuse_as_damaged(struct log_input *input, const char *name, uint64_t offset,
                              uint64_t end, GError **error)
{
    log_input_note_damage(input, offset, end);
    return fail(error, ERROR_FAILED,
                "%s is damaged %s, in its header.\nUse another copy of it, or record again.", name,
                input->damage);
}

/* The place of the one byte in which the file's start differs from `magic`, or SIZE_MAX. */
static size_t only_difference(struct cursor opening, const char *magic, size_t size)
{
    size_t place = SIZE_MAX, count = 0;

    for (size_t i = 0; i < size && opening.size >= size; i++) {
        place = opening.bytes[i] == (uint8_t)magic[i] ? place : i;
        count += place == i;
    }
    return count == 1 ? place : SIZE_MAX;
}

static bool check_opening(struct log_input *input, struct cursor opening, const char *name,
                          GError **error)
{
    const uint32_t magic = htole32(MLPD_FILE_MAGIC);
    const struct stranger *stranger = strangers;
    size_t damage = MIN(only_difference(opening, (const char *)&magic, sizeof(magic)),
                        only_difference(opening, GZIP_START, sizeof(GZIP_START) - 1));

    if (memcmp(opening.bytes, &magic, MIN(opening.size, sizeof(magic))) != 0)
        log_input_look_for_damage(input);
    if (log_input_is_damaged(input))
        return refuse_as_damaged(input, name, 0, 0, error);
    if (!opening.size && !log_input_is_cut(input))
        return refuse(name, "empty", GIVE_A_LOG, error);
    if (!memcmp(opening.bytes, &magic, MIN(opening.size, sizeof(magic))))
        return true;
    if (damage != SIZE_MAX)
        return refuse_as_damaged(input, name, damage, damage, error);
    while (!g_str_has_prefix((const char *)opening.bytes, stranger->start))
        stranger++;
    return refuse(name, stranger->what, stranger->cure, error);
}

static uint64_t read_number(struct log_input *input, size_t size)
{
    return cursor_uint_at(log_input_take(input, size), 0, size);
}

/* Each is its size, and a string that fills that. Returns false at one that does not. */
static bool read_texts(struct log_input *input, struct log_header *header, size_t *arguments_end)
{
    for (int i = 0; i < TEXTS && !input->has_run_out; i++) {
        uint64_t size = read_number(input, 4);

        if (size > MAX_TEXT_BYTES)
            return false;

        struct cursor text = log_input_take(input, size);
        size_t length = strlen((const char *)text.bytes);

        if (length < text.size && length + 1 < size) {
            g_byte_array_set_size(input->part, input->part->len - (guint)(text.size - length - 1));
            return false;
        }
        if (i == 0) {
            header->arguments = g_strdup((const char *)text.bytes);
            *arguments_end = input->part->len;
        }
    }
    return true;
}

/* Returns false if the header is damaged, with the place if that is known. */
static bool read_rest(struct log_input *input, struct log_header *header, size_t *damage)
{
    const size_t labelled_bytes = strlen(HEADER_SUM_LABEL) + SUM_BYTES;
    const GByteArray *bytes = input->part;
    size_t end = 0;

    if (bytes->data[MAJOR_OFFSET] >= FIRST_MAJOR_WITH_CLOCK)
        header->time_ns = read_number(input, 8);
    read_number(input, 8); /* the timer's overhead, and flags */
    header->pid = (uint32_t)read_number(input, 4);
    read_number(input, 2); /* a port for commands */
    if (!read_texts(input, header, &end))
        return false;
    if (input->has_run_out)
        return true;
    header->is_ours = g_str_has_prefix(header->arguments, MLPD_WRITER " ");
    header->has_sums =
        header->is_ours && strlen(header->arguments) >= labelled_bytes &&
        g_str_has_prefix((char *)bytes->data + end - labelled_bytes, HEADER_SUM_LABEL);
    return !header->has_sums || sum_holds(bytes->data, bytes->len, end - SUM_BYTES, damage);
}

bool log_header_read(struct log_input *input, const char *name, struct log_header *header,
                     GError **error)
{
    size_t damage = SIZE_MAX;
    struct cursor opening = log_input_take(input, OPENING_BYTES);

    header->version = (unsigned)cursor_uint_at(opening, VERSION_OFFSET, 1);
    header->wall_time_ms = cursor_uint_at(opening, 8, 8);
    if (!check_opening(input, opening, name, error))
        return false;
    if (input->has_run_out)
        return true;

    bool is_whole = read_rest(input, header, &damage);

    if ((header->is_ours && header->version != MLPD_DATA_VERSION) ||
        (!is_whole && header->version > MLPD_DATA_VERSION))
        return refuse_as_damaged(input, name, VERSION_OFFSET, VERSION_OFFSET, error);
    if (header->version < MLPD_OLDEST_DATA_VERSION || header->version > MLPD_DATA_VERSION)
        return fail(error, ERROR_FAILED,
                    "%s is a Mono log of version %u, and allocbpf reads %d to %d.\n"
                    "Read it with the mprof-report of the Mono that wrote it.",
                    name, header->version, MLPD_OLDEST_DATA_VERSION, MLPD_DATA_VERSION);
    return is_whole || refuse_as_damaged(input, name, damage == SIZE_MAX ? 0 : damage,
                                         damage == SIZE_MAX ? input->part->len : damage, error);
}
