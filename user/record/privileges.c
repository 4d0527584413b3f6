#include "privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define BIT(number) (UINT64_C(1) << (number))
/* Root reads and replaces other users' files, and gives its own to the caller of sudo. */
#define ROOTS_FOR_FILES (BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_CHOWN))
/* CAP_SYS_ADMIN covers these two, which on some kernels are enough. */
#define NARROWER (BIT(CAP_BPF) | BIT(CAP_PERFMON))

const struct capability recording_capabilities[] = {
    {CAP_SYS_ADMIN, "cap_sys_admin", "loads BPF programs and arms probes", true},
    {CAP_SYS_PTRACE, "cap_sys_ptrace", "reads the memory of any process", true},
    {CAP_DAC_READ_SEARCH, "cap_dac_read_search", "reads any file, for other users' programs"},
    {CAP_SYS_NICE, "cap_sys_nice", "lifts probes on time on a busy host"},
    {0},
};

static uint64_t permitted(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[2] = {0};

    syscall(SYS_capget, &header, halves);
    return halves[0].permitted | (uint64_t)halves[1].permitted << 32;
}

/* With none inheritable, none is ambient either. */
static void keep(uint64_t wanted)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    uint64_t kept = permitted() & wanted;
    uint32_t low = (uint32_t)kept, high = (uint32_t)(kept >> 32);

    syscall(SYS_capset, &header, (struct __user_cap_data_struct[]){{low, low}, {high, high}});
}

/* Root would get them all back at an exec. */
static void keep_for_good(uint64_t wanted)
{
    keep(wanted | (geteuid() == 0 ? ROOTS_FOR_FILES : 0));
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

bool privileges_have(const struct capability *capability)
{
    return permitted() & BIT(capability->number);
}

void privileges_keep_for_recording(void)
{
    uint64_t wanted = NARROWER;

    for (const struct capability *each = recording_capabilities; each->name; each++)
        wanted |= BIT(each->number);
    keep_for_good(wanted);
}

void privileges_keep_for_files(void)
{
    keep_for_good(0);
}

void privileges_renounce_grants(void)
{
    if (geteuid() != 0)
        keep(0);
}

bool privileges_drop_all(void)
{
    if (geteuid() == 0 && (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
                           setresuid(NOBODY, NOBODY, NOBODY)))
        return false;
    keep_for_good(0);
    return !permitted();
}
