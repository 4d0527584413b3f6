/* The floor for exact mode: a uprobe whose program does nothing, of the cheapest kind. A line
 * "flood N" hits it N times, and the answer is the nanoseconds for each. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ATTACH_UPROBE_MULTI 48

__asm__(".pushsection .text\n"
        "probed: push %rbx\n"
        "pop %rbx\n"
        "ret\n"
        ".popsection");
__attribute__((visibility("hidden"))) void probed(void);
extern const char file_start[] __asm__("__ehdr_start");

static long arm(void)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    const union bpf_attr program = {.prog_type = BPF_PROG_TYPE_KPROBE,
                                    .insn_cnt = 2,
                                    .insns = (uintptr_t)code,
                                    .license = (uintptr_t) "GPL",
                                    .expected_attach_type = ATTACH_UPROBE_MULTI};
    const uint64_t offset = (uintptr_t)probed - (uintptr_t)file_start;
    const struct {
        uint32_t program_fd, target_fd, attach_type, link_flags;
        uint64_t path, offsets, semaphores, cookies;
        uint32_t count, flags, pid, padding;
    } link = {.program_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)),
              .attach_type = ATTACH_UPROBE_MULTI,
              .path = (uintptr_t) "/proc/self/exe",
              .offsets = (uintptr_t)&offset,
              .count = 1,
              .pid = (uint32_t)getpid()};

    return syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
}

static long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(void)
{
    char line[64];

    if (arm() < 0) {
        perror("the benchmark needs uprobe_multi, from Linux 6.6");
        return 1;
    }
    puts("ready");
    while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
        long count = strtol(line + sizeof("flood"), NULL, 10), start_ns = now_ns();

        for (long i = 0; i < count; i++)
            probed();
        printf("%ld\n", (now_ns() - start_ns) / (count > 0 ? count : 1));
    }
    return 0;
}
