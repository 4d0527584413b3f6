// So many threads each allocate, throw, sleep and wait for one lock, until the input ends. Each
// line of it makes the main thread allocate a burst, of which some stays.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Crowd
{
class Ticket
{
    public byte[] Stub = new byte[200];
}

class Turnstile
{
}

class SoldOut : Exception
{
}

static class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    static readonly Turnstile turnstile = new Turnstile();
    static readonly List<Ticket> kept = new List<Ticket>();
    public static object Last;

    [MethodImpl(Apart)]
    static void Buy(int count)
    {
        for (int i = 0; i < count; i++)
            Last = new Ticket();
    }

    [MethodImpl(Apart)]
    static void Refuse() => throw new SoldOut();

    [MethodImpl(Apart)]
    static void Enter()
    {
        lock (turnstile) Thread.Sleep(1);
    }

    static void Visit(int number, int threads)
    {
        var random = new Random(number);

        for (int turn = number;; turn++)
        {
            Thread.Sleep(random.Next(4 * threads));
            Buy(threads > 100 ? 100 : 20);
            Enter();
            try
            {
                if (turn % 8 == 0)
                    Refuse();
            }
            catch (SoldOut)
            {
            }
        }
    }

    [MethodImpl(Apart)]
    static void Rush(int count)
    {
        for (int i = 0; i < count; i++)
        {
            Last = new string('x', 2000);
            if (i % 10 == 0)
                kept.Add(new Ticket());
        }
        Last = new long[100000];
    }

    static void Main(string[] arguments)
    {
        int threads = int.Parse(arguments[0]);

        for (int i = 0; i < threads; i++)
        {
            int number = i;

            new Thread(() => Visit(number, threads), 1 << 18) { Name = $"visitor {number % 3}",
                                                                IsBackground = true }
                .Start();
        }
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line)
        {
            Rush(int.Parse(line));
            GC.Collect();
            Console.WriteLine("done");
        }
    }
}
}
