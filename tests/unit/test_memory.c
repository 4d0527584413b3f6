/* What cannot be read is not zeros, and is never kept as a name. */
#include "managed.h"
#include "metadata/metadata.h"
#include "support.h"

#include <allocbpf/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

Test(memory, an_absent_page_is_not_one_of_zeros)
{
    g_autoptr(Process) self = process_open(getpid(), NULL);
    g_autoptr(PageCache) cache = g_new0(PageCache, 1);
    char *pages =
        mmap(NULL, 3 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t start = (uintptr_t)pages;

    munmap(pages + PAGE, PAGE);
    memset(pages + PAGE - 4, 'x', 4);
    memcpy(pages + PAGE - 8, "end", 4);
    for (int is_cached = 0; is_cached < 2; is_cached++) {
        struct memory_reader reader = {process_memory(self), is_cached ? cache : NULL},
                             other = reader;

        cr_assert_eq(memory_pointer(&reader, start, 0), 0);
        assert_text(memory_string(&reader, start + PAGE - 8), "end");
        cr_assert_not(reader.failed);
        cr_assert_eq(memory_pointer(&reader, start, PAGE), 0);
        cr_assert(reader.failed);
        cr_assert(!memory_string(&other, start + PAGE - 4) && other.failed);
    }
}

Test(memory, metadata_that_is_absent_gives_no_name_until_it_is_there)
{
    g_autoptr(GByteArray) bytes = contents_of(MSCORLIB);
    int fd = file_holding(bytes->data, bytes->len);
    const struct memory file = memory_in_file(fd);
    g_autoptr(Metadata) whole = metadata_read(fd), lazy = metadata_open(&file, 0);
    struct code_range place = metadata_image(lazy)->metadata;
    g_autofree char *type = metadata_type_name(whole, 1000);
    g_autofree char *method = metadata_method_name(whole, TOKEN_METHOD_DEF | 9000);

    cr_assert_eq(ftruncate(fd, (off_t)(place.start + place.size / 2)), 0);
    cr_assert_null(metadata_type_name(lazy, 1000));
    cr_assert_null(metadata_method_name(lazy, TOKEN_METHOD_DEF | 9000));
    cr_assert_null(metadata_read(fd));
    cr_assert_eq(pwrite(fd, bytes->data, bytes->len, 0), (ssize_t)bytes->len);
    assert_text(metadata_type_name(lazy, 1000), type);
    assert_text(metadata_method_name(lazy, TOKEN_METHOD_DEF | 9000), method);
    close(fd);
}

struct flaky_runtime {
    struct managed managed;
    bool is_readable;
};

static bool find_code(struct managed *managed, const struct code_place *place,
                      struct code_info *code)
{
    (void)place;
    code->name = ((struct flaky_runtime *)managed)->is_readable ? g_strdup("Cart.Add") : NULL;
    code->rule.base = UNWIND_ROOT;
    return true;
}

static char *find_type(struct managed *managed, uint64_t handle, struct type_info *type)
{
    (void)handle;
    type->base_bytes = 24;
    return g_strdup(((struct flaky_runtime *)managed)->is_readable ? "Cart" : NAME_UNKNOWN);
}

static const char *name_of_frame(struct symbolizer *symbolizer)
{
    struct stack_frame frame;

    symbolizer_unwind(symbolizer, &(struct stack_sample){.pc = PAGE}, &frame, 1, &(bool){0}, NULL);
    return frame.symbol->name;
}

Test(memory, a_name_that_could_not_be_read_is_asked_for_again)
{
    static const struct managed_ops ops = {.find_code = find_code, .find_type = find_type};
    struct flaky_runtime runtime = {{&ops}};
    g_autoptr(Process) self = process_open(getpid(), NULL);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(self, SYMBOLS_RUNTIME);

    symbolizer_set_managed(symbolizer, &runtime.managed);

    const struct type_info *unnamed = symbolizer_type(symbolizer, PAGE);

    cr_assert_str_eq(name_of_frame(symbolizer), NAME_UNKNOWN);
    runtime.is_readable = true;
    symbolizer_advance(symbolizer);
    cr_assert_str_eq(name_of_frame(symbolizer), "Cart.Add");
    cr_assert_str_eq(symbolizer_type(symbolizer, PAGE)->name, "Cart");
    cr_assert_str_eq(unnamed->name, NAME_UNKNOWN);
}

Test(memory, code_that_was_mapped_late_is_known_before_the_exit)
{
    g_autoptr(Process) self = process_open(getpid(), NULL);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(self, SYMBOLS_RUNTIME);
    void *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    cr_assert_null(process_code_at(self, (uintptr_t)code));
    symbolizer_forget(symbolizer);
    cr_assert_not_null(process_code_at(self, (uintptr_t)code));
}

static void *linger(void *argument)
{
    pause();
    return argument;
}

Test(memory, mappings_outlast_the_first_thread)
{
    int go[2];

    cr_assert_eq(pipe(go), 0);

    pid_t child = fork();

    if (!child) {
        pthread_create(&(pthread_t){0}, NULL, linger, NULL);
        syscall(SYS_exit, read(go[0], &(char){0}, 1));
    }

    g_autoptr(Process) process = process_open(child, NULL);
    bool is_empty = write(go[1], "", 1) != 1;

    while (!is_empty) {
        g_autofree char *maps = proc_read(child, "maps", NULL);

        is_empty = !maps || !*maps;
    }
    process_refresh(process);

    bool is_gone = process_is_gone(process);

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    cr_assert_not(is_gone);
    cr_assert_not_null(process_code_at(process, (uintptr_t)linger));
}
