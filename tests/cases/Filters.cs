// A thread with a long name makes 834 orders, and calls a method that allocates nothing.
using System.Runtime.CompilerServices;
using System.Threading;

class Заказ
{
}

static class App
{
    public static object Kept;
    public static int Count;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Clean()
    {
        Count++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Создать()
    {
        Kept = new Заказ();
    }

    static void Work()
    {
        for (int i = 0; i < 834; i++)
        {
            Создать();
            Clean();
        }
        Thread.Sleep(1500);
    }

    static void Main()
    {
        var thread = new Thread(Work) { Name = "Order-Matching-Worker" };
        thread.Start();
        thread.Join();
    }
}
