// THREADS threads all start to allocate at the same moment, OBJECTS each, at stacks that differ.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

class Hoof
{
}

static class Stampede
{
    public static volatile object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Run(int depth, int objects)
    {
        if (depth > 0)
            return Run(depth - 1, objects) + 1;
        for (int i = 0; i < objects; i++)
            sink = new Hoof();
        return 0;
    }

    static void Main(string[] arguments)
    {
        int objects = int.Parse(arguments[1]);
        var threads = new Thread[int.Parse(arguments[0])];
        var gate = new ManualResetEvent(false);
        for (int i = 0; i < threads.Length; i++)
        {
            int depth = i % 50;
            threads[i] = new Thread(() => Run(gate.WaitOne() ? depth : 0, objects), 256 << 10);
            threads[i].Start();
        }
        gate.Set();
        foreach (var thread in threads)
            thread.Join();
    }
}
