// Compile COMPILER ARGUMENT...  runs mcs or Roslyn in this process, again and again. Each line of
// input is a number of seconds, and the answer has the bytes that the runtime counted meanwhile.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using System.Reflection;

static class Compile
{
    // The Main of mcs would end the process.
    static Func<bool> Compiler(Assembly assembly, string[] arguments)
    {
        MethodInfo mcs =
            assembly.GetType("Mono.CSharp.CompilerCallableEntryPoint")?.GetMethod("InvokeCompiler");

        if (mcs != null)
            return () => (bool)mcs.Invoke(null, new object[] { arguments, Console.Error });
        return () => (int)assembly.EntryPoint.Invoke(null, new object[] { arguments }) == 0;
    }

    static long Allocated()
    {
#if NET
        return GC.GetTotalAllocatedBytes(precise: true);
#else
        return GC.GetAllocatedBytesForCurrentThread();
#endif
    }

    static void Main(string[] arguments)
    {
        Func<bool> compile = Compiler(Assembly.LoadFrom(arguments[0]), arguments.Skip(1).ToArray());

        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            double seconds = double.Parse(line, CultureInfo.InvariantCulture);
            long before = Allocated(), rounds = 0;

            for (var watch = Stopwatch.StartNew();
                 rounds == 0 || watch.Elapsed.TotalSeconds < seconds; rounds++)
            {
                if (!compile())
                    Environment.Exit(1);
            }
            Console.WriteLine($"{{\"bytes\": {Allocated() - before}, \"work\": {rounds}}}");
        }
    }
}
