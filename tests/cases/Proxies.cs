// Emits a module type by type, as a mocking library does, and uses each type as soon as it is made.
// The module's tables outgrow their narrow indexes on the way.
using System;
using System.Reflection;
using System.Reflection.Emit;

public interface IFactory
{
    object Create();
}

static class Proxies
{
    public static object Sink;

    static Type Finish(TypeBuilder type)
    {
        const MethodAttributes Overriding = MethodAttributes.Public | MethodAttributes.Virtual;
        ILGenerator body =
            type.DefineMethod("Create", Overriding, typeof(object), null).GetILGenerator();

        type.AddInterfaceImplementation(typeof(IFactory));
        body.Emit(OpCodes.Newobj, type.DefineDefaultConstructor(MethodAttributes.Public));
        body.Emit(OpCodes.Ret);
        return type.CreateType();
    }

    static void Use(Type type)
    {
        var factory = (IFactory)Activator.CreateInstance(type);

        for (int i = 0; i < 3; i++)
            Sink = factory.Create();
    }

    static void Main(string[] arguments)
    {
        ModuleBuilder module =
            AssemblyBuilder
                .DefineDynamicAssembly(new AssemblyName("Mocks"), AssemblyBuilderAccess.Run)
                .DefineDynamicModule("Mocks");

        for (int n = 0; n < int.Parse(arguments[0]); n++)
        {
            TypeBuilder outer = module.DefineType("Mocks.Outer" + n, TypeAttributes.Public);
            TypeBuilder inner = outer.DefineNestedType("Inner", TypeAttributes.NestedPublic);

            Use(Finish(outer));
            Use(Finish(inner));
        }
    }
}
