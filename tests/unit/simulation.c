#include "simulation.h"

#include "runtime.h"

#define PERIOD_NS 50e6
#define EPOCH_NS 1e9
#define TRAP_NS 20e3
#define START_NS 1e9

struct machine {
    struct simulation simulation;
    struct estimator *estimator;
    GRand *random;
    struct outcome_of_run *run;
    double time_ns, opens_ns, epoch_end_ns;
    uint32_t interval;
    uint64_t counted, used; /* in all, and of the buffer */
    struct walked walked[BUFFER / 16];
    size_t walked_count;
    struct sample burst_start, burst[MAX_BURST];
    unsigned burst_length, burst_count;
};

static void take(void *context, const struct event *event, uint32_t size_class G_GNUC_UNUSED)
{
    struct outcome_of_run *run = context;
    struct row *rows[] = {&run->types[event->alloc.type], &run->stacks[event->alloc.stack],
                          &run->total};

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        amount_add(&rows[i]->amount, amount_of(&event->alloc));
        if (event_is_estimate(event))
            doubt_add_event(&rows[i]->doubt, event);
    }
}

static void read_counter(const struct machine *machine)
{
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct thread_bytes));

    g_array_append_vals(threads, &(struct thread_bytes){1, machine->counted}, 1);
    estimator_note_counters(machine->estimator, threads, machine->counted);
}

static void end_epoch(struct machine *machine, bool is_last)
{
    read_counter(machine);
    estimator_settle(machine->estimator,
                     &(struct epoch_end){(uint64_t)machine->time_ns,
                                         machine->simulation.weight > 1 ? (uint64_t)PERIOD_NS : 0,
                                         machine->simulation.lacks_bursts, is_last});
    machine->epoch_end_ns += EPOCH_NS;
}

static bool is_armed(struct machine *machine)
{
    double length_ns = PERIOD_NS / machine->simulation.weight;

    while (machine->time_ns >= machine->opens_ns + length_ns) {
        machine->opens_ns +=
            length_ns + (PERIOD_NS - length_ns) * g_rand_double_range(machine->random, 0.5, 1.5);
        machine->interval++;
    }
    return machine->time_ns >= machine->opens_ns;
}

static void trap(struct machine *machine, const struct sample *object)
{
    const struct simulation *simulation = &machine->simulation;
    struct hit hit = {1,
                      (uint64_t)machine->time_ns,
                      1,
                      GROUP_SMALL,
                      machine->interval,
                      PERIOD_NS / simulation->weight,
                      simulation->weight,
                      TRAP_NS,
                      simulation->thinning,
                      true};

    machine->time_ns += TRAP_NS * simulation->trap_factor;
    if (g_rand_int_range(machine->random, 0, (int)simulation->thinning))
        return;

    unsigned length = estimator_add_sample(machine->estimator, &hit, object);

    estimator_add_buffer(machine->estimator, &hit, machine->walked, machine->walked_count);
    if (length && !machine->burst_length && !simulation->lacks_bursts) {
        machine->burst_length = length;
        machine->burst_start = *object;
    }
}

static void watch(struct machine *machine, const struct sample *object)
{
    machine->burst[machine->burst_count++] = *object;
    if (machine->burst_count < machine->burst_length)
        return;
    estimator_add_burst(machine->estimator, &(struct hit){1, (uint64_t)machine->time_ns},
                        &machine->burst_start, machine->burst, machine->burst_count);
    machine->burst_length = machine->burst_count = 0;
}

static void allocate(struct machine *machine, const struct sample *object)
{
    if (machine->used + object->size_bytes > BUFFER) {
        if (is_armed(machine))
            trap(machine, object);
        machine->used = machine->walked_count = 0;
    } else {
        machine->walked[machine->walked_count++] =
            (struct walked){object->type, object->size_bytes, 1};
    }
    if (machine->burst_length)
        watch(machine, object);
    machine->used += object->size_bytes;
    machine->counted += object->size_bytes;
    machine->run->types[object->type].true_bytes += (double)object->size_bytes;
    machine->run->stacks[object->stack].true_bytes += (double)object->size_bytes;
    machine->run->total.true_bytes += (double)object->size_bytes;
}

struct outcome_of_run *simulate(struct simulation simulation)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(simulation.seed);
    struct outcome_of_run *run = g_new0(struct outcome_of_run, 1);
    struct machine machine = {
        simulation,
        estimator_new(&(struct estimator_options){7, BUFFER, UNKNOWN, UNKNOWN,
                                                  (uint64_t)simulation.seed << 40, take, run}),
        random,
        run,
        START_NS,
        START_NS,
        START_NS + EPOCH_NS,
        .interval = 1};

    machine.simulation.thinning = MAX(simulation.thinning, 1);
    machine.simulation.trap_factor = simulation.trap_factor > 0 ? simulation.trap_factor : 1;
    read_counter(&machine);
    for (uint64_t number = 0; machine.time_ns < START_NS + simulation.seconds * 1e9; number++) {
        struct allocation next = simulation.program(number, random);

        for (machine.time_ns += next.before_ns; machine.time_ns >= machine.epoch_end_ns;)
            end_epoch(&machine, false);
        allocate(&machine, &next.object);
    }
    end_epoch(&machine, true);
    estimator_free(machine.estimator);
    return run;
}

static double share_of_remainder(const struct outcome_of_run *run, const struct row *unknown)
{
    return (double)unknown->amount.bytes /
           (double)(run->total.amount.bytes - unknown->amount.bytes);
}

struct bounds bounds_of_stack(const struct outcome_of_run *run, uint32_t stack)
{
    return bounds_of(run->stacks[stack].amount, &run->stacks[stack].doubt,
                     &(struct remainder){share_of_remainder(run, &run->stacks[UNKNOWN]),
                                         run->total.doubt.guessed_bytes, true});
}

struct bounds bounds_of_type(const struct outcome_of_run *run, uint32_t type)
{
    return bounds_of(run->types[type].amount, &run->types[type].doubt,
                     &(struct remainder){share_of_remainder(run, &run->types[UNKNOWN])});
}
