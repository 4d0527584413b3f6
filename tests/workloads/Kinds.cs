// Every kind of object, beside the runtime's own count of their bytes. It greets with the kinds.
//   old KIND, new KIND   makes them on the main thread or a new one, and answers with their bytes
//   flood N              makes N objects under 12 frames, and answers with nanoseconds for each
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Known
{
class Plain
{
    public long A, B;
}

class Finalizable
{
    ~Finalizable()
    {
        Kinds.Kept = null;
    }
}

struct Point
{
    public long X, Y;
}

// Keeps its continuation, so that an async method is left and resumed on one thread.
class Gate : INotifyCompletion
{
    public Action Next;
    public bool IsCompleted => false;
    public Gate GetAwaiter() => this;
    public void OnCompleted(Action next) => Next = next;

    public void GetResult() {}
}

static class Kinds
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int Rounds = 2000;
    public static object Kept;
    static int calls;
    static readonly Gate gate = new Gate();

    static async Task Resumed(int i)
    {
        await gate;
        calls += i;
    }

    static readonly Dictionary<string, Action<int>> Makers = new Dictionary<string, Action<int>>();

    static Kinds()
    {
        Makers["Objects"] = i => Kept = new Plain { A = i, B = i };
        Makers["Values"] = i => Kept = new short[i % 300];
        Makers["References"] = i => Kept = new Plain[i % 70];
        Makers["Rank2"] = i => Kept = new int[i % 5, 3];
        Makers["Rank3"] = i => Kept = new byte[i % 3, 5, 7];
        Makers["Rank32"] = i => Kept = Array.CreateInstance(typeof(byte), new int[1 + i % 32]);
        Makers["Strings"] = i => Kept = new string('x', i % 100);
        Makers["Boxes"] = i => Kept = new Point { X = i, Y = i };
        Makers["Closures"] = i => Kept = (Func<int>)(() => i);
        Makers["Finalizable"] = i => Kept = new Finalizable();
        Makers["Large"] = i => Kept = new byte[i % 50 == 0 ? 100001 + i : 9001];
        Makers["Library"] = i => Kept = string.Join(",", new List<int> { i, 1, 2, 3, 4 });
        Makers["Async"] = i =>
        {
            Kept = Resumed(i);
            gate.Next();
        };
#if NET
        Makers["Pinned"] = i => Kept = GC.AllocateArray<byte>(1 + i % 500, pinned: true);
#endif
    }

    [MethodImpl(Apart)]
    static void Measured(Action<int> make)
    {
        for (int i = 0; i < Rounds; i++)
            make(i);
    }

    static void Measure(string kind)
    {
        Action<int> make = Makers[kind];
        long before = GC.GetAllocatedBytesForCurrentThread();

        Measured(make);
        Console.WriteLine(GC.GetAllocatedBytesForCurrentThread() - before);
    }

    [MethodImpl(Apart)]
    static void Flood(int depth, long count)
    {
        if (depth > 1)
            Flood(depth - 1, count);
        for (long i = 0; depth == 1 && i < count; i++)
            Kept = new Plain();
        calls++;
    }

    static void Main()
    {
        // Compiling these allocates on Mono, which would count as part of the first kind.
        Measured(i => calls++);
        GC.GetAllocatedBytesForCurrentThread();
        Console.WriteLine(string.Join(" ", Makers.Keys));
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = line.Split(' ');

            if (words[0] == "flood")
            {
                long count = long.Parse(words[1]);
                var watch = Stopwatch.StartNew();

                Flood(11, count);
                Console.WriteLine((long)(watch.Elapsed.TotalMilliseconds * 1e6 / count));
            }
            else if (words[0] == "new")
            {
                var thread = new Thread(() => Measure(words[1]));

                thread.Start();
                thread.Join();
            }
            else
            {
                Measure(words[1]);
            }
        }
    }
}
}
