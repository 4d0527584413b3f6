// A small engine and its replay, for docs/ci.md. With the argument "marker" it uses the marker
// library in place of its EventSource.
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

namespace Example
{
[EventSource(Name = "Replay-Engine")]
sealed class ReplayEvents : EventSource
{
    public static readonly ReplayEvents Log = new ReplayEvents();

    [Event(1)]
    public void EventStart(long id) => WriteEvent(1, id);

    [Event(2)]
    public void EventStop() => WriteEvent(2);
}

record Quote(long Id, int Price);

sealed class Engine
{
    long[] volumes;
    public Quote LastRejected;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Handle(Quote quote)
    {
        volumes ??= new long[100];
        if (quote.Price < 0)
            Reject(quote);
        else
            volumes[quote.Price]++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    void Reject(Quote quote)
    {
        LastRejected = new Quote(quote.Id, 0);
    }
}

static class Replay
{
    static void Main(string[] arguments)
    {
        var engine = new Engine();
        bool usesMarker = arguments.Length > 0 && arguments[0] == "marker";

        for (long id = 1; id <= 100000; id++)
        {
            // Reading an event may allocate: it is outside the window.
            var quote = new Quote(id, id % 40000 == 0 ? -1 : (int)(id % 100));

            if (usesMarker)
            {
                Allocbpf.Window.Begin(id);
                engine.Handle(quote);
                Allocbpf.Window.End();
            }
            else
            {
                ReplayEvents.Log.EventStart(id);
                engine.Handle(quote);
                ReplayEvents.Log.EventStop();
            }
        }
    }
}
}
