// Known call chains and known type names. It prints "ready", then runs the scenario that each line
// names, and answers "done". Nothing here is compiled before its scenario is asked for.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop
{
class Leaf
{
}

struct Point
{
    public int X { get; set; }
}

class Größe名前
{
}

class Cart
{
    public class Line
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public Line()
        {
            Chains.Allocate();
        }
    }
}

class Box<T>
{
    public class Lid<U>
    {
    }

    public class Label
    {
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Fill<V>()
    {
        Chains.Allocate();
    }
}

class ByAllocating : IComparer<object>
{
    public int Compare(object a, object b)
    {
        Chains.Allocate();
        return 0;
    }
}

public class Guest : MarshalByRefObject
{
    class First
    {
    }

    class Second
    {
        public long A { get; set; }
    }

    public void MakeFirst()
    {
        for (int i = 0; i < Chains.Objects; i++)
            Chains.Kept = new First();
    }

    public void MakeSecond()
    {
        for (int i = 0; i < Chains.Objects; i++)
            Chains.Kept = new Second();
    }
}

public static class Chains
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    public const int Objects = 50000;
    public static object Kept;
    static int calls;
    static Action dynamicMethod; // the runtime frees its code with it

    [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
    delegate int Callback();

    [DllImport("callback")]
    static extern int native_outer(Callback callback);

    [MethodImpl(Apart)]
    public static void Allocate()
    {
        for (int i = 0; i < Objects; i++)
            Kept = new Leaf();
    }

    [MethodImpl(Apart)]
    static void Inner()
    {
        Allocate();
        calls++;
    }

    [MethodImpl(Apart)]
    static void Plain()
    {
        Inner();
        calls++;
    }

    [MethodImpl(Apart)]
    static void Recurse(int depth)
    {
        if (depth > 1)
            Recurse(depth - 1);
        else
            Allocate();
        calls++;
    }

    static void Deep()
    {
        Recurse(1000);
    }

    static void TooDeep()
    {
        Recurse(30000);
    }

    // Most pages of the native frame are never touched.
    static void Sparse()
    {
        NativeWithHole(FromNative);
    }

    [DllImport("callback", EntryPoint = "native_with_hole")]
    static extern int NativeWithHole(Callback callback);

    [MethodImpl(Apart)]
    static int FromNative()
    {
        Allocate();
        return 1;
    }

    static void Native()
    {
        native_outer(FromNative);
    }

    static void Constructor()
    {
        Kept = new Cart.Line();
    }

    static void Generic()
    {
        new Box<string>().Fill<object>();
        new Box<int>().Fill<Point>();
    }

    // The class library is compiled ahead of time.
    static void Library()
    {
        new List<object> { null }.BinarySearch(null, new ByAllocating());
    }

    [MethodImpl(Apart)]
    static void Throw()
    {
        throw new InvalidOperationException();
    }

    static void Catch()
    {
        try
        {
            Throw();
        }
        catch (InvalidOperationException)
        {
            Allocate();
        }
    }

    [MethodImpl(Apart)]
    static void Unwound()
    {
        try
        {
            Throw();
        }
        finally
        {
            Allocate();
        }
    }

    static void Finally()
    {
        try
        {
            Unwound();
        }
        catch (InvalidOperationException)
        {
            calls++;
        }
    }

    [MethodImpl(Apart)]
    static int Dereference(string text)
    {
        return text.Length;
    }

    // The runtime makes each exception after a signal.
    static void Fault()
    {
        for (int i = 0; i < 5000; i++)
        {
            try
            {
                calls += Dereference(null);
            }
            catch (NullReferenceException)
            {
                calls++;
            }
        }
    }

    static void OnThread()
    {
        var thread = new Thread(Plain);

        thread.Start();
        thread.Join();
    }

    // The runtime's frames under a pool's thread realign the stack.
    static void Pooled()
    {
        var done = new ManualResetEvent(false);

        ThreadPool.UnsafeQueueUserWorkItem(RunPooled, done);
        done.WaitOne();
    }

    static void RunPooled(object done)
    {
        Allocate();
        ((ManualResetEvent)done).Set();
    }

    [MethodImpl(Apart)]
    static void RunDynamic(string name)
    {
        var method = new DynamicMethod(name, null, null, typeof(Chains));
        ILGenerator code = method.GetILGenerator();

        code.Emit(OpCodes.Call, typeof(Chains).GetMethod("Allocate"));
        code.Emit(OpCodes.Ret);
        dynamicMethod = (Action)method.CreateDelegate(typeof(Action));
        dynamicMethod();
    }

    static void Dynamic()
    {
        RunDynamic("Made;at\n\u001b[31mrun time");
    }

    static void Domains()
    {
        for (int i = 0; i < 6; i++)
        {
            AppDomain domain = AppDomain.CreateDomain("guest");
            var guest = (Guest)domain.CreateInstanceAndUnwrap(typeof(Guest).Assembly.FullName,
                                                              typeof(Guest).FullName);
            if (i % 2 == 0)
                guest.MakeFirst();
            else
                guest.MakeSecond();
            AppDomain.Unload(domain);
        }
    }

    static void Many(Func<object> make)
    {
        for (int i = 0; i < 5000; i++)
            Kept = make();
        Thread.Sleep(10);
    }

    static void Types()
    {
        Many(() => new List<string>());
        Many(() => new Dictionary<string, List<int[]>>());
        Many(() => new KeyValuePair<Point, long>[3]);
        Many(() => new Box<byte>.Lid<Cart.Line>());
        Many(() => new Box<double[,]>.Label());
        Many(() => new int[2, 3]);
        Many(() => new short[1, 1, 3]);
        Many(() => new string[2][]);
        Many(() => new int?[2]);
        Many(() => new Point());
        Many(() => new Größe名前());
    }

    // Enough code to make the runtime write out its perf map, which it buffers.
    static void Filler()
    {
        for (int i = 0; i < 200; i++)
        {
            var method = new DynamicMethod("Filler", null, null, typeof(Chains));

            method.GetILGenerator().Emit(OpCodes.Ret);
            Kept = Tuple.Create(Kept, method.CreateDelegate(typeof(Action)));
        }
    }

    static Action Scenario(string name)
    {
        MethodInfo method =
            typeof(Chains).GetMethod(name, BindingFlags.Static | BindingFlags.NonPublic);

        return (Action)Delegate.CreateDelegate(typeof(Action), method);
    }

    // With arguments, it runs those scenarios and exits at once.
    static void Main(string[] arguments)
    {
        foreach (string name in arguments)
            Scenario(name)();
        if (arguments.Length > 0)
            return;
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            Scenario(line)();
            Console.WriteLine("done");
        }
    }
}
}
