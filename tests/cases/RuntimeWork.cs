// Keeps one part of the runtime busy at a time. Each argument after the first names a method, which
// is repeated for as many seconds as the first says.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Known
{
public class Link<T>
{
    public Link<T> Next;
    public virtual object Last() => Next;
}

public class Wrap<T, U> : Link<U>, IDisposable
{
    public T Value;
    public void Dispose() => Next = null;
}

public static class RuntimeWork
{
    static readonly object gate = new object();
    static readonly List<Type> types = new List<Type>();
    static Link<int> live;
    static int pairs, noise;
    public static object Sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Throw()
    {
        try
        {
            throw new InvalidOperationException("thrown");
        }
        catch (InvalidOperationException)
        {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Collect() => GC.Collect();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Allocate() => Sink = new byte[4000];

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Compile()
    {
        var method = new DynamicMethod("Made", typeof(int), new[] { typeof(int) });
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        for (int i = 0; i < 300; i++)
        {
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(i % 2 == 0 ? OpCodes.Mul : OpCodes.Xor);
        }
        code.Emit(OpCodes.Ret);
        ((Func<int, int>)method.CreateDelegate(typeof(Func<int, int>)))(1);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void LoadTypes()
    {
        Type first = types[pairs % types.Count], second = types[pairs / types.Count % types.Count];
        RuntimeHelpers.RunClassConstructor(
            typeof(Wrap<, >).MakeGenericType(first, second).TypeHandle);
        pairs++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Lock()
    {
        for (int i = 0; i < 100; i++)
            lock (gate) Monitor.PulseAll(gate);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Idle()
    {
        for (int i = 0; i < 1000; i++)
            noise ^= i;
    }

    static void Main(string[] arguments)
    {
        double seconds = double.Parse(arguments[0]);
        foreach (Type type in typeof(object).Assembly.GetExportedTypes())
            if (type.IsClass && !type.IsAbstract && !type.IsGenericTypeDefinition)
                types.Add(type);
        for (int i = 0; i < 20000; i++)
            live = new Link<int> { Next = live };
        for (int i = 1; i < arguments.Length; i++)
        {
            MethodInfo method = typeof(RuntimeWork).GetMethod(arguments[i]);
            var work = (Action)Delegate.CreateDelegate(typeof(Action), method);
            for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
                work();
        }
    }
}
}
