// Methods whose calls are known by arithmetic. Each argument names a scenario, which prints a
// result that the hooks must not change.
using System;
using System.Diagnostics;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Threading;
using System.Threading.Tasks;

namespace Calls
{
struct Pair
{
    public double Real;
    public long Whole;
}

class Box<T>
{
    public T Held;

    public T Swap(T next)
    {
        T last = Held;
        Held = next;
        return last;
    }
}

class Leaf
{
    public long Value = 1;
}

static class Known
{
    public static int Fib(int n) => n < 2 ? n : Fib(n - 1) + Fib(n - 2);

    public static int Tiny(int n) => n + 1;

    public static long Down(int n, long sum) => n == 0 ? sum : Down(n - 1, sum + n);

    public static bool Even(int n) => n == 0 ? true : Odd(n - 1);

    public static bool Odd(int n) => n == 0 ? false : Even(n - 1);

    public static void Nap()
    {
        long start = Stopwatch.GetTimestamp();
        Thread.Sleep(200);
        Program.InsideNaps += Stopwatch.GetTimestamp() - start;
    }

    public static long Burn(int ms) => Program.Spin(ms);

    public static Pair Mix(long a, long b, long c, long d, long e, long f, double x,
                           double y) => new Pair { Real = x / y, Whole = a + 2 * b + 3 * c + 4 * d +
                                                                         5 * e + 6 * f };

    public static long Loop(int rounds)
    {
        long sum = 0;
        for (int i = 0; i < rounds; i++)
            sum += i % 7;
        return sum;
    }

    public static Leaf Make() => new Leaf();

    public static int Fail(int depth) => depth == 0 ? throw new InvalidOperationException()
                                                    : Fail(depth - 1) + 1;

    public static int Crash(Leaf nothing) => (int)nothing.Value;

    public static void Clean()
    {
        try
        {
            Fail(2);
        }
        finally
        {
            Catch();
        }
    }

    public static void Catch()
    {
        try
        {
            Crash(null);
        }
        catch (NullReferenceException)
        {
            Tiny(0);
        }
    }

    public static void Replace()
    {
        try
        {
            Fail(0);
        }
        finally
        {
            Fail(0);
        }
    }

    // The level of 3 catches for good, and the others pass it on.
    public static void Relay(int level)
    {
        try
        {
            if (level == 0)
                Fail(0);
            Relay(level - 1);
        }
        catch (InvalidOperationException)
        {
            if (level < 3)
                throw;
        }
        Tiny(level);
    }

    public static async Task<int> Later()
    {
        await Task.Delay(1);
        return 1;
    }
}

static class Program
{
    public static long InsideNaps, AroundNaps;
    static Leaf kept;

    // Until it has had that much of a core: a long step of the clock was another thread's.
    public static long Spin(int ms)
    {
        long ticksPerMs = Stopwatch.Frequency / 1000, ran = 0;
        for (long last = Stopwatch.GetTimestamp(), now; ran < ms * ticksPerMs; last = now)
        {
            Thread.SpinWait(50);
            now = Stopwatch.GetTimestamp();
            ran += now - last < ticksPerMs / 10 ? now - last : 0;
        }
        return Math.Sign(ran);
    }

    static void Ignore(Action action)
    {
        try
        {
            action();
        }
        catch (InvalidOperationException)
        {
        }
    }

    static object Fib() => Known.Fib(20);

    static object Sleep()
    {
        Thread.Sleep(1); // so that nothing is compiled during the nap
        long start = Stopwatch.GetTimestamp();
        Known.Nap();
        AroundNaps += Stopwatch.GetTimestamp() - start;
        return Known.Burn(100);
    }

    static object Timed()
    {
        File.WriteAllText("naps", $"{InsideNaps} {AroundNaps} {Stopwatch.Frequency}");
        return 0;
    }

    static object Throw()
    {
        for (int i = 0; i < 100; i++)
        {
            Ignore(Known.Clean);
            Ignore(Known.Replace);
            Known.Relay(4);
        }
        Thread.Sleep(300); // which no call that was left open may get
        return 0;
    }

