/* Native frames between managed ones. Built without frame pointers. */

typedef int callback(void);

int native_outer(callback *call);
int native_with_hole(callback *call);

__attribute__((noinline)) static int native_inner(callback *call)
{
    return call() + 1;
}

int native_outer(callback *call)
{
    return native_inner(call) + 1;
}

int native_with_hole(callback *call)
{
    volatile char hole[128 << 10];

    hole[0] = 1;
    return call() + hole[0];
}
