// Many sleeps, so that some follow a switch of which the kernel does not tell.
using System.Threading;

static class Naps
{
    static void Nap()
    {
        Thread.Sleep(100);
    }

    static void Take()
    {
        for (int i = 0; i < 15; i++)
            Nap();
    }

    static void Main()
    {
        var threads = new Thread[60];

        for (int i = 0; i < threads.Length; i++)
        {
            threads[i] = new Thread(Take);
            threads[i].Start();
            Thread.Sleep(1);
        }
        foreach (Thread thread in threads)
            thread.Join();
    }
}
