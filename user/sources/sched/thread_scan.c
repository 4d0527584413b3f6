#include "thread_scan.h"

#include <allocbpf/units.h>

#define PAGE_BYTES 4096
#define STAT_STATE_FIELD 3
#define STAT_CPU_FIELD 39

static size_t copy_stack(const struct process *process, uint64_t address, uint8_t *bytes)
{
    size_t size = 0;

    while (size < MAX_COPY_BYTES / 4 &&
           process_read(process, address + size, bytes + size, PAGE_BYTES))
        size += PAGE_BYTES;
    return size;
}

/* The file has the call's number and arguments, and ends in SP and PC. It has no FP, but the
 * first function to use that has saved it. */
static struct block_point point_of(const struct process *process, struct block_points *points,
                                   struct sched_record *record)
{
    g_autofree char *file = g_strdup_printf("task/%u/syscall", record->header.tid);
    g_autofree char *text = proc_read(process_pid(process), file, NULL);
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
    guint count = g_strv_length(words);

    record->syscall = NO_SYSCALL;
    if (count < 3)
        return block_points_of_record(points, record);

    g_autofree uint8_t *bytes = g_malloc(MAX_COPY_BYTES / 4);
    struct stack_sample sample = {g_ascii_strtoull(words[count - 1], NULL, 16),
                                  g_ascii_strtoull(words[count - 2], NULL, 16)};

    record->syscall = (uint16_t)at_most(g_ascii_strtoull(words[0], NULL, 10), NO_SYSCALL);
    sample.memory_address = sample.sp / PAGE_BYTES * PAGE_BYTES;
    sample.memory = cursor_over(bytes, copy_stack(process, sample.memory_address, bytes));
    return block_points_of_sample(points, &sample);
}

static void scan_thread(const struct process *process, struct sched_record record,
                        struct block_points *points, struct thread_states *states)
{
    g_autofree char *file = g_strdup_printf("task/%u/stat", record.header.tid);
    g_autofree char *text = proc_read(process_pid(process), file, NULL);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end : "", " ", -1); /* from the second on */
    struct block_point point = {0};

    if (g_strv_length(fields) <= STAT_CPU_FIELD - 2 || strchr("ZX", *fields[STAT_STATE_FIELD - 2]))
        return;
    if (*fields[STAT_STATE_FIELD - 2] == 'R') {
        record.cpu = (uint32_t)g_ascii_strtoull(fields[STAT_CPU_FIELD - 2], NULL, 10);
    } else {
        record.step = SCHED_BLOCK;
        record.is_on_disk = *fields[STAT_STATE_FIELD - 2] == 'D';
        point = point_of(process, points, &record);
    }
    thread_states_step(states, &record, point);
}

void scan_threads(const struct process *process, uint64_t time_ns, struct block_points *points,
                  struct thread_states *states)
{
    g_autoptr(GArray) tids = proc_threads(process_pid(process));

    for (guint i = 0; i < tids->len; i++)
        scan_thread(process,
                    (struct sched_record){{.tid = (uint32_t)g_array_index(tids, pid_t, i), time_ns},
                                          SCHED_RUN},
                    points, states);
}
