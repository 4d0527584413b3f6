/* Functions that are inlined into each other. A comment names each line that a test looks for.
 * With an argument, it spins for that many seconds of CPU time. */
#include <stdlib.h>
#include <time.h>

#define INLINED static inline __attribute__((always_inline))

static volatile long sum;

INLINED void inner(long count)
{
    while (count--)   /* loop */
        sum += count; /* add */
}

INLINED void middle(long count)
{
    inner(count); /* calls inner */
    sum++;
}

void outer(long count);
void never_called(void);

/* With --gc-sections, its lines are left to lie over those of the other functions. */
void never_called(void)
{
    __asm__(".fill 20000");
    middle(3);
}

__attribute__((noinline)) void outer(long count)
{
    middle(count); /* calls middle */
    sum--;
}

int main(int argc, char **argv)
{
    while (argc > 1 && (double)clock() / CLOCKS_PER_SEC < strtod(argv[1], NULL))
        outer(1000000L * argc); /* calls outer */
    return 0;
}
