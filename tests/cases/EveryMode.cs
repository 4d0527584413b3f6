// Does something for each mode to see, in a method of its own.
using System;
using System.Runtime.CompilerServices;
using System.Threading;
using Allocbpf;

class Order
{
}

struct Brick
{
    public long Weight;
}

class Refused : Exception
{
}

class Gate
{
}

static class App
{
    const int Rounds = 3;
    static readonly object[] orders = new object[Rounds], walls = new object[Rounds];
    static readonly Gate gate = new Gate();
    static volatile bool isHeld;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Refuse() => throw new Refused();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Try()
    {
        try
        {
            Refuse();
        }
        catch (Refused)
        {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Handle(int round) => orders[round] = new Order();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Build(int round)
    {
        var wall = new Brick[1 << 17];

        wall[0].Weight = 1;
        walls[round] = wall;
    }

    static void Hold(object waiter)
    {
        lock (gate)
        {
            isHeld = true;
            while (((Thread)waiter).ThreadState != ThreadState.WaitSleepJoin)
                Thread.Sleep(1);
            Thread.Sleep(30);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Queue()
    {
        while (!isHeld)
            Thread.Yield();
        lock (gate) isHeld = false;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Spin()
    {
        long sum = 1;

        for (int i = 0; i < 20000000; i++)
            sum = sum * 31 + i;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tidy() => GC.Collect();

    static void Main()
    {
        Try();
        for (int round = 0; round < Rounds; round++)
        {
            Window.Begin(round);
            Handle(round);
            Try();
            Build(round);
            Spin();
            Window.End();
        }
        new Thread(Hold).Start(Thread.CurrentThread);
        Queue();
        Tidy();
        Console.ReadLine();
    }
}
