#include "commands.h"

#include "runtime.h"

static const char record_help[] =
    "Shows who allocates what in a running .NET or Mono process, with no restart and no flag.\n"
    "\n"
    "  sudo allocbpf -p 4121                  record until Ctrl-C, then print the report\n"
    "  sudo allocbpf -n Shop -d 30s           find the process by its name; stop after 30 s\n"
    "  sudo allocbpf -- dotnet Shop.dll       launch it, and record from before Main\n"
    "  sudo allocbpf -n Shop -- dotnet run    of all that a command starts, record only Shop\n"
    "  sudo allocbpf --stat -d 30s            where the CPU goes, in every process\n"
    "  sudo allocbpf --window Replay-Engine --fail-on-alloc -- dotnet Replay.dll events.bin\n"
    "  allocbpf report allocbpf-4121.mlpd -f folded | flamegraph.pl > shop.svg\n"
    "\n"
    "Usage: allocbpf [MODES] [OPTIONS] (-p PID | -n NAME | -- COMMAND...)\n"
    "       allocbpf --stat [OPTIONS]\n"
    "       allocbpf report LOG [OPTIONS]\n"
    "       allocbpf ps [-f json]\n"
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
    "                        FILE.mlpd.gz is compressed\n";

static const char report_help[] =
    "Prints the report of a log, also of one that is still being written. Needs no privileges.\n"
    "\n"
    "  allocbpf report allocbpf-4121.mlpd --top 25\n"
    "  allocbpf report allocbpf-4121.mlpd -f json | jq '.alloc.types[0]'\n"
    "  allocbpf report allocbpf-4121.mlpd -f folded | flamegraph.pl > shop.svg\n"
    "\n"
    "Usage: allocbpf report LOG [OPTIONS]      LOG may be - for standard input\n";

static const char ps_help[] =
    "Lists the .NET and Mono processes: PID, user, runtime, container and command line. Without\n"
    "sudo it sees only your own.\n"
    "\n"
    "Usage: allocbpf ps [-f text|json]\n";

static const char common_help[] =
    "\n"
    "Limits for CI, on the total. In a recording the first three imply --exact\n"
    "      --fail-on-alloc   allow no allocation\n"
    "      --max-alloc-bytes SIZE  allow this much: 4096, 64K, 1.5M\n"
    "      --max-alloc-objects N   allow this many\n"
    "      --warmup N|TIME   report, but do not judge, a process's first N windows or first TIME\n"
    "      --ignore PATTERN  leave out allocations whose type or any frame has this name, where\n"
    "                        * is any text; may repeat\n"
    "\n"
    "Report\n"
    "  -f, --format NAME     of standard output: text (the default), json or folded\n"
    "  -o, --output FILE     also write FILE, as .txt, .json or .folded; may repeat\n"
    "      --metric NAME     the value in folded stacks: bytes, objects or cpu (the first "
    "recorded)\n"
    "      --top N           rows in each table of the text report (10)\n"
    "\n"
    "  -h, --help            print this\n"
    "  -V, --version         print the version\n"
    "\n"
    "Exit codes: 0 done, 1 failed or a limit could not be checked, 2 usage, 3 a limit was broken,\n"
    "4 the launched command failed.\n";

void print_help(enum command command)
{
    g_autofree char *runtimes = runtime_list_supported();

    if (command == COMMAND_PS) {
        fputs(ps_help, stdout);
        return;
    }
    fputs(command == COMMAND_REPORT ? report_help : record_help, stdout);
    fputs(common_help, stdout);
    if (command == COMMAND_RECORD)
        printf("Knows %s.\n", runtimes);
}
