/* neighbour FILE  is a process beside a target, and has the code of FILE mapped as the target does.
 * A line "fork" or "map" has it do that for a second. The answer is how often, and the 99th
 * percentile and the longest of the times, in nanoseconds. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_TIMES 4000000
#define NS_PER_S 1000000000L

static long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void fork_once(void)
{
    pid_t child = fork();

    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
}

static void *map_code(int fd)
{
    return mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

static int compare(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
    int fd = argc > 1 ? open(argv[1], O_RDONLY) : -1;
    /* Shared, so that a fork does not copy its page tables. */
    long *times = mmap(NULL, MAX_TIMES * sizeof(long), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char line[64];

    if (times == MAP_FAILED || map_code(fd) == MAP_FAILED)
        return 1;
    puts("ready");
    while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
        size_t count = 0;

        for (long last_ns = now_ns(), end_ns = last_ns + NS_PER_S;
             count < MAX_TIMES && (!count || last_ns < end_ns); last_ns += times[count++]) {
            if (line[0] == 'f')
                fork_once();
            else
                munmap(map_code(fd), (size_t)lseek(fd, 0, SEEK_END));
            times[count] = now_ns() - last_ns;
        }
        qsort(times, count, sizeof(long), compare);
        printf("%zu %ld %ld\n", count, times[count * 99 / 100], times[count - 1]);
    }
    return 0;
}
