// For three seconds, large arrays keep starting background collections between young ones. Then it
// prints the runtime's sum of their pauses, in nanoseconds.
using System;
using System.Threading;

static class BackgroundCollections
{
    public static volatile object Kept;

    static void Allocate()
    {
        for (long end = Environment.TickCount64 + 3000; Environment.TickCount64 < end;)
        {
            for (int i = 0; i < 1000; i++)
                Kept = new byte[100];
            Kept = new long[12500];
        }
    }

    static void Main()
    {
        var other = new Thread(Allocate);

        other.Start();
        Allocate();
        other.Join();
        GC.Collect(); // it waits for the one in the background
        Console.WriteLine(GC.GetTotalPauseDuration().Ticks * 100);
    }
}
