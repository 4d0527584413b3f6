// A service that is left running. Its arguments are what it does, and for how many seconds:
//   rate MB SECONDS    allocates so many MB a second, by the clock
//   leak MB SECONDS    and keeps them
//   stacks N SECONDS   allocates on ever new stacks, in an order that N picks
//   own N SECONDS      on 256 stacks that no other N has
//   idle 0 SECONDS     only obeys: each line of its input is one of these, or "abort" or "collect"
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Steady
{
public sealed class Parcel
{
    public long A, B, C, D, E, F;
    public Parcel Next;
}

public static class Program
{
    const int ParcelBytes = 16 + 7 * 8;
    static readonly List<byte[]> hoard = new List<byte[]>();
    public static Parcel Last;
    public static byte[] Scrap;
    static Random random;
    static long path;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Make()
    {
        Last = new Parcel();
        return ParcelBytes;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Hoard()
    {
        byte[] block = new byte[20000]; // the leak
        for (int i = 0; i < block.Length; i += 1000)
            block[i] = 1;
        hoard.Add(block);
        return block.Length;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Left(int depth) => Wander(depth) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Right(int depth) => Wander(depth) + 2;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Wander(int depth)
    {
        if (depth == 0)
            return (Scrap = new byte[4000]).Length;
        return (path >> (depth - 1) & 1) == 0 ? Left(depth - 1) : Right(depth - 1);
    }

    static int Follow(long turns, int depth)
    {
        path = turns;
        return Wander(depth);
    }

    static void Pace(Func<int> work, double megabytesPerSecond, double seconds)
    {
        var clock = Stopwatch.StartNew();
        for (long bytes = 0; bytes < seconds * megabytesPerSecond * 1e6; Thread.Sleep(5))
        {
            while (bytes < Math.Min(clock.Elapsed.TotalSeconds, seconds) * megabytesPerSecond * 1e6)
                bytes += work();
        }
    }

    static void Obey(string[] words)
    {
        if (words[0] == "abort")
            Environment.FailFast("on purpose");
        if (words[0] == "collect")
            GC.Collect();
        if (words.Length < 3)
            return;
        int amount = int.Parse(words[1]);
        double seconds = double.Parse(words[2]);
        random = new Random(amount);
        if (words[0] == "stacks")
            Pace(() => Follow((long)random.Next() << 20 ^ random.Next(), 40), 10, seconds);
        else if (words[0] == "own")
            Pace(() => Follow(amount << 8 | random.Next(256), 21), 10, seconds);
        else if (words[0] != "idle")
            Pace(words[0] == "leak" ? (Func<int>)Hoard : Make, amount, seconds);
    }

    static void Main(string[] arguments)
    {
        Console.WriteLine("ready");
        Obey(arguments);
        for (string line; arguments[0] == "idle" && (line = Console.ReadLine()) != null;)
        {
            Obey(line.Split(' '));
            Console.WriteLine("done");
        }
    }
}
}
