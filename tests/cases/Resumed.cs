// Async methods that are resumed on top of a method that allocates next to nothing. In each round,
// each way to resume one allocates an array of a type of its own.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
#if NET
using System.Threading.Channels;
#endif

// clang-format off
struct OfFirstCall { }
struct OfTask { }
struct OfYield { }
struct OfContext { }
struct OfCallback { }
struct OfPooled { }
struct OfPooledAwaiter { }
struct OfIterator { }
struct OfPulled { }
struct OfConsumer { }
struct OfChain { }
struct OfWhenAll { }
struct OfContinueWith { }
struct OfRun { }
struct OfRunAsync { }
struct OfDelay { }
struct OfInlinedTask { }
struct OfScheduler { }
struct OfChannel { }
struct OfQueuedChannel { }
// clang-format on

static class Resumed
{
    static readonly TaskScheduler Exclusive =
        new ConcurrentExclusiveSchedulerPair().ExclusiveScheduler;
    public static object Kept;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work<T>()
    {
        Kept = new T[4000];
    }

    // The small method.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Complete(Action finish)
    {
        finish();
        Kept = null;
    }

    static async Task Nested()
    {
        Work<OfFirstCall>();
        await Task.CompletedTask;
    }

    static async Task AfterTask(Task task)
    {
        await task;
        Work<OfTask>();
        await Nested();
    }

    static async Task After<T>(Task task)
    {
        await task;
        Work<T>();
    }

    static async Task AfterYield()
    {
        await Task.Yield();
        Work<OfYield>();
    }

    class Inline : SynchronizationContext
    {
        public override void Post(SendOrPostCallback callback, object state) => callback(state);
    }

    static void Play(Func<Task, Task> start)
    {
        var source = new TaskCompletionSource<int>();
        Task task = start(source.Task);
        Complete(() => source.SetResult(0));
        Finish(task);
    }

    // Task.Wait might run it on this thread.
    static void Finish(Task task) => ((IAsyncResult)task).AsyncWaitHandle.WaitOne();

    static Task InContext(Task task)
    {
        SynchronizationContext.SetSynchronizationContext(new Inline());
        task = After<OfContext>(task);
        SynchronizationContext.SetSynchronizationContext(null);
        return task;
    }

    static Task InScheduler(Task task) => Task.Factory
                                              .StartNew(() => After<OfScheduler>(task),
                                                        CancellationToken.None, 0, Exclusive)
                                              .Result;

    static async Task Delay(Task task)
    {
        await task;
        await Task.Delay(1);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunInline()
    {
        new Task(() => Work<OfInlinedTask>()).RunSynchronously();
        Kept = null;
    }

    static Task Callback(Task task)
    {
        task.GetAwaiter().OnCompleted(() => Work<OfCallback>());
        return task;
    }

#if NET
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    static async ValueTask Pooled(Task task)
    {
        await task;
        Work<OfPooled>();
    }

    static async Task AfterPooled(Task task)
    {
        await Pooled(task);
        Work<OfPooledAwaiter>();
    }

    static async IAsyncEnumerable<int> Produce(Task task)
    {
        await task;
        Work<OfIterator>();
        yield return 1;
        Work<OfPulled>();
    }

    static async Task Consume(Task task)
    {
        await foreach (int item in Produce(task)) Work<OfConsumer>();
    }

    static async Task Read<T>(ChannelReader<int> reader)
    {
        await reader.ReadAsync();
        Work<T>();
    }

    static void Send<T>(bool isInline)
    {
        var channel =
            Channel.CreateUnbounded<int>(new() { AllowSynchronousContinuations = isInline });
        Task task = Read<T>(channel.Reader);
        Complete(() => channel.Writer.TryWrite(1));
        Finish(task);
    }
#endif

    static void Round()
    {
        Play(AfterTask);
        Play(task => After<OfChain>(After<byte>(task)));
        Play(task => After<OfWhenAll>(Task.WhenAll(task, Task.CompletedTask)));
        Play(task => task.ContinueWith(
                 _ => Work<OfContinueWith>(), TaskContinuationOptions.ExecuteSynchronously));
        Play(Callback);
        Play(InContext);
        Finish(Task.Run(() => Work<OfRun>()));
        Finish(Task.Run(() => After<OfRunAsync>(Task.CompletedTask)));
        Finish(AfterYield());
        Play(task => After<OfDelay>(Delay(task)));
        Finish(Task.Run(() => RunInline()));
        Play(InScheduler);
#if NET
        Play(AfterPooled);
        Play(Consume);
        Send<OfChannel>(true);
        Send<OfQueuedChannel>(false);
#endif
    }

    static void Main(string[] args)
    {
        for (int i = 0; i < int.Parse(args[0]); i++)
            Round();
        Thread.Sleep(100); // Mono's exit waits long for a worker that parks just as it begins
    }
}
