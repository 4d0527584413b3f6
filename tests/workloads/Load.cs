// Allocation with known answers. It prints "ready", then obeys lines "SCENARIO SECONDS [SPIN]" or
// "SCENARIO ROUNDSr [SPIN]", and answers each with one line of JSON: how often it called each Make
// method, and what the runtime itself counted.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

#pragma warning disable 649 // most fields are only there for their size

namespace Known
{
class Small
{
    public long A;
}

class Medium
{
    public long A, B, C, D, E, F;
}

class Big
{
    public long A, B, C, D, E, F, G, H, I, J, K, L, M, N;
}

// One thread's part of a scenario.
class Worker
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    public long Smalls, Mediums, Bigs, Texts, Blocks, Tables, Bytes;
    public int Spin;
    public object Kept;
    public long Sum;
    object[] window;

    [MethodImpl(Apart)]
    void MakeSmall()
    {
        Kept = new Small { A = ++Smalls };
    }

    [MethodImpl(Apart)]
    void MakeMedium()
    {
        Kept = new Medium { A = ++Mediums };
    }

    [MethodImpl(Apart)]
    void MakeBig()
    {
        Kept = new Big { A = ++Bigs };
    }

    [MethodImpl(Apart)]
    void MakeText()
    {
        Kept = new string('x', 37);
        Texts++;
    }

    [MethodImpl(Apart)]
    void MakeBlock()
    {
        Kept = new byte[3000];
        Blocks++;
    }

    [MethodImpl(Apart)]
    void MakeTable()
    {
        Kept = new long[12500];
        Tables++;
    }

    [MethodImpl(Apart)]
    void Think(int steps)
    {
        long x = Sum;
        for (int i = 0; i < steps; i++)
            x = x * 31 + i;
        Sum = x;
    }

    // Objects, strings, and arrays of both sizes, in a fixed cycle.
    public void Cycle()
    {
        for (int block = 0; block < 32; block++)
        {
            for (int i = 0; i < 64; i++)
            {
                MakeSmall();
                MakeMedium();
                MakeText();
                Think(Spin);
            }
            MakeBlock();
        }
        MakeTable();
    }

    public void Plain()
    {
        for (int i = 0; i < 1000; i++)
        {
            MakeSmall();
            MakeMedium();
            Think(Spin);
        }
    }

    [MethodImpl(Apart)]
    void ShortArray()
    {
        Kept = new byte[40];
    }

    [MethodImpl(Apart)]
    void LongArray()
    {
        Kept = new byte[184];
    }

    // One type from two sites, in two sizes.
    public void TwoLengths()
    {
        for (int i = 0; i < 500; i++)
        {
            ShortArray();
            LongArray();
            Think(Spin);
        }
    }

    public void Fast()
    {
        for (int i = 0; i < 10000; i++)
            MakeMedium();
    }

    public void Slow()
    {
        for (int i = 0; i < 1000; i++)
        {
            MakeBig();
            Think(Spin);
        }
    }

    // Phases of some milliseconds, at rates that differ tenfold.
    public void Phases()
    {
        for (int i = 0; i < 30; i++)
            Fast();
        for (int i = 0; i < 50; i++)
            Slow();
    }

    public void Bursts()
    {
        Plain();
        Thread.Sleep(2);
    }

    // Objects that live for a while, so that every generation is collected.
    public void Retain()
    {
        window = window ?? new object[400000];
        for (int i = 0; i < 1000; i++)
        {
            MakeMedium();
            window[Mediums % window.Length] = Kept;
        }
        MakeTable();
    }

    public void Few(ManualResetEventSlim go)
    {
        MakeSmall();
        go.Wait();
        MakeMedium();
        MakeBig();
    }

    public void Large()
    {
        MakeTable();
        Think(Spin);
    }
}

static class Load
{
    static readonly List<Worker> Workers = new List<Worker>();
    static long rounds;
    static double seconds;
    static int spin;

    static void Work(Action<Worker> round, long limit, Stopwatch clock)
    {
        var worker = new Worker { Spin = spin };
        long before = GC.GetAllocatedBytesForCurrentThread();

        for (long done = 0; done < limit && clock.Elapsed.TotalSeconds < seconds; done++)
            round(worker);
        worker.Bytes = GC.GetAllocatedBytesForCurrentThread() - before;
        lock (Workers) Workers.Add(worker);
    }

