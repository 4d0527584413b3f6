// Collections, lifetimes, throws and compilations with known answers. It prints "ready", then runs
// the scenario that each line names, and answers with a number. Arguments are run at once instead.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Costs
{
class Kept
{
    public long Number;
}

class Dropped
{
    public long Number;
}

class Request
{
    public Request Next;
    public long Number;
}

class Refused : Exception
{
}

public static class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    static readonly List<Kept> kept = new List<Kept>(50000);
    static readonly List<long[]> tables = new List<long[]>();
    static readonly List<Request> leaked = new List<Request>();
    static Dropped[] recent = new Dropped[30000];
    static readonly Request[] sessions = new Request[2000];
    static readonly byte[][] ballast = new byte[2000][]; // .NET blocks for a small heap
    public static object Sink;

    // No stack may point at an object that is meant to die, so they are made on a thread that ends.
    static void OnAThread(ThreadStart work)
    {
        var thread = new Thread(work);

        thread.Start();
        thread.Join();
    }

    [MethodImpl(Apart)]
    static void Keep()
    {
        kept.Add(new Kept { Number = kept.Count });
    }

    // Each stays for a while, so that it is promoted among those that are kept, and leaves a hole.
    [MethodImpl(Apart)]
    static void Drop(int number)
    {
        recent[number % recent.Length] = new Dropped { Number = number };
    }

    // Every other table is dropped too.
    [MethodImpl(Apart)]
    static void Tabulate()
    {
        Sink = new long[20000];
        tables.Add(new long[20000]);
        Sink = null;
    }

    static void Compact()
    {
        GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
        GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, true, true);
    }

    static void InBackground()
    {
#if NET
        GC.Collect(2, GCCollectionMode.Forced, false);
#else
        // Mono's forced collections block. Large objects bring on a concurrent one.
        for (int before = GC.CollectionCount(1); GC.CollectionCount(1) == before;)
            Sink = new byte[1 << 20];
#endif
    }

    static void KeepAndDrop()
    {
        for (int i = 0; i < 1000000; i++)
        {
            Drop(i);
            if (i % 20 == 0)
                Keep();
            if (i % 50000 == 0)
                Tabulate();
            if (i % 300000 == 299999)
                Compact();
            else if (i % 300000 == 149999)
                InBackground();
            else if (i % 25000 == 24999)
                GC.Collect(i / 25000 % 3 / 2);
        }
        recent = new Dropped[recent.Length];
    }

    static long Churn()
    {
        for (int i = 0; i < ballast.Length; i++)
            ballast[i] = new byte[4000];
        OnAThread(KeepAndDrop);
        Compact();
        Compact();
        return kept.Count;
    }

    static long Release()
    {
        OnAThread(() => kept.RemoveRange(20000, kept.Count - 20000));
        Compact();
        return kept.Count;
    }

    [MethodImpl(Apart)]
    static void Leak(int number)
    {
        leaked.Add(new Request { Number = number });
    }

    [MethodImpl(Apart)]
    static void Handle(int number)
    {
        sessions[number % sessions.Length] = new Request { Number = number, Next = null };
    }

    // For five seconds. One allocation in a hundred is never let go.
    static long Serve()
    {
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 5000; Thread.Sleep(1))
        {
            for (int i = 0; i < 4000; i++)
            {
                if (i % 100 == 0)
                    Leak(i);
                else
                    Handle(i);
            }
        }
        return leaked.Count;
    }

    // For a second, with some computing between allocations. It answers with the rounds done.
    static long Work()
    {
        long rounds = 0, noise = 1;

        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 1000; rounds++)
        {
            for (int i = 0; i < 4000; i++)
            {
                for (int step = 0; step < 100; step++)
                    noise = noise * 6364136223846793005 + step;
                Handle(i + (int)(noise & 1));
            }
        }
        return rounds;
    }

    [MethodImpl(Apart)]
    static long ForceYoung()
    {
        GC.Collect(0);
        return GC.CollectionCount(0);
    }

    [MethodImpl(Apart)]
    static long ForceFull()
    {
        GC.Collect();
#if NET
        return GC.GetGCMemoryInfo().HeapSizeBytes;
#else
        return GC.GetTotalMemory(false);
#endif
    }

    [MethodImpl(Apart)]
    static long Litter()
    {
        int before = GC.CollectionCount(0);

        while (GC.CollectionCount(0) < before + 3)
            Sink = new byte[1000];
        return GC.CollectionCount(0) - before;
    }

    static long Large()
    {
        for (int i = 0; i < 20; i++)
            Tabulate();
        return 40;
    }

    static long Count0() => GC.CollectionCount(0);
    static long Count1() => GC.CollectionCount(1);

    [MethodImpl(Apart)]
    static void Refuse()
    {
        if (Sink != kept)
            throw new Refused();
    }

    [MethodImpl(Apart)]
    static void Fail(int kind)
    {
        if (kind < 7)
            Refuse();
        else if (kind < 9)
            Sink = int.Parse("no number");
        else
            Sink = sessions[0].Next.Next;
    }

    // Of each ten, seven are its own, two the class library's and one the processor's.
    static long Throw()
    {
        int caught = 0;

        for (int i = 0; i < 1000; i++)
        {
            try
            {
                Fail(i % 10);
            }
            catch (Exception)
            {
                caught++;
            }
        }
        return caught;
    }

    [MethodImpl(Apart)]
    static void PassOn()
    {
        try
        {
            Refuse();
        }
        catch (Refused)
        {
            throw;
        }
        finally
        {
            Sink = null;
        }
    }

    static long Rethrow()
    {
        for (int i = 0; i < 100; i++)
        {
            try
            {
                PassOn();
            }
            catch (Refused)
            {
            }
        }
        return 200;
    }

    [MethodImpl(Apart)]
    static void RunEmitted(string name, Type element)
    {
        var method = new DynamicMethod(name, null, null, typeof(Program));
        ILGenerator code = method.GetILGenerator();

        code.Emit(OpCodes.Ldc_I4, 100000);
        code.Emit(OpCodes.Newarr, element);
        code.Emit(OpCodes.Stsfld, typeof(Program).GetField("Sink"));
        code.Emit(OpCodes.Ret);
        ((Action)method.CreateDelegate(typeof(Action)))();
    }

    // Each is freed before the next but one is made. Even ones allocate shorts, and odd ones ints.
    static long Emit()
    {
        for (int i = 0; i < 200; i++)
        {
            RunEmitted("Emitted" + i, i % 2 == 0 ? typeof(short) : typeof(int));
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        return 200;
    }

    static long Compile()
    {
        for (int i = 0; i < 1000; i++)
        {
            var method = new DynamicMethod("Empty", null, null, typeof(Program));

            method.GetILGenerator().Emit(OpCodes.Ret);
            ((Action)method.CreateDelegate(typeof(Action)))();
        }
        return 1000;
    }

    static long Compiled()
    {
#if NET
        return JitInfo.GetCompiledMethodCount();
#else
        return 0;
#endif
    }

    static long Run(string name)
    {
        MethodInfo method =
            typeof(Program).GetMethod(name, BindingFlags.Static | BindingFlags.NonPublic);

        return ((Func<long>)Delegate.CreateDelegate(typeof(Func<long>), method))();
    }

    static void Main(string[] arguments)
    {
        foreach (string name in arguments)
            Console.WriteLine(Run(name));
        if (arguments.Length > 0)
            return;
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
            Console.WriteLine(Run(line));
    }
}
}
