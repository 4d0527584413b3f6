/* A program with no runtime, built without frame pointers. It prints the address of the code that
 * it makes, then obeys lines "SCENARIO NUMBER" and answers "done". With arguments, it obeys those.
 */
#define _GNU_SOURCE 1
#define _SDT_HAS_SEMAPHORES 1

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

__attribute__((section(".probes"))) volatile unsigned short shop_made_semaphore;

static volatile long sum;
static void (*made_code)(void);

/* The names that C++ and Rust would give. */
static void cpp_method(void) __asm__("_ZN4Shop4CartIiE5totalEv");
static void rust_function(void) __asm__("_ZN4shop4cart5total17h0123456789abcdefE");

APART static void hot_leaf(void)
{
    for (int i = 0; i < 100000; i++)
        sum += i;
}

APART static void rust_function(void)
{
    hot_leaf();
    sum++;
}

APART static void cpp_method(void)
{
    rust_function();
    sum++;
}

APART static void on_signal(int number)
{
    hot_leaf(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): the signal is our own */
    sum += number;
}

APART static void signal_self(void)
{
    sum += raise(SIGUSR1);
}

APART static void read_clock(void)
{
    struct timespec time;

    for (int i = 0; i < 1000; i++)
        sum += clock_gettime(CLOCK_MONOTONIC, &time);
}

APART static void call_kernel(void)
{
    char bytes[1 << 12];

    sum += syscall(SYS_getrandom, bytes, sizeof(bytes), 0);
}

APART static void call_made_code(void)
{
    made_code();
    sum++;
}

APART static void make(const char *type, int size)
{
    if (shop_made_semaphore)
        STAP_PROBE2(shop, made, type, size);
}

APART static void make_orders(long count)
{
    for (long i = 0; i < count; i++) {
        make("Order", 48);
        make("Line", 16);
        make("Line", 16);
    }
    sum++;
}

/* The name of its type is in a page that nothing has touched. */
APART static void make_cold(void)
{
    int fd = memfd_create("type", 0);

    if (write(fd, "Cold", sizeof("Cold")) > 0)
        make(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0), 8);
    close(fd);
}

static double seconds_now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

APART static void obey(const char *name, double number)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"hot", cpp_method},     {"signal", signal_self}, {"clock", read_clock},
        {"kernel", call_kernel}, {"jit", call_made_code},
    };

    if (!strcmp(name, "cold"))
        make_cold();
    if (!strcmp(name, "orders"))
        make_orders((long)number);
    for (size_t i = 0; i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
        for (double end = seconds_now() + number;
             !strcmp(name, scenarios[i].name) && seconds_now() < end;)
            scenarios[i].run();
    }
    printf("done; the semaphore is %d\n", shop_made_semaphore);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    /* push rbp; mov rbp, rsp; mov ecx, 0x10000; dec ecx; jnz back; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xb9, 0,    0,   1,
                                         0,    0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3};
    void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char line[64];

    made_code = (void (*)(void))memcpy(page, code, sizeof(code));
    signal(SIGUSR1, on_signal);
    printf("%lx\n", (unsigned long)page);
    fflush(stdout);
    if (argc > 2)
        obey(argv[1], strtod(argv[2], NULL));
    while (argc < 2 && fgets(line, sizeof(line), stdin)) {
        char *number = line, *name = strsep(&number, " ");

        obey(name, number ? strtod(number, NULL) : 0);
    }
    return 0;
}
