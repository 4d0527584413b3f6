// Each scenario throws an exception of its own type once, and passes it on in some way.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Threading;
using System.Threading.Tasks;

// clang-format off
class Awaited : Exception { }
class AwaitedAsValue : Exception { }
class Waited : Exception { }
class Dispatched : Exception { }
class PassedOn : Exception { }
class Wrapped : Exception { }
class Wrapper : Exception { }
class NeverThrown : Exception { }
// clang-format on

static class Rethrows
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Fail(Exception exception) => throw exception;

    static async Task<int> Inner(Exception exception)
    {
        await Task.CompletedTask;
        return Fail(exception);
    }

    static async Task Middle(Exception exception) => await Inner(exception).ConfigureAwait(false);

    static async Task Outer(Exception exception) => await Middle(exception);

#if NET
    static async ValueTask InnerValue() => await Inner(new AwaitedAsValue());

    static async ValueTask OuterValue() => await InnerValue();
#endif

    static void Dispatch()
    {
        try
        {
            Fail(new Dispatched());
        }
        catch (Dispatched exception)
        {
            ExceptionDispatchInfo.Capture(exception).Throw();
        }
    }

    static void PassOn()
    {
        try
        {
            Fail(new PassedOn());
        }
        catch (PassedOn)
        {
            throw;
        }
    }

    static void Wrap()
    {
        try
        {
            Fail(new Wrapped());
        }
        catch (Wrapped)
        {
            throw new Wrapper();
        }
    }

    static async Task Await(Task task) => await task;

    static void Try(Action action)
    {
        try
        {
            action();
        }
        catch (Exception)
        {
        }
    }

    static void Run(int rounds)
    {
        for (int i = 0; i < rounds; i++)
        {
            Outer(new Awaited())
                .Exception.Handle(
                    _ => true);
#if NET
            OuterValue().AsTask().Exception.Handle(
                _ => true);
#endif
            Try(() => Inner(new Waited()).Wait());
            Try(() => Inner(new Waited()).Result.ToString());
            Try(() => Task.WaitAll(Inner(new Waited())));
            Try(() => Inner(new Waited()).GetAwaiter().GetResult());
            Try(Dispatch);
            Try(PassOn);
            Try(Wrap);
            Await(Task.FromException(new NeverThrown()))
                .Exception.Handle(
                    _ => true);
            Await(Await(Task.FromCanceled(new CancellationToken(true)))).GetAwaiter();
        }
    }

    // Each line of input is a number of rounds.
    static void Main()
    {
        for (string line; (line = Console.ReadLine()) != null;)
        {
            Run(int.Parse(line));
            Console.WriteLine("done");
        }
    }
}
