#include "mlpd_buffer.h"

#include "buffer_sum.h"

#include <allocbpf/cpu.h>

struct mlpd_buffer *mlpd_buffer_new(uint64_t thread)
{
    struct mlpd_buffer buffer = {thread, .records = g_string_new(NULL)};

    return g_memdup2(&buffer, sizeof(buffer));
}

void mlpd_buffer_free(struct mlpd_buffer *buffer)
{
    g_string_free(buffer->records, true);
    g_free(buffer);
}

void mlpd_put_byte(struct mlpd_buffer *buffer, uint8_t byte)
{
    g_string_append_c(buffer->records, (char)byte);
}

void mlpd_append_unsigned(GString *bytes, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(bytes, (char)(number | 0x80));
    g_string_append_c(bytes, (char)number);
}

void mlpd_put_unsigned(struct mlpd_buffer *buffer, uint64_t number)
{
    mlpd_append_unsigned(buffer->records, number);
}

void mlpd_put_pointer(struct mlpd_buffer *buffer, uint64_t pointer)
{
    int64_t number = (int64_t)pointer;

    for (; number < -0x40 || number >= 0x40; number >>= 7)
        mlpd_put_byte(buffer, (uint8_t)number | 0x80);
    mlpd_put_byte(buffer, (uint8_t)number & 0x7f);
}

void mlpd_put_method(struct mlpd_buffer *buffer, uint64_t method)
{
    mlpd_put_pointer(buffer, method - buffer->last_method);
    buffer->last_method = method;
}

void mlpd_put_string(struct mlpd_buffer *buffer, const char *text)
{
    g_string_append_len(buffer->records, text, (gssize)strlen(text) + 1);
}

void mlpd_begin(struct mlpd_buffer *buffer, uint8_t record, uint64_t time_ns)
{
    if (!buffer->records->len) {
        buffer->first_time_ns = buffer->last_time_ns = time_ns;
        buffer->last_method = 0;
    }
    mlpd_put_byte(buffer, record);
    mlpd_put_unsigned(buffer, time_ns - buffer->last_time_ns);
    buffer->last_time_ns = time_ns;
}

static void append_fixed(GByteArray *file, uint64_t number, guint size)
{
    number = GUINT64_TO_LE(number);
    g_byte_array_append(file, (const uint8_t *)&number, size);
}

void mlpd_buffer_seal(struct mlpd_buffer *buffer, GByteArray *file)
{
    if (!buffer->records->len)
        return;

    guint start = file->len;

    g_string_append_len(buffer->records, BUFFER_SUM_LABEL SUM_PLACE, BUFFER_SUM_RECORD_BYTES);
    append_fixed(file, MLPD_BUFFER_MAGIC, 4);
    append_fixed(file, buffer->records->len, 4);
    append_fixed(file, buffer->first_time_ns, 8);
    append_fixed(file, 0, 8); /* the base of pointers */
    append_fixed(file, 0, 8); /* of objects */
    append_fixed(file, buffer->thread, 8);
    append_fixed(file, 0, 8); /* of methods */
    g_byte_array_append(file, (const uint8_t *)buffer->records->str, (guint)buffer->records->len);
    sum_put(file->data + start, file->len - start, file->len - start - SUM_BYTES);
    g_string_truncate(buffer->records, 0);
    buffer->call_cost_ns = buffer->labels = 0;
}

void mlpd_append_header(GByteArray *file, const struct event *settings)
{
    const char *const texts[] = {MLPD_WRITER " " ALLOCBPF_VERSION HEADER_SUM_LABEL SUM_PLACE,
                                 CPU_NAME, "linux"};
    const uint8_t versions[] = {MLPD_MAJOR, MLPD_MINOR, MLPD_DATA_VERSION, sizeof(uint64_t)};
    guint start = file->len, sum_place = 0;

    append_fixed(file, MLPD_FILE_MAGIC, 4);
    g_byte_array_append(file, versions, sizeof(versions));
    append_fixed(file, settings->settings.wall_time_ms, 8);
    append_fixed(file, settings->time_ns, 8);
    append_fixed(file, 0, 4); /* the timer's overhead */
    append_fixed(file, 0, 4); /* flags */
    append_fixed(file, settings->pid, 4);
    append_fixed(file, 0, 2); /* a port for commands */
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        guint size = (guint)strlen(texts[i]) + 1;

        append_fixed(file, size, 4);
        g_byte_array_append(file, (const uint8_t *)texts[i], size);
        sum_place = i ? sum_place : file->len - start - SUM_BYTES;
    }
    sum_put(file->data + start, file->len - start, sum_place);
}
