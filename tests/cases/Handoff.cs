// Windows whose work leaves their thread, and some whose work does not: Handoff MARKS WAY
// MARKS is marker, or on .NET events. Each way that hands work off allocates 1 MB there.
using System;
using System.IO;
using System.Threading;
using System.Threading.Tasks;
#if NET
using System.Diagnostics.Tracing;

[EventSource(Name = "Handoff-Jobs")]
sealed class Jobs : EventSource
{
    [Event(1)]
    public void JobStart(long id) => WriteEvent(1, id);
    [Event(2)]
    public void JobStop() => WriteEvent(2);
}
#endif

static class Handoff
{
    public static object Kept;
    static Action<long> begin = Allocbpf.Window.Begin;
    static Action end = Allocbpf.Window.End;
    static readonly AutoResetEvent go = new AutoResetEvent(false), done = new AutoResetEvent(false);

    static void Work()
    {
        for (int i = 0; i < 1000; i++)
            Kept = new byte[1000];
    }

    static void Within(long id, Action action)
    {
        begin(id);
        action();
        end();
    }

    static void Nothing() {}

    static void Pause(string word)
    {
        Console.WriteLine(word);
        Console.ReadLine();
    }

    // A thread that is there already, so that giving it the job allocates nothing.
    static void StartWorker(Action job)
    {
        new Thread(() =>
                   {
                       go.WaitOne();
        job();
        done.Set();
        Thread.Sleep(Timeout.Infinite);
    }) { IsBackground = true }
            .Start();
}

static void Ask() => WaitHandle.SignalAndWait(go, done);

static async Task Await()
{
    begin(1);
    await Task.Delay(20);
    Work();
    end();
}

static void Main(string[] arguments)
{
#if NET
    if (arguments[0] == "events")
    {
        var jobs = new Jobs();

        (begin, end) = (jobs.JobStart, jobs.JobStop);
    }
#endif
    string way = arguments[1];

    if (way == "await")
        Await().Wait();
    if (way == "task")
        Within(1, () => Task.Run((Action)Work).Wait());
    if (way == "pool")
        Within(1, () =>
                  {
                      ThreadPool.QueueUserWorkItem(state =>
                                                   {
                                                       Work();
                                                       done.Set();
                                                   });
                      done.WaitOne();
                  });
    if (way == "task-in-warm-up")
    {
        Action nothing = Nothing;

        Within(1, () => Task.Run((Action)Work).Wait());
        Within(2, nothing);
    }
    if (way == "never-ends")
    {
        StartWorker(Work);
        begin(1);
        Ask();
    }
    if (way == "ends-elsewhere")
    {
        StartWorker((Action)Work + end);
        Within(0, Nothing);
        Pause("ready");
        begin(1);
        Ask();
        Pause("done");
    }
    if (way == "thread-exits")
    {
        string task = null;
            var thread = new Thread(() =>
                                    {
                                        task = "/proc/self/task/" + File.ReadAllText("/proc/thread-self/stat").Split(' ')[0];
            begin(1);
    });

    Within(0, Nothing);
    Pause("ready");
    thread.Start();
    thread.Join();
    while (Directory.Exists(task)) // it outlives the join for a moment
        Thread.Sleep(1);
    Pause("done");
}
// The recording begins inside one window and ends inside another.
if (way == "straddles")
{
    StartWorker(() =>
                {
                    Pause("ready");
                    Work();
                });
    begin(0);
    Ask();
    end();
    Within(1, Nothing);
    StartWorker(() =>
                {
                    Work();
                    Pause("done");
                });
    begin(2);
    Ask();
    end();
}
}
}
