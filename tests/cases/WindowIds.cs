// .NET: one window for each kind of id, with one object in it.
using System.Diagnostics.Tracing;

[EventSource(Name = "Window-Ids")]
sealed class WindowIds : EventSource
{
    public static object Kept;

    WindowIds() : base(EventSourceSettings.EtwSelfDescribingEventFormat) {}

    [Event(1)]
    public void SingleStart(float id) => WriteEvent(1, new object[] { id });
    [Event(2)]
    public void SingleStop() => WriteEvent(2);
    [Event(3)]
    public void DoubleStart(double id) => WriteEvent(3, new object[] { id });
    [Event(4)]
    public void DoubleStop() => WriteEvent(4);
    [Event(5)]
    public void BatchStart(long id, int[] items) => WriteEvent(5, new object[] { id, items });
    [Event(6)]
    public void BatchStop() => WriteEvent(6);

    static void Main()
    {
        var events = new WindowIds();

        events.SingleStart(0.1f);
        Kept = new object();
        events.SingleStop();
        events.DoubleStart(0.1 + 0.2);
        Kept = new object();
        events.DoubleStop();
        events.BatchStart(77, new[] { 1, 2 });
        Kept = new object();
        events.BatchStop();
        events.Write("OrderStart", new { Id = "A-1", Lines = 2 });
        Kept = new object();
        events.Write("OrderStop");
    }
}