    static void OnThreads(long limit, Stopwatch clock, params Action<Worker>[] parts)
    {
        var threads = parts.Select(part => new Thread(() => Work(part, limit, clock))).ToList();

        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    static Action<Worker>[] Times(int count, Action<Worker> part)
    {
        return Enumerable.Repeat(part, count).ToArray();
    }

    // Runs the command in the variable CHILD, from a thread other than the first.
    static void Spawn()
    {
        string[] words = Environment.GetEnvironmentVariable("CHILD").Split(new[] { ' ' }, 2);
        var start = new ProcessStartInfo(words[0], words[1]) { UseShellExecute = false };
        var thread = new Thread(() => Process.Start(start).WaitForExit());

        thread.Start();
        thread.Join();
    }

    [DllImport("libc")]
    static extern int fork();

    [DllImport("libc")]
    static extern int waitpid(int pid, out int status, int options);

    [DllImport("libc")]
    static extern void _exit(int code);

    [DllImport("libc")]
    static extern int execv(string path, string[] arguments);

    // The child inherits the probes' breakpoints, and runs into them. Only Mono survives a fork.
    static void Fork()
    {
        var worker = new Worker();

        worker.Plain();
        Workers.Add(worker);
        GC.Collect(); // the child has no collector
        int pid = fork();
        if (pid == 0)
        {
            worker.Plain();
            _exit(worker.Smalls == 2000 ? 0 : 1);
        }
        if (waitpid(pid, out int status, 0) != pid || status != 0)
            throw new Exception($"the child ended with {status}");
    }

    // All of them are alive at once, and each makes one object of three types.
    static void Crowd()
    {
        var go = new ManualResetEventSlim();
        var workers = Enumerable.Range(0, (int)rounds)
                          .Select(
                              _ => new Worker())
                          .ToList();
        var threads =
            workers.Select(worker => new Thread(() => worker.Few(go), 256 << 10)).ToList();

        threads.ForEach(thread => thread.Start());
        go.Set();
        threads.ForEach(thread => thread.Join());
        Workers.AddRange(workers);
    }

    // What the runtime has counted so far.
    static Dictionary<string, long> Counters()
    {
        var counters = new Dictionary<string, long>();

        for (int generation = 0; generation <= GC.MaxGeneration; generation++)
            counters[$"gc{generation}"] = GC.CollectionCount(generation);
#if NET
        counters["gc_background"] = GC.GetGCMemoryInfo(GCKind.Background).Index;
        counters["gc_pause_ns"] = GC.GetTotalPauseDuration().Ticks * 100;
#endif
        return counters;
    }

    static void Run(string scenario)
    {
        var clock = Stopwatch.StartNew();
        var scenarios = new Dictionary<string, Action<Worker>[]> {
            { "cycle", Times(2, worker => worker.Cycle()) },
            { "plain", Times(1, worker => worker.Plain()) },
            { "lengths", Times(1, worker => worker.TwoLengths()) },
            { "phases", Times(1, worker => worker.Phases()) },
            { "bursts", Times(16, worker => worker.Bursts()) },
            { "large", Times(1, worker => worker.Large()) },
            { "retain", Times(1, worker => worker.Retain()) },
            { "unequal",
              new Action<Worker>[] { worker => worker.Fast(), worker => worker.Slow() } },
        };

        if (scenario == "collect")
            for (int i = 0; i < rounds; i++)
                GC.Collect();
        else if (scenario == "spawn")
            Spawn();
        else if (scenario == "fork")
            Fork();
        else if (scenario == "exec")
            execv("/bin/sh", new[] { "sh", "-c", "echo replaced; read line; echo $line", null });
        else if (scenario == "crowd")
            Crowd();
        else if (scenario == "churn")
            while (clock.Elapsed.TotalSeconds < seconds)
                OnThreads(20, clock, Times(2, worker => worker.Plain()));
        else
            OnThreads(rounds, clock, scenarios[scenario]);
    }

    static string Obey(string[] words)
    {
        bool inRounds = words[1].EndsWith("r");
        Dictionary<string, long> before = Counters();

        rounds = inRounds ? long.Parse(words[1].TrimEnd('r')) : long.MaxValue;
        seconds = inRounds ? double.MaxValue : double.Parse(words[1], CultureInfo.InvariantCulture);
        spin = words.Length > 2 ? int.Parse(words[2]) : 0;
        Workers.Clear();
        Run(words[0]);
        return $"{{\"MakeSmall\": {Workers.Sum(w => w.Smalls)}, " +
               $"\"MakeMedium\": {Workers.Sum(w => w.Mediums)}, " +
               $"\"MakeBig\": {Workers.Sum(w => w.Bigs)}, " +
               $"\"MakeText\": {Workers.Sum(w => w.Texts)}, " +
               $"\"MakeBlock\": {Workers.Sum(w => w.Blocks)}, " +
               $"\"MakeTable\": {Workers.Sum(w => w.Tables)}, " +
               string.Concat(Counters().Select(n => $"\"{n.Key}\": {n.Value - before[n.Key]}, ")) +
               $"\"bytes\": {Workers.Sum(w => w.Bytes)}, \"sum\": {Workers.Sum(w => w.Sum % 1000)}}}";
    }

    // With arguments, it obeys those once and exits.
    static void Main(string[] arguments)
    {
        if (arguments.Length > 0)
        {
            Console.WriteLine(Obey(arguments));
            return;
        }
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
            Console.WriteLine(Obey(line.Split(' ')));
    }
}
}
