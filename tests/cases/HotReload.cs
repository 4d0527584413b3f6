// "compile" writes a library and a real hot reload delta for it. With no argument, it runs the
// library, applies the delta and runs it again.
using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.Emit;

static class HotReload
{
    const string Before = @"namespace Shop { public static class Cart {
        public static object Fill() { return new System.Guid[1]; } } }";
    const string After = @"namespace Shop { public static class Cart {
        public static object Fill() { return Add(); }
        static object Add() { return Coupon<int>.Stamp.Make(); } }
        class Coupon<T> { public class Stamp { public static object Make() { return new Stamp(); } } } }";

    static Compilation Compile(string source)
    {
        return CSharpCompilation.Create(
            "Shop", new[] { CSharpSyntaxTree.ParseText(source) },
            new[] { MetadataReference.CreateFromFile(typeof(object).Assembly.Location) },
            new CSharpCompilationOptions(OutputKind.DynamicallyLinkedLibrary));
    }

    static void WriteFiles()
    {
        Compilation before = Compile(Before), after = Compile(After);
        ISymbol Find(Compilation compilation, string name) =>
            compilation.GetSymbolsWithName(name).Single();

        before.Emit("Shop.dll");

        var baseline =
            EmitBaseline.CreateInitialBaseline(before, ModuleMetadata.CreateFromFile("Shop.dll"),
                                               _ => default,
                                               _ => default, true);
        var edits = new[] {
            new SemanticEdit(SemanticEditKind.Update, Find(before, "Fill"), Find(after, "Fill")),
            new SemanticEdit(SemanticEditKind.Insert, null, Find(after, "Add")),
            new SemanticEdit(SemanticEditKind.Insert, null, Find(after, "Coupon")),
        };
        using Stream metadata = File.Create("delta.meta"), code = File.Create("delta.il");

        if (!after
                 .EmitDifference(baseline, edits,
                                 _ => false, metadata, code, new MemoryStream())
                 .Success)
            throw new InvalidOperationException("no delta");
    }

    static void Run(Func<object> fill)
    {
        for (int i = 0; i < 100; i++)
            GC.KeepAlive(fill());
    }

    static void Main(string[] arguments)
    {
        if (arguments.Length > 0)
        {
            WriteFiles();
            return;
        }

        Assembly library = Assembly.LoadFrom("Shop.dll");
        var fill = library.GetType("Shop.Cart").GetMethod("Fill").CreateDelegate<Func<object>>();

        Run(fill);
        MetadataUpdater.ApplyUpdate(library, File.ReadAllBytes("delta.meta"),
                                    File.ReadAllBytes("delta.il"), default);
        Run(fill);
    }
}
