// Pairs of types and methods whose names differ only where a cut would fall.
using System;
using System.Reflection;
using System.Reflection.Emit;

class Both<A, B>
{
}
class Three<A, B, C>
{
}
class Around<T>
{
}

static class LongNames
{
    public static object Sink;

    static void Make(Type type, int count)
    {
        for (int i = 0; i < count; i++)
            Sink = Activator.CreateInstance(type);
    }

    static Type Nest(Type type, int depth)
    {
        return depth == 0 ? type : typeof(Around<>).MakeGenericType(Nest(type, depth - 1));
    }

    static void Emit(string name, int count)
    {
        TypeBuilder type =
            AssemblyBuilder
                .DefineDynamicAssembly(new AssemblyName("Long" + count), AssemblyBuilderAccess.Run)
                .DefineDynamicModule("Long")
                .DefineType("Long", TypeAttributes.Public);
        MethodBuilder member = type.DefineMethod(
            name, MethodAttributes.Public | MethodAttributes.Static, typeof(object), null);
        var loose = new DynamicMethod(name, typeof(object), null);

        foreach (ILGenerator body in new[] { member.GetILGenerator(), loose.GetILGenerator() })
        {
            body.Emit(OpCodes.Ldc_I4_1);
            body.Emit(OpCodes.Newarr, typeof(Guid));
            body.Emit(OpCodes.Ret);
        }
        foreach (MethodInfo method in new MethodInfo[] { type.CreateType().GetMethod(name), loose })
        {
            var make = (Func<object>)method.CreateDelegate(typeof(Func<object>));

            for (int i = 0; i < count; i++)
                Sink = make();
        }
    }

    static void Main()
    {
        Type wide = typeof(int);
        string padding = new string('m', 5000);

        for (int i = 0; i < 9; i++)
            wide = typeof(Both<, >).MakeGenericType(wide, wide);
        Make(typeof(Three<,, >).MakeGenericType(wide, typeof(byte), wide), 101);
        Make(typeof(Three<,, >).MakeGenericType(wide, typeof(long), wide), 102);
        Make(Nest(typeof(byte), 40), 103);
        Make(Nest(typeof(long), 40), 104);
        Emit(padding + "1" + padding, 105);
        Emit(padding + "2" + padding, 106);
    }
}
