// Windows whose work goes from thread to thread: Followed MARKS WAY [wait]
// MARKS is marker, or on .NET events. Window N makes N Tokens at each of its steps. Other work
// makes them too, on the same threads.
using System;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
#if NET
using System.Diagnostics.Tracing;

[EventSource(Name = "Followed-Jobs")]
sealed class Jobs : EventSource
{
    public static readonly Jobs Log = new Jobs();

    [Event(1)]
    public void JobStart(string id) => WriteEvent(1, id);
    [Event(2)]
    public void JobStop() => WriteEvent(2);
    [Event(3, ActivityOptions = EventActivityOptions.Recursive)]
    public void PartStart(string id) => WriteEvent(3, id);
    [Event(4)]
    public void PartStop() => WriteEvent(4);
}

// Its activities are no windows, as with the HTTP client's under a listener in the process.
[EventSource(Name = "Followed-Others")]
sealed class Others : EventSource
{
    public static readonly Others Log = new Others();

    [Event(1)]
    public void CallStart() => WriteEvent(1);
    [Event(2)]
    public void CallStop() => WriteEvent(2);
}

sealed class Listener : EventListener
{
}
#endif

class Token
{
}

static class Followed
{
    public static object Kept;
    static Action<string> begin = Allocbpf.Window.Begin;
    static Action end = Allocbpf.Window.End;
    static Action beginOther = () =>
    {},
                  endOther = () =>
    {};
    static volatile bool isOver;

    static void Make(int count)
    {
        for (int i = 0; i < count; i++)
            Kept = new Token();
    }

    static async Task MakeNoise()
    {
        while (!isOver)
        {
            Make(7);
            await Task.Delay(1);
        }
    }

    static async Task Child(int count)
    {
        await Task.Delay(count % 7 + 1).ConfigureAwait(false);
        Make(count);
    }

    static async Task OnTimer(int count)
    {
        var fired = new TaskCompletionSource<bool>();
        TimerCallback fire =
            _ =>
        {
            Make(count);
            fired.SetResult(true);
        };

        using (new Timer(fire, null, 5, Timeout.Infinite)) await fired.Task;
    }

    // Ten steps.
    static async Task Job(int count, Task gate, bool hasTimer)
    {
        begin("job " + count);
        Make(count);
        await gate;
        Make(count);
        await Task.Yield();
        Make(count);
        await Task.Run(() => Make(count));
        await Task.WhenAll(Child(count), Child(count));
        await Task.Delay(3).ContinueWith(
            _ => Make(count));
        await(hasTimer ? OnTimer(count) : Child(count));
        beginOther();
        await Child(count);
        endOther();

        var thread = new Thread(() => Make(count));

        thread.Start();
        thread.Join();
        end();
        Make(1000);
    }

    // The gate resumes them all on one thread, one on top of another.
    static void Fifty(bool hasTimers)
    {
        var gate = new TaskCompletionSource<bool>();
        Task noise = MakeNoise();
        Task[] jobs = Enumerable.Range(1, 50).Select(n => Job(n, gate.Task, hasTimers)).ToArray();

        Make(1000);
        gate.SetResult(true);
        Task.WaitAll(jobs);
        isOver = true;
        noise.Wait();
    }

    static async Task Inner(int count)
    {
        begin("inner " + count);
        await Child(count);
        end();
        await Child(100);
    }

    static async Task Outer()
    {
        begin("outer");
        await Child(100);
        await Task.WhenAll(Inner(1), Inner(2));
        Make(100);
        end();
        await Child(1000);
    }

    static void Forget()
    {
        var gate = new TaskCompletionSource<bool>();

        begin("forgets");

        Task later = gate.Task.ContinueWith(
            _ => Make(5));

        end();
        Make(1000);
        gate.SetResult(true);
        later.Wait();
    }

    static void UseEvents(string way)
    {
#if NET
        (begin, end) = (Jobs.Log.JobStart, Jobs.Log.JobStop);
        if (way == "recursive")
            (begin, end) = (Jobs.Log.PartStart, Jobs.Log.PartStop);
        (beginOther, endOther) = (Others.Log.CallStart, Others.Log.CallStop);
        Kept = new Listener();
        ((Listener)Kept).EnableEvents(Others.Log, EventLevel.Verbose);
#endif
    }

    static void Pause(string[] arguments, string word)
    {
        if (arguments.Last() != "wait")
            return;
        Console.WriteLine(word);
        Console.ReadLine();
    }

    static void Main(string[] arguments)
    {
        string way = arguments[1];

        if (arguments[0] == "events")
            UseEvents(way);
        // The runtime keeps so many values in another way for each of these counts.
        for (int i = way == "some-locals" ? 8 : way == "many-locals" ? 40 : 0; i > 0; i--)
            new AsyncLocal<object>().Value = new long[i];
        Pause(arguments, "ready");
        if (way == "nested" || way == "recursive")
            Outer().Wait();
        else if (way == "forgets")
            Forget();
        else
            Fifty(way == "timers");
        Pause(arguments, "done");
    }
}
