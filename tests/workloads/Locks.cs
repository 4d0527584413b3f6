// Threads whose waits are known. It prints "ready", then runs the scenario that each line names,
// and answers with figures of its own in JSON.
using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Locks
{
class Account
{
}

public static class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int Rounds = 20;

    public static object Sink;

    [DllImport("libc")]
    static extern int pthread_mutex_lock(IntPtr mutex);

    [DllImport("libc")]
    static extern int pthread_mutex_unlock(IntPtr mutex);

    [DllImport("libc")]
    static extern int gettid();

    static long Now() => (long)(Stopwatch.GetTimestamp() * (1e9 / Stopwatch.Frequency));

    static Thread Start(string name, ThreadStart work)
    {
        var thread = new Thread(work) { Name = name, IsBackground = true };

        thread.Start();
        return thread;
    }

    // In each round this thread holds the lock for so long, while the other waits. Returns that
    // one's own measure of its waits.
    static long Contend(string name, int rounds, int holdMs, Action<Action> hold, Action enter)
    {
        var held = new AutoResetEvent(false);
        var done = new AutoResetEvent(false);
        long waited = 0;
        Thread waiter = Start(name, () =>
                                    {
                                        for (int i = 0; i < rounds; i++)
                                        {
                                            held.WaitOne();
                                            waited -= Now();
                                            enter();
                                            waited += Now();
                                            done.Set();
                                        }
                                    });

        for (int i = 0; i < rounds; i++)
        {
            hold(() =>
                 {
                     held.Set();
                     Thread.Sleep(holdMs);
                 });
            done.WaitOne();
            Sink = new byte[5000]; // garbage before the locks, so that a collection moves them
            if (i % 5 == 2)
                GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, true, true);
        }
        waiter.Join();
        return waited;
    }

    static Account hot, warm;

    [MethodImpl(Apart)]
    static void Deposit()
    {
        lock (hot) Sink = null;
    }

    [MethodImpl(Apart)]
    static void Audit()
    {
        lock (warm) Sink = null;
    }

    static void Open()
    {
        Sink = new byte[5000];
        hot = new Account();
        warm = new Account();
    }

    static string Monitors()
    {
        Start("opener", Open).Join();

        long first = Contend("depositor", Rounds, 30,
                             rest =>
                             { lock (hot) rest(); },
                             Deposit);
        long second = Contend("auditor", Rounds, 10,
                              rest =>
                              { lock (warm) rest(); },
                              Audit);

        return $"[{first}, {second}]";
    }

    static long Contend(Action take, Action leave)
    {
        return Contend("other", 5, 40,
                       rest =>
                       {
                           take();
                           rest();
                           leave();
                       },
                       () =>
                       {
                           take();
                           leave();
                       });
    }

    static string Others()
    {
        var semaphore = new SemaphoreSlim(1);
        var readers = new ReaderWriterLockSlim();
        IntPtr mutex = Marshal.AllocHGlobal(64);
        Type modern = Type.GetType("System.Threading.Lock");
        string more = "";

        Marshal.Copy(new byte[64], 0, mutex, 64);
        if (Environment.Version.Major >= 9)
        {
            object own = Activator.CreateInstance(modern);
            Func<string, Action> method = name =>
                (Action)Delegate.CreateDelegate(typeof(Action), own, name);

            more = $", \"System.Threading.Lock\": {Contend(method("Enter"), method("Exit"))}";
        }
        return "{\"System.Threading.SemaphoreSlim\": " +
               Contend(semaphore.Wait, () => semaphore.Release()) +
               ", \"System.Threading.ReaderWriterLockSlim\": " +
               Contend(readers.EnterWriteLock, readers.ExitWriteLock) + ", \"native mutex\": " +
               Contend(() => pthread_mutex_lock(mutex), () => pthread_mutex_unlock(mutex)) + more +
               "}";
    }

    // Idle threads of the pool and of a queue, and a lock that nobody else wants.
    static string Calm()
    {
        var queue = new BlockingCollection<int>();
        var own = new Account();

        Start("consumer", () => queue.Take());
        for (int i = 0; i < 10; i++)
        {
            ThreadPool.QueueUserWorkItem(
                _ => Sink = null);
            Thread.Sleep(30);
            for (int j = 0; j < 100000; j++)
                lock (own) Sink = own;
        }
        return "0";
    }

    [MethodImpl(Apart)]
    static void Forever()
    {
        new ManualResetEvent(false).WaitOne();
    }

    static string Idle()
    {
        Start("idler", Forever);
        Thread.Sleep(100);
        return "0";
    }

    [MethodImpl(Apart)]
    static void Nap()
    {
        Thread.Sleep(20);
    }

    // It computes and sleeps by turns, and answers with its id and the kernel's account of it.
    static string Work()
    {
        string answer = null;

        Start(
            "worker",
            () =>
            {
                for (int i = 0; i < 25; i++)
                {
                    for (long end = Now() + 20000000; Now() < end;)
                        Sink = null;
                    Nap();
                }
                answer =
                    $"[{gettid()}, {File.ReadAllText("/proc/thread-self/schedstat").Split(' ')[0]}]";
            })
            .Join();
        return answer;
    }

    static string Collect()
    {
        bool isOver = false;
        Thread spinner = Start("spinner", () =>
                                          {
                                              while (!Volatile.Read(ref isOver))
                                                  Sink = new object();
                                          });

        for (int i = 0; i < 50; i++)
        {
            Thread.Sleep(2);
            GC.Collect();
        }
        Volatile.Write(ref isOver, true);
        spinner.Join();
        return "0";
    }

    // Two threads wake each other for a second. It answers with the rounds.
    static string Rally()
    {
        var ping = new AutoResetEvent(false);
        var pong = new AutoResetEvent(false);
        long rounds = 0;
        bool isOver = false;
        Thread other = Start("pong", () =>
                                     {
                                         while (ping.WaitOne() && !Volatile.Read(ref isOver))
                                             pong.Set();
                                     });

        for (long end = Now() + 1000000000; Now() < end; rounds++)
        {
            ping.Set();
            pong.WaitOne();
        }
        Volatile.Write(ref isOver, true);
        ping.Set();
        other.Join();
        return $"{rounds}";
    }

    // How often it could take a free lock in a second.
    static string Free()
    {
        var own = new Account();
        long count = 0;

        for (long end = Now() + 1000000000; Now() < end; count += 10000)
            for (int i = 0; i < 10000; i++)
                lock (own) Sink = null;
        return $"{count}";
    }

    static string Run(string name)
    {
        MethodInfo method =
            typeof(Program).GetMethod(name, BindingFlags.Static | BindingFlags.NonPublic);

        return ((Func<string>)Delegate.CreateDelegate(typeof(Func<string>), method))();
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
