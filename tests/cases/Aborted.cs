// Thread.Abort, which only Mono has, on threads that are busy in managed code.
using System.Runtime.CompilerServices;
using System.Threading;

static class Aborted
{
    static volatile int turns;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spin()
    {
        for (;;)
            turns++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work()
    {
        Spin();
        turns = 0;
    }

    static void Main()
    {
        for (int i = 0; i < 10; i++)
        {
            var thread = new Thread(Work);

            turns = 0;
            thread.Start();
            while (turns == 0)
                Thread.Sleep(1);
            thread.Abort();
            thread.Join();
        }
    }
}
