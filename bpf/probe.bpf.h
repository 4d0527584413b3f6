/* What every program needs: its point, its arguments, and the way to the recorder. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include <allocbpf/records.h>
#include <vmlinux.h>

#define MAX_PID_NAMESPACE_DEPTH 32
#define ADDRESS_BITS 47
#define UNUSED __attribute__((unused))
#define MAX_SPINS (1U << 23) /* the most that bpf_loop allows */

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct probe_settings settings;
#define RING_BYTES ((__u64)settings.ring_bytes)

/* The type of a map with keys. */
#define MAP(kind, entries, Key, Value)                                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(max_entries, entries);                                                              \
        __type(key, Key);                                                                          \
        __type(value, Value);                                                                      \
    }

/* The recorder puts its one ring and its one array of losses in place of these two. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, DEFAULT_RING_BYTES);
} ring SEC(".maps");

MAP(PERCPU_ARRAY, 1, __u32, __u64) lost SEC(".maps");

MAP(ARRAY, MAX_POINTS, __u32, struct probe_point) points SEC(".maps");

static __always_inline const struct probe_point *point_of(__u64 cookie)
{
    __u32 row = (__u32)cookie;

    return bpf_map_lookup_elem(&points, &row);
}

/* The barrier keeps the bound where older verifiers can see it. */
static __always_inline __u64 target_of(__u64 cookie)
{
    __u64 target = (__u32)cookie / MAX_POINTS_PER_TARGET;

    barrier_var(target);
    return target % MAX_TARGETS;
}

static __always_inline __u64 read_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

/* The verifier allows only constant offsets into the context, hence the helper. */
static __always_inline __u64 read_register(void *registers, __u32 reg)
{
    __u64 value = 0;

    if (reg < CPU_REGISTER_COUNT)
        bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)registers + reg);
    return value;
}

static __always_inline __u64 read_argument(void *registers, const struct probe_argument *argument)
{
    __u64 value = read_register(registers, argument->reg) + argument->offset;

    if (argument->loads)
        value = read_word(value);
    return argument->loads > 1 ? read_word(value + argument->field) : value;
}

static __always_inline bool makes_object(void *registers, const struct probe_point *point)
{
    return (bool)(REGISTER(registers, REG_FLAGS) & point->flags) == point->needs_flag;
}

/* A task has an id in its own PID namespace and in each around that. This is the one at `level`. */
static __always_inline const struct upid *number_at(const struct pid *pid, __u64 level)
{
    return (const void *)((const char *)pid + bpf_core_field_offset(pid->numbers) +
                          level * bpf_core_type_size(struct upid));
}

/* The level of the recorder's namespace, or -1 if the task is outside it.
 * bpf_get_ns_current_pid_tgid fails for a task in a namespace nested in the recorder's. */
static __always_inline long level_for(const struct task_struct *task)
{
    if (!settings.pid_namespace)
        return 0;

    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);

    for (long level = 0; level < MAX_PID_NAMESPACE_DEPTH && level <= deepest; level++) {
        const struct upid *number = number_at(pid, level);

        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return level;
    }
    return -1;
}

static __always_inline long recorders_level(void)
{
    return settings.pid_namespace ? level_for((void *)bpf_get_current_task()) : 0;
}

/* 0 for a task that has none at that level. */
static __always_inline __u32 tid_at(const struct task_struct *task, long level)
{
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *number = number_at(pid, level);

    return level < 0 || level > BPF_CORE_READ(pid, level) ? 0 : BPF_CORE_READ(number, nr);
}

static __always_inline __u32 current_tid(void)
{
    if (!settings.pid_namespace)
        return (__u32)bpf_get_current_pid_tgid();
    return tid_at((void *)bpf_get_current_task(), recorders_level());
}

static __always_inline __u32 current_pid(void)
{
    if (!settings.pid_namespace)
        return bpf_get_current_pid_tgid() >> 32;

    const struct task_struct *task = (void *)bpf_get_current_task();

    return tid_at(BPF_CORE_READ(task, group_leader), recorders_level());
}

static __always_inline struct record_header header_for(__u8 kind, __u32 record_bytes, __u16 target,
                                                       __u32 tid, __u64 time_ns)
{
    return (struct record_header){kind, settings.source, target,
                                  tid,  time_ns,         .record_bytes = record_bytes};
}

/* For the current thread, at the probe with that cookie. */
static __always_inline struct record_header header_of(__u8 kind, __u32 record_bytes, __u64 cookie,
                                                      __u64 time_ns)
{
    return header_for(kind, record_bytes, target_of(cookie), current_tid(), time_ns);
}

/* From a program's context. */
static __always_inline struct stack_registers stack_registers_of(const void *registers)
{
    return (struct stack_registers){REGISTER(registers, REG_PC), REGISTER(registers, REG_SP),
                                    REGISTER(registers, REG_FP)};
}

/* The current thread's struct pt_regs in user space, for read_register. */
static __always_inline void *user_registers(void)
{
    return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline struct stack_registers user_stack_registers(void)
{
    void *registers = user_registers();

    return (struct stack_registers){read_register(registers, REG_PC),
                                    read_register(registers, REG_SP),
                                    read_register(registers, REG_FP)};
}

static __always_inline void count_lost(void)
{
    __u32 zero = 0;
    __u64 *count = bpf_map_lookup_elem(&lost, &zero);

    if (count)
        __sync_fetch_and_add(count, 1);
}

/* Sends a record that carries no copy. */
static __always_inline bool send(void *record, __u64 size, __u64 wakeup)
{
    if (!bpf_ringbuf_output(&ring, record, size, wakeup))
        return true;
    count_lost();
    return false;
}
