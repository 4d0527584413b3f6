// One type from SITES methods in a regular loop, on THREADS threads for SECONDS. With a FILLER of
// more than 0 bytes, an array follows the first. It prints how many objects each method made.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Threading;

class Order
{
    public long Price, Size;
}

class Trader
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    public volatile object Sink;
    public long State = 1;

    [MethodImpl(Apart)]
    void Site0() => Sink = new Order { Price = 0, Size = State };

    [MethodImpl(Apart)]
    void Site1() => Sink = new Order { Price = 1 };

    [MethodImpl(Apart)]
    void Site2() => Sink = new Order { Price = 2 };

    [MethodImpl(Apart)]
    void Site3() => Sink = new Order { Price = 3 };

    [MethodImpl(Apart)]
    void Site4() => Sink = new Order { Price = 4 };

    [MethodImpl(Apart)]
    public void Turn(int sites, int filler)
    {
        Site0();
        if (filler > 0)
            Sink = new byte[filler];
        Site1();
        if (sites > 2)
            Site2();
        if (sites > 3)
            Site3();
        if (sites > 4)
            Site4();
        long state = State;
        for (int i = 0; i < 300; i++)
            state = state * state + 12345;
        State = state;
    }
}

static class LockStep
{
    static long turns;

    static void Work(int sites, int filler, double seconds)
    {
        var trader = new Trader();

        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
        {
            for (int i = 0; i < 1000; i++)
                trader.Turn(sites, filler);
            Interlocked.Add(ref turns, 1000);
        }
    }

    // SITES FILLER THREADS SECONDS
    static void Main(string[] arguments)
    {
        double[] numbers =
            Array.ConvertAll(arguments, text => double.Parse(text, CultureInfo.InvariantCulture));
        var threads = new Thread[numbers[2] > 1 ? (int)numbers[2] : 0];

        for (int i = 0; i < threads.Length; i++)
            (threads[i] = new Thread(() => Work((int)numbers[0], (int)numbers[1], numbers[3])))
                .Start();
        if (threads.Length == 0)
            Work((int)numbers[0], (int)numbers[1], numbers[3]);
        foreach (Thread thread in threads)
            thread.Join();
        Console.WriteLine(turns);
    }
}
