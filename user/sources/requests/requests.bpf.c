/* The beginning and the end of each request, from hardware breakpoints, and the moves of the
 * objects of those in flight. See docs/internals/requests.md. */
#include "flow.bpf.h"
#include "request_walk.h"

#include <linux/bpf_perf_event.h>
#include <linux/in.h>
#include <vmlinux_sockets.h>

#define ROOT_SEARCH_WORDS 4096
#define MAX_ROOT_SEARCHES 16 /* in one pause, which each may make 20 us longer */
#define MAX_PROGRAM_NS 50000 /* any more is time in which a hypervisor took the core */

struct in_flight_table in_flight;
struct request_target targets[MAX_TARGETS];

static __always_inline struct request_target *shared_of(const struct flow_target *target)
{
    __u64 index = target->index;

    barrier_var(index);
    return &targets[index % MAX_TARGETS];
}

static __always_inline void charge(struct request_target *shared, __u64 start_ns)
{
    __u64 ns = bpf_ktime_get_ns() - start_ns;

    __sync_fetch_and_add(&shared->traps, 1);
    __sync_fetch_and_add(&shared->program_ns, ns < MAX_PROGRAM_NS ? ns : MAX_PROGRAM_NS);
}

__noinline __u64 key_of(const struct flow_target *target, __u64 protocol)
{
    return target ? request_key_of(target, protocol) : KEY_NONE;
}

__noinline __u64 swap_key(__u64 key, __u64 old_key, __u64 new_key)
{
    return in_flight_swap(&in_flight, key, old_key, new_key);
}

__noinline int search_from(const struct flow_target *target, struct flow_record *flow, __u64 depth)
{
    if (target && flow)
        find_flow(target, flow, depth);
    return 0;
}

/* The record is only room to work in. */
static __always_inline void find_root(const struct flow_target *target,
                                      volatile struct in_flight *request)
{
    struct flow_record *flow = bpf_ringbuf_reserve(&ring, sizeof(*flow), 0);
    struct request_target *shared = shared_of(target);

    request->root = request->stack_slot = request->allocated_at = 0;
    if (!flow)
        return;
    search_from(target, flow, shared->root_depth);
    if (flow->protocol != request->protocol && shared->root_depth)
        search_from(target, flow, 0);
    if (flow->protocol == request->protocol) {
        shared->root_depth = flow->depth;
        request->root = flow->root;
        request->stack_slot = flow->runner == RUNNER_ROOT ? flow->running : 0;
    }
    bpf_ringbuf_discard(flow, BPF_RB_NO_WAKEUP);
    if (!request->root)
        request->allocated_at =
            next_free_byte(target, &shared->allocation, request->thread_pointer);
}

/* The pool may keep a request waiting long before Kestrel reads it. Its socket knows when data last
 * came, to the kernel's tick. This gives the ticks that have surely passed since. */
__noinline __u32 ticks_in_socket(const struct flow_target *target, __u64 protocol)
{
    if (!target || !bpf_core_field_exists(((struct inet_connection_sock *)0)->icsk_ack.lrcvtime))
        return 0;

    const struct http_layout *http = &target->http;
    __u64 transport = flow_field(target, flow_field(target, protocol, http->protocol_connection),
                                 http->connection_transport);
    __u64 handle = flow_field(target, flow_field(target, transport, http->transport_socket),
                              http->socket_handle);
    __u64 descriptor = flow_field(target, handle, http->handle_descriptor);
    const struct fdtable *table =
        BPF_CORE_READ((const struct task_struct *)bpf_get_current_task(), files, fdt);
    const struct file *file = NULL;

    if (!descriptor || flow_handle_of(target, transport) != http->socket_connection_type ||
        descriptor >= BPF_CORE_READ(table, max_fds))
        return 0;
    bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);

    const struct socket *socket = BPF_CORE_READ(file, private_data);
    const struct sock *sock = BPF_CORE_READ(socket, sk);
    __u32 ticks = (__u32)bpf_jiffies64() -
                  BPF_CORE_READ((const struct inet_connection_sock *)sock, icsk_ack.lrcvtime);

    return BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP && (__s32)ticks > 1 ? ticks - 1 : 0;
}

