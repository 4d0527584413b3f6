#include "commands.h"

#include "runtime.h"

static const char record_help[] =
    "Shows who allocates what in a running .NET or Mono process, with no restart and no flag.\n"
    "\n"
    "  sudo allocbpf -p 4121                  record until Ctrl-C, then print the report\n"
    "  sudo allocbpf -n Shop -d 30s           find the process by its name; stop after 30 s\n"
    "  sudo allocbpf -- dotnet Shop.dll       launch it, and record from before Main\n"
    "  sudo allocbpf -n Shop -- dotnet run    of all that a command starts, record only Shop\n"
    "  sudo allocbpf -p 4121 --gc             which collections pause it, and what sets them off\n"
    "  sudo allocbpf -p 4121 --lifetime       what stays alive: the search for a leak\n"
    "  sudo allocbpf -p 4121 --heap-shot      all that is alive, and what keeps it alive\n"
    "  sudo allocbpf --calls 'Shop.Cart.*' -- dotnet Shop.dll    how often each runs, and how "
    "long\n"
    "  sudo allocbpf --stat -d 30s            where the CPU goes, in every process\n"
    "  sudo allocbpf --window Replay-Engine --fail-on-alloc -- dotnet Replay.dll events.bin\n"
    "  sudo allocbpf -p 4121 -d 30s -o shop.html     a flame graph and tables, in one page\n"
    "  sudo allocbpf -p 4121 --every 1m --keep 60    leave it on, and keep the last hour\n"
    "\n"
    "Usage: allocbpf [MODES] [OPTIONS] (-p PID | -n NAME | -- COMMAND...)\n"
    "       allocbpf --stat [OPTIONS]\n"
    "       allocbpf report LOG... [OPTIONS]\n"
    "       allocbpf diff OLD NEW [OPTIONS]\n"
    "       allocbpf ps [-f json]\n"
    "       allocbpf doctor [-p PID] [-f json]\n"
    "\n"
    "Target\n"
    "  -p, --pid PID         attach to this process\n"
    "  -n, --name NAME       attach to the process with this executable or entry assembly;\n"
    "                        beside a command, record only its processes of that name\n"
    "  -- COMMAND...         launch it, and follow what it starts; under sudo it runs as you\n"
    "\n"
    "Modes, which combine\n"
    "      --alloc           sampled allocations, and collections (the default)\n"
    "      --exact           every allocation, at a few microseconds each\n"
    "      --gc              each collection's pauses, reason, stack and heap size; large objects\n"
    "      --lifetime, --unreachable\n"
    "                        what each collection frees, and what stays alive. Implies --alloc\n"
    "      --heap-shot       a snapshot of the heap now, and one more at each SIGUSR1\n"
    "      --gc-dumps N      instead, one at each of the next N full collections; -1 for all\n"
    "      --gc-commands FILE  take that N from FILE, and again whenever it is modified\n"
    "      --contention      waits for locks, by resource, thread and stack\n"
    "      --timeline        when each thread ran, waited for a core or was blocked, and why\n"
    "      --calls PATTERN   exact counts and times of the methods that match, such as Cart.Add\n"
    "                        or 'Shop.*'. It needs a launch, and may repeat\n"
    "      --jit             compile time by method\n"
    "      --exceptions      throws by type and stack\n"
    "      --stat, --cpu     CPU samples, with managed, native and kernel frames, of any process\n"
    "      --usdt PROVIDER:NAME[,size=ARG][,type=ARG][,length=ARG]\n"
    "                        each hit of that probe as an allocation. ARG counts from 0. The\n"
    "                        type is a C string, unless another argument has its length\n"
    "\n"
    "Recording\n"
    "      --window SOURCE   keep only what a thread allocates between a start and a stop event.\n"
    "                        SOURCE is an EventSource's name, NAME:START,STOP, or marker for\n"
    "                        liballocbpf_marker.so. Implies --exact\n"
    "  -F, --frequency HZ    CPU samples a second on each core (99); implies --stat\n"
    "      --overhead PERCENT  the share of the target's CPU that sampling may cost (2);\n"
    "                        at 100 the probes stay armed\n"
    "  -d, --duration TIME   stop after TIME: 30s, 500ms, 2m, 1h. A command is still waited for\n"
    "      --symbols SOURCE  where names of JIT code come from: auto, runtime or perf-map\n"
    "  -o, --output FILE.mlpd  the log (allocbpf-PID.mlpd); an old one becomes FILE.mlpd.old.\n"
    "                        FILE.mlpd.gz is compressed\n"
    "      --every TIME      start a new log, and new files for each -o, every TIME\n"
    "      --keep N          with --every, delete all but the newest N\n"
    "      --ring-size SIZE  room for records on their way from the kernel (8M)\n"
    "      --write-buffer SIZE  how much of a report's file is written at a time\n";

static const char logging_help[] =
    "\n"
    "Mono's logging profiler: --profile=logging:OPTION,... also writes a file for mprof-decoder\n"
    "  output, out, o=FILE            that file (profiler-log.prof)\n"
    "  jit, j                         --jit\n"
    "  allocations, alloc, a          --exact\n"
    "  enter-leave, calls, c          --calls '*'\n"
    "  statistical, stat, s           --stat\n"
    "  unreachable, free, f; heap-shot, heap, h\n"
    "                                 --exact, and at each dump what is live and what was freed\n"
    "  gc-dumps, gc-d, gcd=N          dump the next N full collections (0); -1 for all\n"
    "  gc-commands, gc-c, gcc=FILE    take that N from FILE\n"
    "  per-thread-buffer-size, tbs=N; statistical-thread-buffer-size, sbs=N\n"
    "                                 --ring-size, at 800 bytes for each of the larger N (10000)\n"
    "  write-buffer-size, wbs=N       --write-buffer (1024)\n";

