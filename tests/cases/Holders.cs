// Locks whose holders are known. It prints "ready", then runs the scenario that each line names,
// such as "Twins monitor", and answers with the nanoseconds of waiting that it caused.
using System;
using System.Collections.Concurrent;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Holders
{
public class Gate
{
    public Action Enter, Exit;

    [DllImport("libc")]
    static extern int pthread_mutex_lock(IntPtr mutex);

    [DllImport("libc")]
    static extern int pthread_mutex_unlock(IntPtr mutex);

    public Gate(string kind)
    {
        if (kind == "monitor")
        {
            var own = new object();

            Enter = () => Monitor.Enter(own);
            Exit = () => Monitor.Exit(own);
        }
        else if (kind == "semaphore")
        {
            var own = new SemaphoreSlim(1);

            Enter = own.Wait;
            Exit = () => own.Release();
        }
        else if (kind == "writer")
        {
            var own = new ReaderWriterLockSlim();

            Enter = own.EnterWriteLock;
            Exit = own.ExitWriteLock;
        }
        else if (kind == "native")
        {
            IntPtr own = Marshal.AllocHGlobal(64);

            Marshal.Copy(new byte[64], 0, own, 64);
            Enter = () => pthread_mutex_lock(own);
            Exit = () => pthread_mutex_unlock(own);
        }
        else
        {
            object own = Activator.CreateInstance(Type.GetType("System.Threading.Lock"));

            Enter = (Action)Delegate.CreateDelegate(typeof(Action), own, "Enter");
            Exit = (Action)Delegate.CreateDelegate(typeof(Action), own, "Exit");
        }
    }
}

public struct Time
{
    public long Seconds, Nanoseconds;
}

public static class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int HoldMs = 40;

    public static object Sink;
    static long steps;
    static bool isMoving;

    [DllImport("libc")]
    static extern int gettid();

    [DllImport("libc")]
    static extern int clock_gettime(int clock, out Time time);

    static long CpuTime()
    {
        Time time;

        clock_gettime(3, out time);
        return time.Seconds * 1000000000 + time.Nanoseconds;
    }

    static long Now() => (long)(Stopwatch.GetTimestamp() * (1e9 / Stopwatch.Frequency));

    static Thread Start(ThreadStart work)
    {
        var thread = new Thread(work) { IsBackground = true };

        thread.Start();
        return thread;
    }

    [MethodImpl(Apart)]
    static void Nap()
    {
        Thread.Sleep(HoldMs); // the holder sleeps
        steps++;
    }

    [MethodImpl(Apart)]
    static void Compute(long ns)
    {
        for (long end = CpuTime() + ns; CpuTime() < end;)
            for (int i = 0; i < 10000; i++)
                steps += i;
    }

    [MethodImpl(Apart)]
    static void Crunch()
    {
        Compute(HoldMs * 1000000L);
        steps++;
    }

    [MethodImpl(Apart)]
    static void Pass(Gate gate)
    {
        gate.Enter();
        gate.Exit();
        steps++;
    }

    // Spinning comes first, and on a busy machine that takes long.
    static void AwaitBlocked(int tid)
    {
        for (int seen = 0; seen < 3; Thread.Sleep(1))
            seen = File.ReadAllText($"/proc/self/task/{tid}/stat").Contains(") S ") ? seen + 1 : 0;
    }

    // This thread does `work` inside the gate while so many others wait. Returns the time that
    // they spent on that.
    static long Round(Gate gate, Action work, int waiters = 1)
    {
        var tids = new BlockingCollection<int>();
        ThreadStart pass = () =>
        {
            tids.Add(gettid());
            Pass(gate);
        };

        gate.Enter();

        Thread[] threads = Enumerable.Repeat(pass, waiters).Select(Start).ToArray();

        for (int i = 0; i < waiters; i++)
            AwaitBlocked(tids.Take());

        long start = Now();

        work();

        long waited = waiters * (Now() - start);

        gate.Exit();
        foreach (Thread thread in threads)
            thread.Join();
        return waited;
    }

    // Two locks of a type, wanted at the same line. Two wait for the first.
    static string Twins(string kind)
    {
        Gate first = null, second = null;
        long napping = 0, crunching = 0;

        ThreadStart open = () =>
        {
            Sink = new byte[5000]; // garbage before the locks, so that a collection moves them
            first = new Gate(kind);
            second = new Gate(kind);
        };

        Start(open).Join();
        for (int i = 0; i < 4; i++)
        {
            napping += Round(first, Nap, 2);
            crunching += Round(second, Crunch);
            if (isMoving)
                GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, true, true);
        }
        return $"[{napping}, {crunching}]";
    }

    [MethodImpl(Apart)]
    static void PassInner(Gate inner)
    {
        Pass(inner);
        steps++;
    }

    // The holder of one lock waits for another, whose holder sleeps.
    static string Nested(string kind)
    {
        Gate outer = new Gate(kind), inner = new Gate(kind);
        var held = new AutoResetEvent(false);
        long waited = 0;

        for (int i = 0; i < 4; i++)
        {
            Thread napper = Start(() =>
                                  {
                                      inner.Enter();
                                      held.Set();
                                      Nap();
                                      Nap();
                                      inner.Exit();
                                  });

            held.WaitOne();
            waited += Round(outer, () => PassInner(inner));
            napper.Join();
        }
        return $"{waited}";
    }

    [MethodImpl(Apart)]
    static void Fetch(Socket socket)
    {
        socket.Receive(new byte[1]);
        steps++;
    }

    static string Reading(string kind)
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        var client = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);

        listener.Start();
        client.Connect(listener.LocalEndpoint);

        Socket server = listener.AcceptSocket();

        Start(() =>
              {
                  Thread.Sleep(5 * HoldMs);
                  server.Send(new byte[1]);
              });
        return $"{Round(new Gate(kind), () => Fetch(client))}";
    }

    // The waiter gives up, so no release wakes it.
    static string GivingUp(string unused)
    {
        var own = new object();
        long waited = 0;
        ThreadStart wait = () =>
        {
            waited -= Now();
            Monitor.TryEnter(own, 3 * HoldMs);
            waited += Now();
        };
        var waiter = new Thread(wait);

        Monitor.Enter(own);
        waiter.Start();
        while (waiter.IsAlive)
            Nap();
        Monitor.Exit(own);
        return $"{waited}";
    }

    static async Task HoldAcrossAwait(SemaphoreSlim semaphore)
    {
        await semaphore.WaitAsync();
        await Task.Delay(5 * HoldMs);
        semaphore.Release();
    }

    static string Awaiting(string unused)
    {
        var semaphore = new SemaphoreSlim(1);
        Task holder = HoldAcrossAwait(semaphore);
        long start = Now();

        semaphore.Wait();

        long waited = Now() - start;

        holder.Wait();
        return $"{waited}";
    }

    [MethodImpl(Apart)]
    static void Inside()
    {
        Compute(2000000);
        steps++;
    }

    [MethodImpl(Apart)]
    static void Outside()
    {
        Compute(3000000);
        steps++;
    }

    // The holder computes for far less than a tick of the clock, and for longer outside the lock.
    static string Brief(string kind)
    {
        var gate = new Gate(kind);
        long waited = 0;

        for (int i = 0; i < 200; i++)
        {
            waited += Round(gate, Inside);
            Outside();
        }
        return $"{waited}";
    }

    static string Many(string kind)
    {
        Gate[] gates = Enumerable.Repeat(kind, 60).Select(each => new Gate(each)).ToArray();

        foreach (Gate gate in gates)
            Round(gate, () => Thread.Sleep(5));
        GC.KeepAlive(gates);
        return "0";
    }

    static void Main()
    {
        Func<string, string>[] scenarios = { Twins,    Nested, Reading, GivingUp,
                                             Awaiting, Brief,  Many };

        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = line.Split(' ');

            isMoving = words.Contains("moving");
            Console.WriteLine(scenarios.First(each => each.Method.Name == words[0])(words.Last()));
        }
    }
}
}