static __always_inline void begin(const struct flow_target *target,
                                  const struct request_begin_record *record)
{
    /* A thread that started as the breakpoints were being set may have two. */
    if (swap_key(record->key, record->key, record->key) < MAX_IN_FLIGHT)
        return;

    __u64 place = swap_key(record->key, KEY_NONE, KEY_BEING_FILLED);

    barrier_var(place);
    if (place >= MAX_IN_FLIGHT)
        return;

    volatile struct in_flight *request = &in_flight.requests[place];
    bool is_first = !shared_of(target)->allocation.module && (__u32)record->key == 1;

    request->begin_ns = record->header.time_ns;
    request->target = target->index;
    request->tid = record->header.tid;
    request->protocol = record->protocol;
    request->thread_pointer = record->thread_pointer;
    request->frame = read_register(user_registers(), REG_FP);
    request->sleeps = bpf_get_current_task_btf()->nvcsw;
    find_root(target, request);
    note_protocol(target, record->protocol);
    in_flight.keys[place] = send((void *)record, sizeof(*record), is_first ? 0 : BPF_RB_NO_WAKEUP)
                                ? record->key
                                : KEY_NONE;
}

/* A thread may still run managed code when a GC has begun to suspend it, and nothing has moved. */
static __always_inline const struct flow_target *trapped_target(void)
{
    __u32 pid = current_pid();

    return bpf_map_lookup_elem(&flow_targets, &pid);
}

static __always_inline __u64 protocol_at(const struct flow_target *target, const void *registers,
                                         enum request_trap trap)
{
    const struct request_target *shared = shared_of(target);
    __u64 argument = REGISTER(registers, ARG(1)), frame = REGISTER(registers, REG_FP),
          pc = REGISTER(registers, REG_PC);

    if (pc != shared->guards[trap])
        return trap == TRAP_BEGIN ? argument : protocol_in_use(target, argument);

    __u64 slot = read_word(frame + shared->machine_home) + target->http.machine_protocol;

    return flow_is_root_on_stack(target, slot) ? read_word(slot) : 0;
}

SEC("perf_event")
int on_begin(struct bpf_perf_event_data *event)
{
    __u64 start_ns = bpf_ktime_get_ns();
    const struct flow_target *target = trapped_target();

    if (!target)
        return 0;

    __u64 protocol = protocol_at(target, &event->regs, TRAP_BEGIN);
    struct request_target *shared = shared_of(target);
    struct request_begin_record record = {
        header_for(RECORD_REQUEST_BEGIN, sizeof(record), target->index, current_tid(), start_ns),
        key_of(target, protocol),
        shared->interval,
        protocol,
        THREAD_POINTER(bpf_get_current_task_btf()),
        ticks_in_socket(target, protocol) * shared->tick_ns};

    if (record.interval && record.key)
        begin(target, &record);
    else if (record.interval)
        send(&record, sizeof(record), BPF_RB_FORCE_WAKEUP);
    charge(shared, start_ns);
    return 0;
}

/* If the ring is full the request stays in the table, and the recorder finds that it has ended. */
static __always_inline void end(const struct flow_target *target, __u64 protocol, __u64 time_ns)
{
    __u64 key = key_of(target, protocol);
    struct request_end_record *record = key ? bpf_ringbuf_reserve(&ring, sizeof(*record), 0) : NULL;

    if (!record)
        return;

    __u64 place = swap_key(key, key, KEY_BEING_FILLED);

    barrier_var(place);
    if (place >= MAX_IN_FLIGHT) {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
        return;
    }
    record->header =
        header_for(RECORD_REQUEST_END, sizeof(*record), target->index, current_tid(), time_ns);
    record->key = key;
    record->has_only_run =
        in_flight.requests[place].tid == record->header.tid &&
        in_flight.requests[place].frame == read_register(user_registers(), REG_FP) &&
        in_flight.requests[place].sleeps == bpf_get_current_task_btf()->nvcsw;
    in_flight.keys[place] = KEY_NONE;
    read_request(target, protocol, &record->request);
    bpf_ringbuf_submit(record, bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 4
                                   ? BPF_RB_FORCE_WAKEUP
                                   : BPF_RB_NO_WAKEUP);
}

SEC("perf_event")
int on_end(struct bpf_perf_event_data *event)
{
    __u64 start_ns = bpf_ktime_get_ns();
    const struct flow_target *target = trapped_target();

    if (!target)
        return 0;
    end(target, protocol_at(target, &event->regs, TRAP_END), start_ns);
    charge(shared_of(target), start_ns);
    return 0;
}

static __s64 read_plan(void *context UNUSED, __u64 address, __u32 size)
{
    __s16 half = 0;

    if (size != sizeof(half))
        return (__s64)read_word(address);
    bpf_probe_read_user(&half, sizeof(half), (const void *)address);
    return half;
}

struct move {
    const struct heap_tables *heap;
    struct plug_search search;
};