static const char report_help[] =
    "Prints the report of a log, also of one that is still being written, or that Mono's own\n"
    "profiler wrote. Several logs are merged. Needs no privileges.\n"
    "\n"
    "  allocbpf report allocbpf-4121.mlpd -o shop.html\n"
    "  allocbpf report allocbpf-4121.mlpd --from 10s --to 20s --type String --top 25\n"
    "  allocbpf report allocbpf-4121.mlpd -f json | jq '.alloc.types[0]'\n"
    "  allocbpf report shop-*.mlpd -f csv --table methods\n"
    "\n"
    "Usage: allocbpf report LOG... [OPTIONS]      LOG may be - for standard input\n";

static const char diff_help[] =
    "Shows what grew and what shrank from one log to another, by type and by method.\n"
    "\n"
    "  allocbpf diff before.mlpd after.mlpd\n"
    "  allocbpf diff before.mlpd after.mlpd -o change.svg     red grew, and blue shrank\n"
    "\n"
    "Usage: allocbpf diff OLD NEW [OPTIONS]\n";

static const char ps_help[] =
    "Lists the .NET and Mono processes: PID, user, runtime, container and command line. Without\n"
    "sudo it sees only your own.\n"
    "\n"
    "  sudo allocbpf ps\n"
    "  sudo allocbpf ps -f json | jq '.[].pid'\n"
    "\n"
    "Usage: allocbpf ps [--format text|json] [--help]\n";

static const char doctor_help[] =
    "Checks what works on this machine, and says how to fix the rest. It also prints how to "
    "record\n"
    "without sudo. The exit code is 1 if the default mode would not work.\n"
    "\n"
    "  sudo allocbpf doctor            the kernel, BTF, lockdown and privileges\n"
    "  sudo allocbpf doctor -p 4121    also that process's runtime, names and probe points\n"
    "\n"
    "Usage: allocbpf doctor [--pid PID] [--format text|json] [--help]\n";

static const char filter_help[] =
    "\n"
    "Filters. A name may leave out its namespace, and * is any text; the last four may repeat\n"
    "      --from TIME, --to TIME  only this part, counted from the start of the recording\n"
    "      --process PID|NAME\n"
    "      --thread TID|NAME\n"
    "      --type NAME       only allocations of this type\n"
    "      --method NAME     only stacks with this method in them\n";

static const char limit_help[] =
    "\n"
    "Limits for CI, on the total. In a recording the first three imply --exact\n"
    "      --fail-on-alloc   allow no allocation\n"
    "      --max-alloc-bytes SIZE  allow this much: 4096, 64K, 1.5M\n"
    "      --max-alloc-objects N   allow this many\n"
    "      --warmup N|TIME   report, but do not judge, a process's first N windows or first TIME\n";

static const char output_help[] =
    "      --ignore PATTERN  leave out allocations whose type or any frame has this name, where\n"
    "                        * is any text; may repeat\n"
    "\n"
    "Report\n"
    "  -f, --format NAME     of standard output (text)\n"
    "  -o, --output FILE     also write FILE, in the format of its extension, or as FORMAT:FILE\n"
    "                        says; may repeat\n"
    "      --metric NAME     the value in flame graphs: bytes, objects, cpu, wait, calls,\n"
    "                        elapsed, application, live or throws (the first recorded)\n"
    "      --table NAME      the table in CSV: types, methods, cpu, threads, windows, gc, pauses,\n"
    "                        causes, lifetime, heap, calls, callers, contention, jit, ...\n"
    "      --top N           rows in each table of the text report (10), and in CSV (all)\n"
    "\n"
    "Formats\n";

static const char closing_help[] =
    "\n"
    "  -h, --help            print this\n"
    "  -V, --version         print the version\n"
    "\n"
    "Exit codes: 0 done, 1 failed or a limit could not be checked, 2 usage, 3 a limit was broken,\n"
    "4 the launched command failed.\n";

void print_help(enum command command)
{
    static const char *const openings[] = {[COMMAND_RECORD] = record_help,
                                           [COMMAND_REPORT] = report_help,
                                           [COMMAND_DIFF] = diff_help,
                                           [COMMAND_PS] = ps_help,
                                           [COMMAND_DOCTOR] = doctor_help};
    g_autofree char *runtimes = runtime_list_supported();

    fputs(openings[command], stdout);
    if (command == COMMAND_PS || command == COMMAND_DOCTOR)
        return;
    if (command != COMMAND_RECORD)
        fputs(filter_help, stdout);
    if (command != COMMAND_DIFF)
        fputs(limit_help, stdout);
    fputs(output_help, stdout);
    for (const struct format *const *format = formats; *format; format++) {
        if (command != COMMAND_DIFF || (*format)->write_diff)
            printf("  %-11s %-17s %s\n", (*format)->name, (*format)->extensions[0],
                   (*format)->purpose);
    }
    if (command == COMMAND_RECORD)
        fputs(logging_help, stdout);
    fputs(closing_help, stdout);
    if (command == COMMAND_RECORD)
        printf("Knows %s.\n", runtimes);
}
