// The usual reasons for a large process. It prints "ready", then obeys each line, "ORDER NUMBER",
// and answers with a number.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

#pragma warning disable 67, 169, 414, 649 // members that are only there to be found

namespace Shop
{
static class Feed
{
    public static event Action Changed;
}

class Cart
{
    readonly byte[] items = new byte[200];

    public void OnChanged() {}
}

class Quote
{
    public readonly long[] Prices = new long[30];
}

class Prices
{
    public readonly Dictionary<int, Quote> Cache = new Dictionary<int, Quote>();
}

class Key
{
}

class Extra
{
    readonly byte[] bytes = new byte[1000];
}

class Slow
{
    static readonly ManualResetEvent never = new ManualResetEvent(false);

    ~Slow()
    {
        never.WaitOne();
    }
}

// A tree of them has the same size at every moment, however it is changed.
class Node
{
    public Node Left, Right;
    public readonly long[] Values = new long[20];

    public static Node Tree(int count) => count == 0 ? null
                                                     : new Node { Left = Tree(count / 2),
                                                                  Right = Tree((count - 1) / 2) };
}

public static class Leaks
{
    const string Secret = "hunter2-is-the-password";
    const int TreeNodes = 100;

    static readonly Prices prices = new Prices();
    static readonly ConditionalWeakTable<Key, Extra> extras =
        new ConditionalWeakTable<Key, Extra>();
    static readonly TaskCompletionSource<int> reply = new TaskCompletionSource<int>();
    static KeyValuePair<string, Key>[] keys;
    static string[] passwords;
    static List<int>[] lists;
    static Node[] trees;
    static object plugin;
    static long stall;
    static volatile object garbage;

    static T[] Many<T>(int count, Func<T> make)
    {
        var all = new T[count];

        for (int i = 0; i < count; i++)
            all[i] = make();
        return all;
    }

    static Key NewKey()
    {
        var key = new Key();

        extras.Add(key, new Extra());
        return key;
    }

    static async Task AwaitReply()
    {
        await reply.Task;
    }

    static void Pin(int count)
    {
        for (int i = 0; i < count; i++)
        {
            GCHandle.Alloc(new byte[100], GCHandleType.Pinned);
            garbage = new byte[2000];
        }
        GC.Collect(1);
    }

    // Among ten times as many blocks that are freed.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void LeakNative(int bytes)
    {
        for (int i = 0; i < 10; i++)
            Borrow(bytes);

        IntPtr block = Marshal.AllocHGlobal(bytes);

        for (int at = 0; at < bytes; at += 4096)
            Marshal.WriteByte(block, at, 1);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Borrow(int bytes)
    {
        Marshal.FreeHGlobal(Marshal.AllocHGlobal(bytes));
    }

    // For that many milliseconds. Returns the bytes that it has leaked.
    static long Native(int ms, int bytes)
    {
        long leaked = 0;

        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < ms; Thread.Sleep(1))
        {
            for (int part = 0; part < 20000; part += bytes, leaked += bytes)
                LeakNative(bytes);
        }
        return leaked;
    }

    static void Mutate(bool collects)
    {
        var random = new Random(1);

        for (long i = 0;; i++)
        {
            trees[random.Next(trees.Length)] = Node.Tree(TreeNodes);
            if (collects && i % 2000 == 0)
                GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, false);
        }
    }

    // The longest time since the last "stall" for which a thread could not run.
    static void Watch()
    {
        for (var watch = Stopwatch.StartNew();; watch.Restart())
        {
            Thread.Sleep(1);
            stall = Math.Max(stall, watch.Elapsed.Ticks * 100);
        }
    }

    static void Unload()
    {
#if NET
        var context = new System.Runtime.Loader.AssemblyLoadContext("plugins", true);

        plugin =
            context.LoadFromAssemblyPath(typeof(Key).Assembly.Location).CreateInstance("Shop.Key");
        context.Unload();
#endif
    }

    static long Obey(string order, int count)
    {
        var watch = Stopwatch.StartNew();

        for (int i = 0; i < count; i++)
        {
            if (order == "subscribe")
                Feed.Changed += new Cart().OnChanged;
            else if (order == "cache")
                prices.Cache[prices.Cache.Count] = new Quote();
            else if (order == "await")
                garbage = AwaitReply();
            else if (order == "finalize")
                garbage = new Slow();
            else if (order == "mutate" || order == "background")
                new Thread(() => Mutate(order == "background")) { IsBackground = true }.Start();
        }
        if (order == "pin")
            Pin(count);
        else if (order == "strings")
            passwords = Many(count, () => new string(Secret.ToCharArray()));
        else if (order == "lists")
            lists = Many(count, () => new List<int>(100) { 1 });
        else if (order == "keys")
            keys = Many(count, () => new KeyValuePair<string, Key>("", NewKey()));
        else if (order == "trees")
            trees = Many(count, () => Node.Tree(TreeNodes));
        else if (order == "watch")
            new Thread(Watch) { IsBackground = true }.Start();
        else if (order == "stall")
            return Interlocked.Exchange(ref stall, 0);
        else if (order == "unload")
            Unload();
        else if (order == "small" || order == "large")
            return Native(count, order == "small" ? 100 : 200000);
        else if (order == "collect" || order == "finalize")
            GC.Collect();
        else if (order == "collections")
            return GC.CollectionCount(0);
        else if (order == "heap")
            return GC.GetTotalMemory(false);
        return watch.Elapsed.Ticks * 100;
    }

    static void Main()
    {
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = (line + " 1").Split(' ');
            long answer = 0;
            // No stack is left pointing into what it makes.
            var thread = new Thread(() => answer = Obey(words[0], int.Parse(words[1])));

            thread.Start();
            thread.Join();
            Console.WriteLine(answer);
        }
    }
}
}
