// Runs some of its methods at once, and more for each line of input.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Listed
{
public class NeverLoaded
{
    public class Inner<T>
    {
    }
}

public class Box<T>
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Touch() {}
}

public static class Program
{
    public static object Sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Early() {}

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Never() {}

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Late()
    {
        Sink = new Box<decimal>[1];
        Sink = new Version(1, 2).ToString(1);

        var type = AssemblyBuilder
                       .DefineDynamicAssembly(new AssemblyName("Made"),
                                              AssemblyBuilderAccess.RunAndCollect)
                       .DefineDynamicModule("Made")
                       .DefineType("Made.Proxy", TypeAttributes.Public);
        type.DefineMethod("Run", MethodAttributes.Public, typeof(void), Type.EmptyTypes)
            .GetILGenerator()
            .Emit(OpCodes.Ret);
        var proxy = Activator.CreateInstance(type.CreateType());
        proxy.GetType().GetMethod("Run").Invoke(proxy, null);

        var method = new DynamicMethod("Loose", typeof(void), Type.EmptyTypes);
        method.GetILGenerator().Emit(OpCodes.Ret);
        var action = (Action)method.CreateDelegate(typeof(Action));
        action();
        Sink = new object[] { proxy, action };
    }

    static void Main()
    {
        Early();
        Sink = new System.ComponentModel.CancelEventArgs(); // from a very small assembly
        new Box<string>().Touch();
        Sink = new List<Box<int>>();
        Console.WriteLine("ready");
        while (Console.ReadLine() != null)
        {
            Late();
            Console.WriteLine("done");
        }
    }
}
}
