// Allocates from each kind of method that the compiler makes up a name for.
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace Sugar
{
class FromAsync
{
}
class FromIterator
{
}
class FromLambda
{
}

static class Cart
{
    static object kept;

    static IEnumerable<object> Items()
    {
        for (int i = 0; i < 100; i++)
            yield return new FromIterator();
    }

    static async Task Add()
    {
        await Task.CompletedTask;
        for (int i = 0; i < 1000; i++)
            kept = new FromAsync();
    }

    static void Main()
    {
        Func<object> make = () => new FromLambda();

        foreach (object item in Items())
            kept = item;
        Add().Wait();
        kept = make();
        GC.KeepAlive(kept);
    }
}
}
