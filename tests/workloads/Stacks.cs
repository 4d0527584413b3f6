// Known call chains and known type names. It prints "ready", then runs the scenario that each line
// names, and answers "done". Nothing here is compiled before its scenario is asked for. The line
// "Trace" gets the runtime's own view of the stack of the last call to Allocate.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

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
            Chains.Calls++;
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
        Chains.Calls++;
    }
}

class ByAllocating : IComparer<object>
{
    [MethodImpl(MethodImplOptions.NoInlining)]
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
            Chains.Keep(new First(), i);
    }

    public void MakeSecond()
    {
        for (int i = 0; i < Chains.Objects; i++)
            Chains.Keep(new Second(), i);
    }
}

public static class Chains
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
#if NET
    const MethodImplOptions Optimised = Apart | MethodImplOptions.AggressiveOptimization;
#else
    const MethodImplOptions Optimised = Apart;
#endif
    public const int Objects = 50000;
    public static object Kept;
    public static int Calls; // counting after a call keeps it from becoming a jump
    static StackTrace trace = new StackTrace();
    static Action dynamicMethod; // the runtime frees its code with it

    [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
    delegate int Callback();

    [DllImport("callback")]
    static extern int native_outer(Callback callback);

    // The rests let a recorder keep up with every sample, also on a busy machine.
    public static void Keep(object made, int number)
    {
        Kept = made;
        if (number % 4000 == 0)
            Thread.Sleep(1);
    }

    [MethodImpl(Apart)]
    public static void Allocate()
    {
        for (int i = 0; i < Objects; i++)
            Keep(new Leaf(), i);
#if NET
        trace = new StackTrace();
#endif
    }

    [MethodImpl(Apart)]
    static void Inner()
    {
        Allocate();
        Calls++;
    }

    [MethodImpl(Apart)]
    static void Plain()
    {
        Inner();
        Calls++;
    }

    [MethodImpl(Apart)]
    static void Recurse(int depth)
    {
        if (depth > 1)
            Recurse(depth - 1);
        else
            Allocate();
        Calls++;
    }

    static void Deep()
    {
        Recurse(1000);
        Calls++;
    }

    static void TooDeep()
    {
        Recurse(30000);
        Calls++;
    }

    // Most pages of the native frame are never touched.
    static void Sparse()
    {
        NativeWithHole(FromNative);
        Calls++;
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
        Calls++;
    }

    static void Constructor()
    {
        Kept = new Cart.Line();
    }

    static void Generic()
    {
        new Box<string>().Fill<object>();
        new Box<int>().Fill<Point>();
        Calls++;
    }

    // The class library is compiled ahead of time.
    static void Library()
    {
        new List<object> { null }.BinarySearch(null, new ByAllocating());
        Calls++;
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
            Calls++;
        }
    }

    // On .NET its very first instruction faults.
    [MethodImpl(Optimised)]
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
                Calls += Dereference(null);
            }
            catch (NullReferenceException)
            {
                Calls++;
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

    [MethodImpl(Apart)]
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
        code.Emit(OpCodes.Ldc_I4_0);
        code.Emit(OpCodes.Stsfld, typeof(Chains).GetField("Calls"));
        code.Emit(OpCodes.Ret);
        dynamicMethod = (Action)method.CreateDelegate(typeof(Action));
        dynamicMethod();
        Calls++;
    }

    static void Dynamic()
    {
        RunDynamic("Made;at\n\u001b[31mrun time");
        Calls++;
    }

    // Its loop is hot for long enough to be replaced while it runs.
    [MethodImpl(Apart)]
    static void Looping()
    {
        for (int i = 0; i <= 1000000; i++)
        {
            try
            {
                Calls += i;
                if (i == 1000000)
                    Throw();
            }
            catch (InvalidOperationException)
            {
                Inner();
            }
        }
    }

    static void Replaced()
    {
        Looping();
        Calls++;
    }

    // .NET optimises it at once, and gives so small a method no frame pointer.
    [MethodImpl(Optimised)]
    static void WithoutFrame()
    {
        Allocate();
        Calls++;
    }

    static void Frameless()
    {
        WithoutFrame();
        Calls++;
    }

    static void PlainFinally()
    {
        try
        {
            Dereference("");
        }
        finally
        {
            Allocate();
        }
    }

    // A handler that is the source of an exception, whose handler is in a method further out.
    static void Nested()
    {
        try
        {
            Rethrow();
        }
        catch (InvalidOperationException)
        {
            Allocate();
        }
    }

    [MethodImpl(Apart)]
    static void Rethrow()
    {
        try
        {
            Dereference(null);
        }
        catch (NullReferenceException)
        {
            Throw();
        }
    }

    static void CatchFault()
    {
        try
        {
            Calls += Dereference(null);
        }
        catch (NullReferenceException)
        {
            Allocate();
        }
    }

    static async Task Resumed()
    {
        await Task.Delay(1);
        Allocate();
    }

    static void Async()
    {
        Resumed().Wait();
    }

    static void Emitted()
    {
        var name = new AssemblyName("Made");
        ModuleBuilder module =
            AssemblyBuilder.DefineDynamicAssembly(name, AssemblyBuilderAccess.Run)
                .DefineDynamicModule("Made");

        foreach (string type in new[] { "Made.Early", "Made.Late" })
        {
            TypeBuilder builder = module.DefineType(type, TypeAttributes.Public, typeof(Guest));
            ConstructorBuilder constructor =
                builder.DefineDefaultConstructor(MethodAttributes.Public);
            ILGenerator code =
                builder
                    .DefineMethod("Make", MethodAttributes.Public | MethodAttributes.Static,
                                  typeof(object), null)
                    .GetILGenerator();

            code.Emit(OpCodes.Newobj, constructor);
            code.Emit(OpCodes.Ret);
            Many((Func<object>)Delegate.CreateDelegate(typeof(Func<object>),
                                                       builder.CreateType().GetMethod("Make")));
        }
    }

#if NET
    [MethodImpl(Apart)]
    static WeakReference Host(string method)
    {
        var context = new System.Runtime.Loader.AssemblyLoadContext("guest", isCollectible: true);
        Type guest =
            context.LoadFromAssemblyPath(typeof(Guest).Assembly.Location).GetType("Shop.Guest");

        guest.GetMethod(method).Invoke(Activator.CreateInstance(guest), null);
        guest.Assembly.GetType("Shop.Chains").GetField("Kept").SetValue(null, null);
        context.Unload();
        return new WeakReference(context, trackResurrection: true);
    }

    static void Domains()
    {
        for (int i = 0; i < 6; i++)
        {
            for (WeakReference context = Host(i % 2 == 0 ? "MakeFirst" : "MakeSecond");
                 context.IsAlive;)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }
#else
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
#endif

    static void Many(Func<object> make)
    {
        for (int i = 0; i < 10000; i++)
            Keep(make(), i);
        Thread.Sleep(30);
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
        Many(() => Array.CreateInstance(typeof(char).MakePointerType(), 1));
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
            if (line == "Trace")
            {
                Console.WriteLine(
                    string.Join(";", trace.GetFrames().Select(frame => frame.GetMethod().Name)));
                continue;
            }
            Scenario(line)();
            Console.WriteLine("done");
        }
    }
}
}
