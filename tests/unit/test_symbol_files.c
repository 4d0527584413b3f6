/* Random tables of lines, written as each format's specification has them and read back. */
#include "metadata/symbol_file.h"
#include "support.h"

#define POINTS 30
#define TOKEN (TOKEN_METHOD_DEF | 1)
#define SOURCE_PATH "/src/Cart.cs"
#define CHECKSUM "0123456789abcdef" /* and in hex: */
#define CHECKSUM_HEX "30313233343536373839616263646566"

struct point {
    uint32_t offset, line; /* the line is 0 if it is hidden */
};

static void make_points(GRand *random, struct point points[static POINTS])
{
    const int32_t steps[] = {3, 200, 20000, 5000000};

    for (uint32_t i = 0, offset = 0; i < POINTS; i++) {
        uint32_t line = (uint32_t)g_rand_int_range(random, 1, steps[g_rand_int(random) % 4]);

        points[i] = (struct point){offset, i == 1 || g_rand_int(random) % 4 ? line : 0};
        offset += (uint32_t)g_rand_int_range(random, 1, steps[g_rand_int(random) % 3]);
    }
}

static void put(GByteArray *bytes, uint64_t number, guint size)
{
    g_byte_array_append(bytes, (uint8_t *)&number, size);
}

static void put_text(GByteArray *bytes, const char *text, size_t size)
{
    g_byte_array_append(bytes, (const uint8_t *)text, (guint)size);
}

static void put_in_bytes(GByteArray *bytes, uint32_t number, guint size)
{
    put(bytes,
        GUINT32_TO_BE((number | (size == 4   ? 0xc0000000
                                 : size == 2 ? 0x8000
                                             : 0))
                      << (32 - 8 * size)),
        size);
}

static void put_packed(GByteArray *bytes, uint32_t number)
{
    put_in_bytes(bytes, number, number < 0x80 ? 1 : number < 0x4000 ? 2 : 4);
}

static void put_signed(GByteArray *bytes, int32_t number)
{
    guint size = number >= -0x40 && number < 0x40       ? 1
                 : number >= -0x2000 && number < 0x2000 ? 2
                                                        : 4;
    uint32_t mask = size == 1 ? 0x3f : size == 2 ? 0x1fff : 0xfffffff;

    put_in_bytes(bytes, ((uint32_t)number & mask) << 1 | (number < 0), size);
}

static GByteArray *pdb_of(const struct point *points)
{
    /* At 1, 5, 13, 18 and 35: two parts of a path, the path, its checksum, and the points. */
    static const char heap[] = "\0\3src\7Cart.cs\4/\0\1\5\x10" CHECKSUM;
    g_autoptr(GByteArray) blob = g_byte_array_new();
    GByteArray *file = g_byte_array_new();

    put_packed(blob, 0);
    for (uint32_t i = 0, line = 0; i < POINTS; i++) {
        put_packed(blob, i ? points[i].offset - points[i - 1].offset : 0);
        put(blob, points[i].line ? 0x500 : 0, 2);
        if (points[i].line && line)
            put_signed(blob, (int32_t)(points[i].line - line));
        else if (points[i].line)
            put_packed(blob, points[i].line);
        put(blob, 2, points[i].line != 0);
        line = points[i].line ? points[i].line : line;
    }
    put_text(file, "BSJB\1\0\1\0\0\0\0\0\4\0\0\0PDB\0\0\0\3\0", 24);
    put_text(file, "\x44\0\0\0\x20\0\0\0#Pdb\0\0\0\0", 16);
    put_text(file, "\x64\0\0\0\x2c\0\0\0#~\0\0", 12);
    put(file, 144 | (uint64_t)(sizeof(heap) - 1 + 4 + blob->len) << 32, 8);
    put_text(file, "#Blob\0\0\0", 8);
    put_text(file, "UUUUUUUUUUUUUUUUUUUU\0\0\0\0\0\0\0\0\0\0\0\0", 32);
    put(file, 0, 8);
    put(file, UINT64_C(3) << 0x30, 8);
    put(file, 0, 8);
    put(file, 1 | UINT64_C(1) << 32, 8);
    put(file, 13 | UINT64_C(18) << 32, 8);
    put(file, 1 | 35 << 16, 4);
    put_text(file, heap, sizeof(heap) - 1);
    put_in_bytes(file, blob->len, 4);
    return g_byte_array_append(file, blob->data, blob->len);
}

