// A startup hook: when the program exits, it writes what the runtime has counted to the file that
// the variable COUNTED names.
using System;
using System.IO;

static class StartupHook
{
    public static void Initialize()
    {
        AppDomain.CurrentDomain.ProcessExit += (sender, arguments) =>
            File.WriteAllText(Environment.GetEnvironmentVariable("COUNTED"),
                              $"{GC.GetTotalAllocatedBytes(precise: true)}");
    }
}
