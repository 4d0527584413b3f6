// .NET: stays in a no-GC region for one line of input. Ending a region that
// a collection has ended already throws.
using System;
using System.Diagnostics.Tracing;

[EventSource(Name = "No-Gc")]
sealed class NoGc : EventSource
{
    [Event(1)]
    public void TickStart() => WriteEvent(1);
    [Event(2)]
    public void TickStop() => WriteEvent(2);

    static void Main()
    {
        var events = new NoGc();

        Console.WriteLine(GC.TryStartNoGCRegion(16 << 20) ? "ready" : "refused");
        Console.ReadLine();
        GC.EndNoGCRegion();
        Console.WriteLine("finished");
        Console.ReadLine();
        GC.KeepAlive(events);
    }
}