static void put_leb(GByteArray *bytes, uint32_t number)
{
    for (; number > 0x7f; number >>= 7)
        put(bytes, number | 0x80, 1);
    put(bytes, number, 1);
}

static GByteArray *mdb_of(const struct point *points)
{
    const uint32_t header[19] = {[6] = 1, 108, 8, 1, 116, 12, [16] = -1U, 8, 9};
    const uint32_t tables[] = {1, 128, TOKEN, 0, 128 + 1 + strlen(SOURCE_PATH) + 32};
    GByteArray *file = g_byte_array_new();
    struct point last = {0, 1};

    put(file, UINT64_C(0x45e82623fd7fa614), 8);
    put(file, 50, 8);
    put_text(file, "UUUUUUUUUUUUUUUU", 16);
    put_text(file, (const char *)header, sizeof(header));
    put_text(file, (const char *)tables, sizeof(tables));
    put(file, strlen(SOURCE_PATH), 1);
    put_text(file, SOURCE_PATH "................" CHECKSUM, strlen(SOURCE_PATH) + 32);
    for (size_t i = 0; i < POINTS; i++) {
        uint32_t step = points[i].offset - last.offset, lines = points[i].line - last.line;

        put_text(file, "\0\1\x40", points[i].line ? 0 : 3);
        if (step < 30 && lines + 1 < 8) {
            put(file, 9 + 8 * step + lines + 1, 1);
        } else {
            put(file, 2, 1);
            put_leb(file, step);
            put(file, 3, 1);
            put_leb(file, lines);
            put(file, 1, 1);
        }
        put_text(file, "\0\1\x40", points[i].line ? 0 : 3);
        last = points[i];
    }
    put_text(file, "\0\1\1", 3);
    return file;
}

static const struct event_module own_module = {.build_id = "55555555-5555-5555-5555-555555555555",
                                               .pdb_id =
                                                   "5555555555555555555555555555555555555555"};

static struct symbol_file *opened(const GByteArray *bytes, struct event_module *module)
{
    return symbol_file_open(file_holding(bytes->data, bytes->len), module);
}

Test(symbol_files, an_offset_has_the_last_visible_line_up_to_it_or_else_the_first)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(20);
    struct point points[POINTS];

    for (int round = 0; round < 200; round++) {
        make_points(random, points);

        struct event_module module = own_module;
        g_autoptr(GByteArray) bytes = (round % 2 ? pdb_of : mdb_of)(points);
        g_autoptr(SymbolFile) file = opened(bytes, &module);
        uint32_t line = points[0].line ? points[0].line : points[1].line;

        cr_assert_eq(module.lines, LINES_FOUND);
        for (size_t i = 0; i + 1 < POINTS; i++) {
            line = points[i].line ? points[i].line : line;
            cr_assert_eq(symbol_file_line(file, TOKEN, points[i].offset).line, line);
            cr_assert_eq(symbol_file_line(file, TOKEN, points[i + 1].offset - 1).line, line);
        }
        cr_assert_str_eq(symbol_file_line(file, TOKEN, 0).file, SOURCE_PATH);
        cr_assert_str_eq(symbol_file_line(file, TOKEN, 0).checksum, CHECKSUM_HEX);
        cr_assert_eq(symbol_file_line(file, TOKEN + 1, 0).line, 0);
        cr_assert_eq(symbol_file_line(file, TOKEN, OFFSET_UNKNOWN).line, 0);
    }
}

Test(symbol_files, another_builds_is_refused_and_a_damaged_one_gives_lines_or_none)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(21);
    struct point points[POINTS];
    int states[LINES_STATE_COUNT] = {0};

    for (int round = 0; round < 2000; round++) {
        make_points(random, points);

        struct event_module module = own_module, other = {.build_id = "", .pdb_id = ""};
        g_autoptr(GByteArray) bytes = (round % 2 ? pdb_of : mdb_of)(points);

        cr_assert(!opened(bytes, &other) && other.lines == LINES_OTHER_BUILD);
        damage(random, bytes, 0, bytes->len, 1 + round % 7);

        g_autoptr(SymbolFile) file = opened(bytes, &module);

        states[module.lines]++;
        cr_assert_leq(strlen(symbol_file_line(file, TOKEN, g_rand_int(random) % 50000).file), 4096);
    }
    cr_assert(states[LINES_FOUND] && states[LINES_DAMAGED] && states[LINES_OTHER_BUILD]);
}
