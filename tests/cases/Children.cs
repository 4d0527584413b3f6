// Starts COUNT processes in turn, and says how much CPU time that took it, in milliseconds.
using System;
using System.Diagnostics;

static class Children
{
    static void Start(string[] command)
    {
        var how =
            new ProcessStartInfo(command[1], string.Join(" ", command, 2, command.Length - 2));
        how.UseShellExecute = false;
        Process.Start(how).WaitForExit();
    }

    static void Main(string[] arguments)
    {
        Start(new[] { "", "/bin/true" });
        Console.WriteLine("ready");
        Console.ReadLine();
        var before = Process.GetCurrentProcess().TotalProcessorTime;
        for (int i = 0; i < int.Parse(arguments[0]); i++)
            Start(arguments);
        var spent = Process.GetCurrentProcess().TotalProcessorTime - before;
        Console.WriteLine((int)spent.TotalMilliseconds);
    }
}
