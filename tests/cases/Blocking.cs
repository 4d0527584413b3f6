// Threads that block in known ways, beside idle ones. Each line is an order, with a JSON answer.
//
// - "block SECONDS": each method of Waits runs on the pool. The answer has the time of each.
// - "flood METHOD N": keeps N work items that call the method queued or running, until "calm".
// - "freeze N": fills a pool of fixed size with blocked items, and queues N more, until "calm".
// - "crowd N": starts N threads that wait for ever.
//
// All but the first answer with the pool's counters, as does any other line.
using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Blocking
{
static class Waits
{
    public static readonly object Ledger = new object();
    public static readonly SemaphoreSlim Gate = new SemaphoreSlim(0);
    public static readonly AutoResetEvent Signal = new AutoResetEvent(false);
    public static Socket Reader;
    static int done; // so that no wait is a tail call

    static async Task<int> Fetch()
    {
        await Task.Delay(40);
        return 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Result()
    {
        done += Fetch().Result; // the result
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Wait()
    {
        Fetch().Wait();
        done++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Sleep()
    {
        Thread.Sleep(40); // the sleep
        done++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Monitor()
    {
        lock (Ledger) done++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Semaphore()
    {
        Gate.Wait();
        done++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Event()
    {
        Signal.WaitOne();
        done++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Read()
    {
        done += Reader.Receive(new byte[1]);
    }

    public static void Spin()
    {
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 20;)
            done++;
    }
}

static class Program
{
    static readonly ManualResetEvent Never = new ManualResetEvent(false);
    static readonly ManualResetEvent Calm = new ManualResetEvent(true);
    static Socket writer;

    static void Start(ThreadStart run) =>
        new Thread(run, 256 << 10) { IsBackground = true }.Start();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Parked()
    {
        while (Never.WaitOne())
        {
        }
    }

    static void Consume()
    {
        foreach (int item in new BlockingCollection<int>().GetConsumingEnumerable())
            Console.WriteLine(item);
    }

    static void Housekeeping()
    {
        while (true)
            Thread.Sleep(100);
    }

    static Action Named(string name) =>
        (Action)Delegate.CreateDelegate(typeof(Action), typeof(Waits).GetMethod(name));

    static string Block(double seconds)
    {
        string[] names = { "Result", "Wait", "Sleep", "Monitor", "Semaphore", "Event", "Read" };
        var clock = new Stopwatch();
        var all = new Barrier(names.Length + 1, delegate
        {
            clock.Start();
        });
        Task<string>[] tasks;

        ThreadPool.SetMinThreads(16, 16);
        lock (Waits.Ledger)
        {
            tasks =
                names.Select(name => Task.Run(() => Repeat(name, all, clock, seconds))).ToArray();
            all.SignalAndWait();
            Thread.Sleep(TimeSpan.FromSeconds(seconds + 0.01));
        }
        Waits.Gate.Release();
        Waits.Signal.Set();
        writer.Send(new byte[1]);
        return "{" + string.Join(",", tasks.Select(task => task.Result)) + "}";
    }

    static string Repeat(string name, Barrier all, Stopwatch clock, double seconds)
    {
        Action wait = Named(name);

        all.SignalAndWait();

        var own = Stopwatch.StartNew();

        do
            wait();
        while (clock.Elapsed.TotalSeconds < seconds);
        return $"\"{name}\":{own.Elapsed.Ticks * 100}";
    }

    static void Flood(Action work)
    {
        ThreadPool.QueueUserWorkItem(delegate {
            if (Calm.WaitOne(0))
                return;
            work();
            Flood(work);
        });
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Frozen(int local)
    {
        for (int i = 0; i < local; i++)
            Task.Run(() =>
                     {}); // to this thread's own queue
        Calm.WaitOne();
        Thread.MemoryBarrier();
    }

    static void Freeze(int queued)
    {
        int size = Environment.ProcessorCount;
        var all = new Barrier(size + 1);

        ThreadPool.SetMinThreads(size, 1);
        ThreadPool.SetMaxThreads(size, 1);
        for (int i = 0; i < size; i++)
            ThreadPool.QueueUserWorkItem(delegate {
                all.SignalAndWait();
                Frozen(5);
            });
        all.SignalAndWait();
        for (int i = 0; i < queued; i++)
            ThreadPool.QueueUserWorkItem(delegate {});
    }

    static string Counters()
    {
#if NET
        return $"{{\"threads\":{ThreadPool.ThreadCount},\"queued\":{ThreadPool.PendingWorkItemCount}}}";
#else
        return "{}";
#endif
    }

    static string Obey(string[] words)
    {
        if (words[0] == "block")
            return Block(double.Parse(words[1]));
        if (words[0] == "calm")
            Calm.Set();
        if (words[0] == "flood" || words[0] == "freeze")
            Calm.Reset();
        if (words[0] == "freeze")
            Freeze(int.Parse(words[1]));
        for (int i = 0; words[0] == "flood" && i < int.Parse(words[2]); i++)
            Flood(Named(words[1]));
        for (int i = 0; words[0] == "crowd" && i < int.Parse(words[1]); i++)
            Start(Parked);
        return Counters();
    }

    static void Main()
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);

        listener.Start();
        writer = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        writer.Connect(listener.LocalEndpoint);
        Waits.Reader = listener.AcceptSocket();
        Start(Parked);
        Start(Consume);
        Start(Housekeeping);
        Waits.Result();
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
            Console.WriteLine(Obey(line.Split(' ')));
    }
}
}
