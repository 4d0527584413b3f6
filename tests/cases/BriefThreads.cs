// Threads that end before they fill one allocation buffer. Each makes a Request, 60 of Line, and a
// Receipt. The argument is their number.
using System.Runtime.CompilerServices;
using System.Threading;

class Request
{
    public long Id;
}

class Line
{
    public long Item, Amount;
}

class Receipt
{
    public long A, B, C, D, E, F, G, H, I, J;
}

static class BriefThreads
{
    public static volatile object Kept;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Read()
    {
        Kept = new Request { Id = 1 };
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Add()
    {
        Kept = new Line { Item = 1, Amount = 2 };
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Close()
    {
        Kept = new Receipt { A = 1, B = 1, C = 1, D = 1, E = 1, F = 1, G = 1, H = 1, I = 1, J = 1 };
    }

    static void Serve()
    {
        Read();
        for (int i = 0; i < 60; i++)
            Add();
        Close();
        Kept = null; // so that Close is no tail call
    }

    static void Main(string[] arguments)
    {
        for (int i = int.Parse(arguments[0]); i > 0; i--)
        {
            var thread = new Thread(Serve);

            thread.Start();
            thread.Join();
        }
    }
}
