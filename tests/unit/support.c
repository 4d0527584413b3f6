#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

int file_holding(const void *bytes, size_t size)
{
    int fd = memfd_create("test", MFD_CLOEXEC);

    cr_assert_eq(write(fd, bytes, size), (ssize_t)size);
    return fd;
}

GByteArray *contents_of(const char *path)
{
    char *bytes = NULL;
    size_t size = 0;

    cr_assert(g_file_get_contents(path, &bytes, &size, NULL), "cannot read %s", path);
    return g_byte_array_new_take((uint8_t *)bytes, size);
}

GByteArray *contents_of_fd(int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

    return contents_of(path);
}

void damage(GRand *random, GByteArray *bytes, size_t from, size_t to, int count)
{
    const uint8_t notable[] = {0, 0x7f, 0x80, 0xff};

    while (count--) {
        int at = g_rand_int_range(random, (int)from, (int)MIN(to, bytes->len));
        uint32_t value = g_rand_int(random);

        bytes->data[at] = value & 0x100 ? notable[value & 3] : (uint8_t)value;
    }
}

void assert_text(char *actual, const char *expected)
{
    g_autofree char *owned = actual;

    cr_assert_str_eq(owned ? owned : "(none)", expected);
}
