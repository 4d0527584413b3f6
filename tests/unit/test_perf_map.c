#include "perf_map.h"
#include "support.h"

#include <unistd.h>

static void append(int fd, struct perf_map *map, const char *text)
{
    cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
    perf_map_refresh(map);
}

static struct perf_map *map_of(const char *text)
{
    struct perf_map *map = perf_map_new(file_holding(text, strlen(text)));

    perf_map_refresh(map);
    return map;
}

Test(perf_map, a_name_covers_its_range_and_no_more)
{
    g_autoptr(PerfMap) map = map_of("1000 40 A:B (int, int)\n");

    cr_assert_null(perf_map_name_at(map, 0xfff));
    cr_assert_str_eq(perf_map_name_at(map, 0x1000), "A:B (int, int)");
    cr_assert_not_null(perf_map_name_at(map, 0x103f));
    cr_assert_null(perf_map_name_at(map, 0x1040));
    cr_assert_null(perf_map_name_at(map, UINT64_MAX));
}

Test(perf_map, a_line_counts_once_it_is_whole)
{
    int fd = file_holding("", 0);
    g_autoptr(PerfMap) map = perf_map_new(fd);

    append(fd, map, "1000 40 Half");
    cr_assert_null(perf_map_name_at(map, 0x1000));
    append(fd, map, "Written\n");
    cr_assert_str_eq(perf_map_name_at(map, 0x1000), "HalfWritten");
}

Test(perf_map, a_file_that_is_written_anew_is_read_anew)
{
    int fd = file_holding("", 0);
    g_autoptr(PerfMap) map = perf_map_new(fd);
    const char anew[] = "ffff0000000003000 10 New\n4000 10 Newer\n";

    append(fd, map, "1000 40 Old\n");
    cr_assert_not(perf_map_refresh(map));
    cr_assert_eq(pwrite(fd, anew, strlen(anew), 0), (ssize_t)strlen(anew));
    cr_assert(perf_map_refresh(map));
    cr_assert(!perf_map_name_at(map, 0x1000) && !perf_map_name_at(map, 0x3000));
    cr_assert_str_eq(perf_map_name_at(map, 0x4000), "Newer");
}

Test(perf_map, the_spellings_of_other_writers_and_editors_work)
{
    g_autoptr(PerfMap) map = map_of("\xef\xbb\xbf"
                                    "0x1A00 0x10 One\r\n\n  2000\t10  Two \n");

    cr_assert_str_eq(perf_map_name_at(map, 0x1a00), "One");
    cr_assert_str_eq(perf_map_name_at(map, 0x2000), "Two");
}

Test(perf_map, nonsense_and_overlong_lines_are_skipped)
{
    g_autofree char *digits = g_strnfill(MAX_PERF_MAP_LINE_BYTES, '0');
    g_autofree char *text = g_strconcat("# note\n1000 0 Empty\nffffffffffffffff 2 Wraps\n", digits,
                                        "1000 10 Tail\n2000 10 After\n", NULL);
    g_autoptr(PerfMap) map = map_of(text);

    cr_assert_null(perf_map_name_at(map, 0x1000));
    cr_assert_str_eq(perf_map_name_at(map, 0x2000), "After");
}

Test(perf_map, bad_lines_are_counted_once_each)
{
    const char good[] = "1000 10 One\r\n\r\n2000 0 Empty\n";
    g_autofree char *digits = g_strnfill(3 * (size_t)MAX_PERF_MAP_LINE_BYTES, '0');
    int fd = file_holding("", 0);
    g_autoptr(PerfMap) map = perf_map_new(fd);

    append(fd, map, good);
    cr_assert_null(perf_map_flaws(map, "map"));
    append(fd, map, "junk\n3000 10\n3000 xyz Name\nffffffffffffffff 2 Wraps\nunfin");
    append(fd, map, "ished\n");
    append(fd, map, digits);
    append(fd, map, "\n4000 10 Two\n");

    g_autofree char *flaws = perf_map_flaws(map, "map");

    cr_assert(g_str_has_prefix(flaws, "map has 6 bad lines, the first at byte 28,"), "%s", flaws);
    cr_assert_str_eq(perf_map_name_at(map, 0x4000), "Two");
}

Test(perf_map, reused_addresses_agree_with_a_plain_array)
{
    enum {
        SPACE = 600
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int fd = file_holding("", 0), owner[SPACE] = {0};
    g_autoptr(PerfMap) map = perf_map_new(fd);

    for (int line = 1; line <= 300; line++) {
        int size = g_rand_int_range(random, 1, 40),
            start = g_rand_int_range(random, 0, SPACE - size);
        g_autofree char *text = g_strdup_printf("%x %x %d\n", start, size, line);

        append(fd, map, text);
        for (int at = start; at < start + size; at++) {
            for (int i = 0, dead = owner[at]; dead && i < SPACE; i++)
                owner[i] = owner[i] == dead ? 0 : owner[i];
            owner[at] = line;
        }
        for (int at = 0; at < SPACE; at++) {
            const char *name = perf_map_name_at(map, (uint64_t)at);

            if ((name ? g_ascii_strtoll(name, NULL, 10) : 0) != owner[at])
                cr_assert_fail("address %d after line %d", at, line);
        }
    }
}
