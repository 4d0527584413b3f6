#include "kernel.h"

#include "process/proc.h"

#include <allocbpf/error.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define UPROBES_PATH "/sys/bus/event_source/devices/uprobe"

static const struct bpf_insn empty_program[] = {{BPF_ALU64 | BPF_MOV | BPF_K},
                                                {BPF_JMP | BPF_EXIT}};

/* Whether the kernel would refuse that probe's program even to root. */
static bool refuses(const struct bpf_insn *code, size_t count, uint32_t flags)
{
    struct bpf_prog_load_opts options = {.sz = sizeof(options), .prog_flags = flags};
    int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, count, &options);

    close_if_open(fd);
    return fd == -EINVAL;
}

static bool has_own_proc(void)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);

    return self && g_ascii_strtoll(self, NULL, 10) == getpid();
}

static bool has_bpf(void)
{
    return (syscall(SYS_bpf, -1, NULL, 0) >= 0 || errno != ENOSYS) &&
           !refuses(empty_program, G_N_ELEMENTS(empty_program), 0);
}

/* Distributions port features back, so the number of a version says little. This one came after
 * the ring buffer, bpf_loop and all else that we use. */
static bool has_sleepable_probes(void)
{
    return !refuses(empty_program, G_N_ELEMENTS(empty_program), BPF_F_SLEEPABLE);
}

static bool has_btf(void)
{
    return !access(BTF_PATH, F_OK);
}

/* Without it libbpf would make probes in tracefs, and those outlive us. */
static bool has_uprobes(void)
{
    return !access(UPROBES_PATH "/type", F_OK);
}

/* The file that tells of a lockdown is seldom mounted in a container, so ask the verifier too. */
static bool may_read_kernel(void)
{
    const struct bpf_insn code[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, .imm = 8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {BPF_JMP | BPF_EXIT},
    };
    g_autofree char *levels = NULL;

    if (g_file_get_contents("/sys/kernel/security/lockdown", &levels, NULL, NULL))
        return !strstr(levels, "[confidentiality]");
    return !refuses(code, G_N_ELEMENTS(code), 0) || !has_bpf();
}

/* BPF has the machine's clock, whatever a time namespace does to ours. */
static bool has_machines_clock(void)
{
    g_autofree char *offsets = proc_read(getpid(), "timens_offsets", NULL);

    return !offsets || !g_regex_match_simple("^monotonic.*[1-9]", offsets, G_REGEX_MULTILINE, 0);
}

const struct kernel_need kernel_needs[] = {
    {"/proc", has_own_proc, "shows this PID namespace", "/proc is not that of this PID namespace",
     "Mount one for it: mount -t proc proc /proc"},
    {"BPF", has_bpf, "the kernel runs BPF programs at probes",
     "this kernel runs no BPF programs at probes",
     "Boot one with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS, outside any sandbox such as gVisor."},
    {"features", has_sleepable_probes, "it has those of Linux 6.1",
     "this kernel is too old: it has no sleepable uprobes", "Boot Linux 6.1 or later."},
    {"BTF", has_btf, "its types are in " BTF_PATH, "there is no BTF in " BTF_PATH,
     "Mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF."},
    {"uprobes", has_uprobes, "it can probe programs", "there are no uprobes in " UPROBES_PATH,
     "Mount /sys, or boot a kernel with CONFIG_UPROBE_EVENTS. --stat needs none.", true},
    {"lockdown", may_read_kernel, "none that keeps BPF from reading",
     "the kernel is in lockdown for confidentiality, so BPF may not read its memory",
     "Boot it with lockdown=integrity, which Secure Boot allows."},
    {"clock", has_machines_clock, "it is the machine's",
     "a time namespace has moved this process's clock", "Run allocbpf outside that namespace."},
    {0},
};

bool kernel_check(bool with_uprobes, GError **error)
{
    for (const struct kernel_need *need = kernel_needs; need->name; need++) {
        if ((with_uprobes || !need->is_for_uprobes) && !need->is_met())
            return fail(error, ERROR_FAILED, "%s.\n%s", need->lack, need->cure);
    }
    return true;
}
