// Unloads 50 plugins when told to, and says how much CPU time that took, in milliseconds.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Plugins
{
    const int Count = 50;

#if NET
    static readonly System.Runtime.Loader.AssemblyLoadContext[] loaded =
        new System.Runtime.Loader.AssemblyLoadContext[Count];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Load(int i)
    {
        loaded[i] = new System.Runtime.Loader.AssemblyLoadContext("plugin", true);
        loaded[i].LoadFromAssemblyPath(typeof(Plugins).Assembly.Location);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Unload(int i)
    {
        loaded[i].Unload();
        loaded[i] = null;
    }
#else
    static readonly AppDomain[] loaded = new AppDomain[Count];

    static void Load(int i) => loaded[i] = AppDomain.CreateDomain("plugin");
    static void Unload(int i) => AppDomain.Unload(loaded[i]);
#endif

    static void Main()
    {
        for (int i = 0; i < Count; i++)
            Load(i);
        Console.WriteLine("ready");
        Console.ReadLine();
        var before = Process.GetCurrentProcess().TotalProcessorTime;
        for (int i = 0; i < Count; i++)
            Unload(i);
        for (int i = 0; i < 5; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        var spent = Process.GetCurrentProcess().TotalProcessorTime - before;
        Console.WriteLine((int)spent.TotalMilliseconds);
        Console.ReadLine();
    }
}
