// CPU use with known answers. It prints "ready", then obeys lines "SCENARIO SECONDS", and answers
// each with the rounds that it did. With arguments, it obeys those once and exits.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Known
{
interface IShape
{
    long Area(long scale);
}

class Shape<T> : IShape
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public long Area(long scale)
    {
        return Spin.Tiny(scale) + 1;
    }
}

static class Spin
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int Steps = 20000;
    static readonly long Tenth = Stopwatch.Frequency * 137 / 100000; // out of step with any clock
    static readonly IShape[] Shapes = { new Shape<int>(), new Shape<long>(), new Shape<string>() };
    public static long Sum;
    public static object Kept;

    [MethodImpl(Apart)]
    static long Sixty(long x)
    {
        for (int i = 0; i < Steps; i++)
            x = x * 31 + i;
        return x;
    }

    [MethodImpl(Apart)]
    static long Thirty(long x)
    {
        for (int i = 0; i < Steps; i++)
            x = x * 33 + i;
        return x;
    }

    [MethodImpl(Apart)]
    static long Ten(long x)
    {
        for (int i = 0; i < Steps; i++)
            x = x * 37 + i;
        return x;
    }

    [MethodImpl(Apart)]
    static void CallsSixty(long end)
    {
        while (Stopwatch.GetTimestamp() < end)
            Sum = Sixty(Sum);
    }

    [MethodImpl(Apart)]
    static void CallsThirty(long end)
    {
        while (Stopwatch.GetTimestamp() < end)
            Sum = Thirty(Sum);
    }

    [MethodImpl(Apart)]
    static void CallsTen(long end)
    {
        while (Stopwatch.GetTimestamp() < end)
            Sum = Ten(Sum);
    }

    [MethodImpl(Apart)]
    static void Shares()
    {
        long start = Stopwatch.GetTimestamp();

        CallsSixty(start + 6 * Tenth);
        CallsThirty(start + 9 * Tenth);
        CallsTen(start + 10 * Tenth);
        Sum++;
    }

    [MethodImpl(Apart)]
    public static long Tiny(long x)
    {
        return x + 1;
    }

    [MethodImpl(Apart)]
    static long Dispatch(int i, long a, long b)
    {
        Kept = Shapes[i % 3];
        return Shapes[i % 3].Area(a) * Shapes[(i + 1) % 3].Area(b) + a + b;
    }

    // Nearly all its instructions are prologues, epilogues, stubs and write barriers.
    [MethodImpl(Apart)]
    static void Calls()
    {
        for (int i = 0; i < Steps; i++)
            Sum = Dispatch(i, Sum, i);
    }

    // Mostly the runtime's own code: allocating, collecting, throwing and reading the clock.
    [MethodImpl(Apart)]
    static void Runtime()
    {
        for (int i = 0; i < 1000; i++)
            Kept = new string('x', 100 + (int)(Stopwatch.GetTimestamp() % 1000));
        try
        {
            Sum += (Kept as Array).Length;
        }
        catch (NullReferenceException)
        {
            Sum = Ten(Sum);
        }
    }

    [MethodImpl(Apart)]
    static long Obey(string[] words)
    {
        var clock = Stopwatch.StartNew();
        double seconds = double.Parse(words[1], CultureInfo.InvariantCulture);
        long rounds = 0;

        for (; clock.Elapsed.TotalSeconds < seconds; rounds++)
        {
            if (words[0] == "shares")
                Shares();
            else if (words[0] == "steady")
                Sum = Sixty(Sum);
            else if (words[0] == "calls")
                Calls();
            else
                Runtime();
        }
        return rounds;
    }

    static void Main(string[] arguments)
    {
        new Thread(() => Thread.Sleep(Timeout.Infinite)) { Name = "Sleeper", IsBackground = true }
            .Start();
        Console.WriteLine(arguments.Length > 0 ? $"{Obey(arguments)}" : "ready");
        for (string line; arguments.Length == 0 && (line = Console.ReadLine()) != null;)
            Console.WriteLine(Obey(line.Split(' ')));
    }
}
}
