#include "log_header.h"

#include "mlpd.h"

#include <allocbpf/cursor.h>
#include <allocbpf/error.h>

#define OPENING_BYTES 16 /* the same in every version */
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
    {"\177ELF", "a program or a core dump", GIVE_A_LOG},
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

static bool check_opening(const struct log_input *input, struct cursor opening, const char *name,
                          GError **error)
{
    const uint32_t magic = htole32(MLPD_FILE_MAGIC);
    const struct stranger *stranger = strangers;

    if (!opening.size && log_input_is_damaged(input))
        return refuse(name, "gzip that cannot be unpacked", GIVE_A_LOG, error);
    if (!opening.size && !log_input_is_cut(input))
        return refuse(name, "empty", GIVE_A_LOG, error);
    if (!memcmp(opening.bytes, &magic, MIN(opening.size, sizeof(magic))))
        return true;
    while (!g_str_has_prefix((const char *)opening.bytes, stranger->start))
        stranger++;
    return refuse(name, stranger->what, stranger->cure, error);
}

static uint64_t read_number(struct log_input *input, size_t size, struct log_header *header)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};

    header->is_cut |= log_input_read(input, bytes, size) < size;
    return cursor_uint_at(cursor_over(bytes, size), 0, size);
}

static bool read_texts(struct log_input *input, struct log_header *header)
{
    for (int i = 0; i < TEXTS && !header->is_cut; i++) {
        uint64_t size = read_number(input, 4, header);

        if (size > MAX_TEXT_BYTES)
            return false;

        g_autofree char *text = g_malloc0(size + 1);

        header->is_cut |= log_input_read(input, (uint8_t *)text, size) < size;
        if (i == 0)
            header->arguments = g_steal_pointer(&text);
    }
    return true;
}

bool log_header_read(struct log_input *input, const char *name, struct log_header *header,
                     GError **error)
{
    uint8_t bytes[OPENING_BYTES + 1] = {0};
    struct cursor opening = cursor_over(bytes, log_input_read(input, bytes, OPENING_BYTES));

    *header = (struct log_header){
        .is_cut = opening.size < OPENING_BYTES,
        .version = (unsigned)cursor_uint_at(opening, 6, 1),
        .wall_time_ms = cursor_uint_at(opening, 8, 8),
    };
    if (!check_opening(input, opening, name, error))
        return false;
    if (header->is_cut)
        return true;
    if (header->version < MLPD_OLDEST_DATA_VERSION || header->version > MLPD_DATA_VERSION)
        return fail(error, ERROR_FAILED,
                    "%s is a Mono log of version %u, and allocbpf reads %d to %d.\n"
                    "Read it with the mprof-report of the Mono that wrote it.",
                    name, header->version, MLPD_OLDEST_DATA_VERSION, MLPD_DATA_VERSION);
    if (cursor_uint_at(opening, 4, 1) >= FIRST_MAJOR_WITH_CLOCK)
        header->time_ns = read_number(input, 8, header);
    read_number(input, 8, header); /* the timer's overhead, and flags */
    header->pid = (uint32_t)read_number(input, 4, header);
    read_number(input, 2, header); /* a port for commands */
    if (!read_texts(input, header))
        return refuse(name, "damaged in its header", GIVE_A_LOG, error);
    header->is_ours = !header->is_cut && g_str_has_prefix(header->arguments, MLPD_WRITER " ");
    return true;
}
