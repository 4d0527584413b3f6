#include "mapped_elf.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_BYTES 4096

static void replace_lost_page(int number, siginfo_t *fault, G_GNUC_UNUSED void *context)
{
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % PAGE_BYTES;
    int cause = errno;

    if (fault->si_code != BUS_ADRERR ||
        mmap(page, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = cause;
}

GRecMutexLocker *elf_lock(void)
{
    static GRecMutex mutex;

    return g_rec_mutex_locker_new(&mutex);
}

Elf *mapped_elf_begin(int fd)
{
    static bool is_prepared;
    HOLD_ELF_LOCK;
    char magic[SELFMAG];
    struct stat file;

    if (!is_prepared) {
        sigaction(SIGBUS,
                  &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO},
                  NULL);
        elf_version(EV_CURRENT);
        is_prepared = true;
    }
    /* A JIT's shared memory must not be mapped: a look at a hole in it would fill that in. */
    if (fstat(fd, &file) || (uint64_t)file.st_size > MAX_ELF_BYTES ||
        pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return NULL;
    return elf_begin(fd, ELF_C_READ_MMAP, NULL);
}

void mapped_elf_release_pages(Elf *elf)
{
    size_t size = 0;
    char *bytes = elf_rawfile(elf, &size);

    /* Where it cannot map a file, libelf reads all of it into the heap. */
    if (bytes && (uintptr_t)bytes % PAGE_BYTES == 0)
        madvise(bytes, size, MADV_DONTNEED);
}

Elf_Scn *elf_section_named(Elf *elf, const char *name)
{
    HOLD_ELF_LOCK;
    GElf_Shdr header;
    size_t names = 0;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            !g_strcmp0(elf_strptr(elf, names, header.sh_name), name))
            return section;
    }
    return NULL;
}

Elf_Data *elf_next_section(Elf *elf, Elf_Scn **section, uint32_t type, GElf_Shdr *header)
{
    while ((*section = elf_nextscn(elf, *section))) {
        if (gelf_getshdr(*section, header) && header->sh_type == type)
            return elf_getdata(*section, NULL);
    }
    return NULL;
}