__noinline int step_search(struct plug_search *search, const struct heap_tables *heap)
{
    return !search || !heap || plug_search_step(search, heap, read_plan, NULL);
}

static long step(__u32 number UNUSED, void *context)
{
    struct move *move = context;

    return step_search(&move->search, move->heap) != 0;
}

__noinline __u64 new_address(const struct heap_tables *heap, __u64 address, __u32 generation)
{
    __u8 region = REGION_IS_SWEPT;

    if (!heap || address < heap->lowest || address >= heap->highest)
        return address;
    bpf_probe_read_user(&region, sizeof(region),
                        (const void *)(heap->generations + (address >> heap->shift % 64)));
    if ((region & (REGION_GENERATION | REGION_IS_SWEPT)) > generation)
        return address;

    struct move move = {heap, plug_search_of(heap, address)};

    bpf_loop(MAX_PLUG_STEPS, step, &move, 0);
    return address + move.search.distance;
}

struct compaction {
    const struct heap_tables *heap;
    __u32 target, generation;
};

/* NULL unless it is one of that target's. */
static __always_inline volatile struct in_flight *request_at(__u64 place, __u32 target)
{
    barrier_var(place);
    place %= MAX_IN_FLIGHT;
    return in_flight.keys[place] != KEY_NONE && in_flight.requests[place].target == target
               ? &in_flight.requests[place]
               : NULL;
}

struct root_search {
    const struct flow_target *target;
    struct flow_record *room;
    __u64 start, protocol, root;
    __u32 searches;
};

__noinline int is_root_of(const struct flow_target *target, __u64 object, __u64 protocol)
{
    return target && is_request_root(target, object, protocol);
}

static long search_heap_word(__u32 number, void *context)
{
    struct root_search *search = context;
    __u64 address = search->start + sizeof(address) * number,
          box = address - search->target->http.root_protocol;

    if (word_in_window(search->room, address, number) != search->protocol ||
        !is_root_of(search->target, box, search->protocol))
        return 0;
    search->root = box;
    return 1;
}

/* The verifier does not look through a global function. Else that of Linux 6.12 follows the loop
 * for each count, and gives up. */
__noinline __u32 one_more(__u32 count)
{
    return count + 1;
}

/* As root_search.c does, at the last moment when the place where it began still tells. */
static long search_for_root(__u32 place, void *context)
{
    struct root_search *search = context;
    volatile struct in_flight *request = request_at(place, search->target->index);

    if (!request || request->root || !request->allocated_at)
        return 0;
    search->start = request->allocated_at;
    search->protocol = request->protocol;
    search->root = 0;
    bpf_loop(ROOT_SEARCH_WORDS, search_heap_word, search, 0);
    request->root = search->root;
    search->searches = one_more(search->searches);
    return search->searches >= MAX_ROOT_SEARCHES;
}

static __always_inline void search_for_roots(void)
{
    struct root_search search = {trapped_target()};

    search.room = search.target ? bpf_ringbuf_reserve(&ring, sizeof(*search.room), 0) : NULL;
    if (!search.room)
        return;
    bpf_loop(MAX_IN_FLIGHT, search_for_root, &search, 0);
    bpf_ringbuf_discard(search.room, BPF_RB_NO_WAKEUP);
}

static long move_request(__u32 place, void *context)
{
    const struct compaction *gc = context;
    volatile struct in_flight *request = request_at(place, gc->target);

    if (!request)
        return 0;
    request->protocol = new_address(gc->heap, request->protocol, gc->generation);
    request->root = new_address(gc->heap, request->root, gc->generation);
    request->allocated_at = 0;
    return 0;
}

/* PROBE_HEAP: once the GC has marked, and again before it moves anything. The GC that moves objects
 * is the youngest that is running. */
SEC("uprobe")
int on_heap(void *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers), start_ns = bpf_ktime_get_ns();
    const struct probe_point *point = point_of(cookie);
    const struct collector_state *collector = collector_of(cookie);
    struct request_target *shared = &targets[target_of(cookie)];

    if (!point || !collector || !shared->heap.bricks)
        return 0;

    struct compaction gc = {&shared->heap, target_of(cookie),
                            collector->running & 1   ? 0
                            : collector->running & 2 ? 1
                                                     : 2};

    if ((__u8)read_argument(registers, &point->is_beginning))
        search_for_roots();
    else
        bpf_loop(MAX_IN_FLIGHT, move_request, &gc, 0);
    __sync_fetch_and_add(&shared->program_ns, bpf_ktime_get_ns() - start_ns);
    return 0;
}