    static double Round(Box<int> numbers, Box<string> words, int i)
    {
        Pair pair = Known.Mix(i, 2, 3, 4, 5, 6, i, 4);
        return Known.Tiny(i) + Known.Down(3, 0) + (Known.Even(3) ? 1 : 0) + pair.Real + pair.Whole +
               numbers.Swap(i) + words.Swap("ab").Length;
    }

    // 20,000 rounds, with pauses in which .NET compiles what is hot once more.
    static object Hot()
    {
        var numbers = new Box<int>();
        var words = new Box<string> { Held = "" };
        double sum = Known.Loop(2000000);
        for (int i = 0; i < 20000; i++)
        {
            sum += Round(numbers, words, i);
            if (i % 4000 == 100)
                Thread.Sleep(150);
        }
        return sum;
    }

    static object Threads()
    {
        var threads = new Thread[4];
        for (int i = 0; i < threads.Length; i++)
            (threads[i] = new Thread(() => Known.Fib(20))).Start();
        foreach (var thread in threads)
            thread.Join();
        return 0;
    }

    // C# has no explicit tail calls, so these are made at run time: Ping(n) ends in Pong(n - 1),
    // which ends in Ping(n - 2).
    static object Tail()
    {
        var type = AssemblyBuilder
                       .DefineDynamicAssembly(new AssemblyName("Made"), AssemblyBuilderAccess.Run)
                       .DefineDynamicModule("Made")
                       .DefineType("Made.Known", TypeAttributes.Public);
        var methods = Array.ConvertAll(
            new[] { "Ping", "Pong" },
            name => type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static,
                                      typeof(int), new[] { typeof(int) }));
        for (int i = 0; i < 2; i++)
        {
            var code = methods[i].GetILGenerator();
            var more = code.DefineLabel();
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Brtrue, more);
            code.Emit(OpCodes.Ldc_I4_7);
            code.Emit(OpCodes.Ret);
            code.MarkLabel(more);
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldc_I4_1);
            code.Emit(OpCodes.Sub);
            code.Emit(OpCodes.Tailcall);
            code.Emit(OpCodes.Call, methods[1 - i]);
            code.Emit(OpCodes.Ret);
        }
        return type.CreateType().GetMethod("Ping").Invoke(null, new object[] { 999 });
    }

    static object Collect()
    {
        var worker = new Thread(() => Known.Fib(27));
        worker.Start();
        while (!worker.Join(20))
            GC.Collect();
        return 0;
    }

    static object Deep() => Known.Down(6000, 0);

    static object Await() => Known.Later().Result;

    static object Library()
    {
        int sum = 0;
        for (int i = 0; i < 1000; i++)
            sum += new Version(1, i).CompareTo(new Version(1, 500));
        return sum;
    }

    static object Objects()
    {
        for (int round = 0; round < 3; round++)
        {
            for (int i = 0; i < 1000; i++)
                kept = Known.Make();
            GC.Collect();
            Thread.Sleep(300); // for a snapshot that .NET takes afterwards
        }
        return kept.Value;
    }

    static object Busy() => Known.Loop(400000000);

    static void ExitSoon()
    {
        Thread.Sleep(100);
        Environment.Exit(0);
    }

    static object Leave()
    {
        new Thread(ExitSoon).Start();
        Known.Nap();
        return 0;
    }

    // For the benchmark, in nanoseconds for each call.
    static object Time()
    {
        var watch = Stopwatch.StartNew();
        Known.Fib(24);
        return watch.Elapsed.TotalMilliseconds * 1e6 / 150049;
    }

    static void Play(string scenario) =>
        Console.WriteLine(typeof(Program)
                              .GetMethod(scenario, BindingFlags.Static | BindingFlags.NonPublic)
                              .Invoke(null, null));

    static void Main(string[] scenarios)
    {
        foreach (string scenario in scenarios)
            Play(scenario);
        if (scenarios.Length > 0)
            return;
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
            Play(line);
    }
}
}
