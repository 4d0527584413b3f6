// A replay with a noisy start, a noisy second thread, and allocation between its windows:
//   Replay MARKS EVENTS HANDLER [wait]
// MARKS is marker, or on .NET the first argument of the start event: number, text or guid. "named"
// uses events that end in neither Start nor Stop. HANDLER is one of the methods at the end.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;
#if NET
using System.Diagnostics.Tracing;
#endif

namespace Trading
{
#if NET
[EventSource(Name = "Replay-Engine")]
sealed class Events : EventSource
{
    public static readonly Events Log = new Events();

    [Event(1)]
    public void EventStart(long id) => WriteEvent(1, id);
    [Event(2)]
    public void EventStop() => WriteEvent(2);
    [Event(3)]
    public void TextStart(string id) => WriteEvent(3, id);
    [Event(4)]
    public void TextStop() => WriteEvent(4);
    [Event(5)]
    public void GuidStart(Guid id) => WriteEvent(5, id);
    [Event(6)]
    public void GuidStop() => WriteEvent(6);
    [Event(7)]
    public void Enter(int id) => WriteEvent(7, id);
    [Event(8)]
    public void Leave() => WriteEvent(8);
}
#endif

class Message
{
    public long Id;
}

class Order
{
}

class Audit
{
}

class Noise
{
}

static class Replay
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    public static object Kept;
    static long handled, events;
    static Action<long> begin = Allocbpf.Window.Begin;
    static Action end = Allocbpf.Window.End;

    static void PickMarks(string marks)
    {
#if NET
        if (marks == "number")
            (begin, end) = (Events.Log.EventStart, Events.Log.EventStop);
        if (marks == "text")
            (begin, end) = (id => Events.Log.TextStart($"№ {id}\n😀"), Events.Log.TextStop);
        if (marks == "guid")
            (begin, end) =
                (id => Events.Log.GuidStart(new Guid((int)id, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)),
                 Events.Log.GuidStop);
        if (marks == "named")
            (begin, end) = (id => Events.Log.Enter((int)-id), Events.Log.Leave);
#endif
    }

    static void MakeNoise()
    {
        for (;;)
        {
            for (int i = 0; i < 100; i++)
                Kept = new Noise();
            Thread.Sleep(1);
        }
    }

    static void Main(string[] arguments)
    {
        var handlers = new Dictionary<string, Action<Message>>();

        handlers["clean"] = Clean;
        handlers["dirty"] = Dirty;
        handlers["cold"] = Cold;
        handlers["nested"] = Nested;
        handlers["unclosed"] = Unclosed;

        Action<Message> handle = handlers[arguments[2]];

        events = long.Parse(arguments[1]);
        PickMarks(arguments[0]);
        for (int i = 0; i < 20000; i++)
            Kept = "start-up " + i;
        new Thread(MakeNoise) { IsBackground = true }.Start();
        if (arguments.Length > 3)
        {
            Console.WriteLine("ready");
            Console.ReadLine();
        }
        for (long id = 1; id <= events; id++)
        {
            var message = new Message { Id = id };

            Kept = message;
            begin(id);
            handle(message);
            end();
        }
        if (arguments.Length > 3)
        {
            Console.WriteLine("done");
            Console.ReadLine();
        }
    }

    [MethodImpl(Apart)]
    static void Clean(Message message)
    {
        handled += message.Id;
    }

    // The first event, one in the middle, and the last.
    [MethodImpl(Apart)]
    static void Dirty(Message message)
    {
        if (message.Id == 1 || message.Id == events / 2 || message.Id == events)
            Kept = new Order();
    }

    [MethodImpl(Apart)]
    static void Cold(Message message)
    {
        if (message.Id <= 20)
            Kept = new Order();
        if (message.Id == 5)
            Log();
        handled++;
    }

    [MethodImpl(Apart)]
    static void Log()
    {
        Kept = new Audit();
    }

    // One object before an inner window, one inside it, and one after it.
    [MethodImpl(Apart)]
    static void Nested(Message message)
    {
        Kept = new Order();
        begin(1000 + message.Id);
        Kept = new Audit();
        end();
        Kept = new Order();
    }

    [MethodImpl(Apart)]
    static void Unclosed(Message message)
    {
        begin(message.Id);
    }
}
}
