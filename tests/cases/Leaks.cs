// Leaks of a known size: SCENARIO THREADS SECONDS. It prints how many objects it has kept, after a
// collection that finds them alive.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

class Item
{
    public object Next;
    public long A = 0;
}

class Leaker
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    readonly Random random = new Random(1);
    readonly List<byte[]> arrays = new List<byte[]>();
    public volatile object Sink;
    Item items;
    public long Kept, State = 1;

    void Think(int steps)
    {
        long state = State;
        for (int i = 0; i < steps; i++)
            state = state * state + 12345;
        State = state;
    }

    [MethodImpl(Apart)]
    void Keep()
    {
        items = new Item { Next = items };
        Kept++;
    }

    // One in a hundred is kept, of one type at one site.
    [MethodImpl(Apart)]
    public void AmongGarbage()
    {
        for (int i = 0; i < 1000; i++)
        {
            var item = new Item();
            Sink = item;
            Think(100);
            if (i % 100 != 37)
                continue;
            item.Next = items;
            items = item;
            Kept++;
        }
    }

    // A large array that dies, and a small one that is kept.
    [MethodImpl(Apart)]
    public void TwoSizes()
    {
        Sink = new byte[40000];
        arrays.Add(new byte[256]);
        Kept++;
        Think(50000);
    }

    // A few objects among arrays of random lengths.
    [MethodImpl(Apart)]
    public void AmongArrays()
    {
        for (int i = 0; i < 1000; i++)
        {
            Sink = new byte[random.Next(100)];
            Think(100);
        }
        for (int i = 0; i < 10; i++)
            Keep();
    }
}

static class Leaks
{
    static readonly List<Leaker> leakers = new List<Leaker>();

    // It moves among the pool's threads.
    static async Task Work(Leaker leaker, string scenario, double seconds)
    {
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;
             await Task.Yield())
        {
            for (int i = 0; i < 20; i++)
            {
                if (scenario == "AmongGarbage")
                    leaker.AmongGarbage();
                else if (scenario == "TwoSizes")
                    leaker.TwoSizes();
                else
                    leaker.AmongArrays();
            }
        }
    }

    static void Main(string[] arguments)
    {
        double seconds = double.Parse(arguments[2], CultureInfo.InvariantCulture);
        var tasks = new Task[int.Parse(arguments[1])];
        long kept = 0;

        ThreadPool.SetMinThreads(tasks.Length, 1);
        for (int i = 0; i < tasks.Length; i++)
        {
            var leaker = new Leaker();
            leakers.Add(leaker);
            tasks[i] = Task.Run(() => Work(leaker, arguments[0], seconds));
        }
        Task.WaitAll(tasks);
        GC.Collect();
        foreach (Leaker leaker in leakers)
            kept += leaker.Kept;
        Console.WriteLine(kept);
    }
}
