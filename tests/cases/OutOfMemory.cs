// Run it with a heap of at most 256 MB. Three large arrays are made, and five of 1.6 GB are not.
using System;
using System.Runtime.CompilerServices;

#pragma warning disable 649 // the fields are only there for their size

struct Fits
{
    public long Value;
}

struct TooMuch
{
    public long Value;
}

static class OutOfMemory
{
    public static object Kept;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Succeed()
    {
        Kept = new Fits[100000];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool Fail()
    {
        try
        {
            Kept = new TooMuch[200000000];
            return false;
        }
        catch (OutOfMemoryException)
        {
            return true;
        }
    }

    static int Main()
    {
        int failures = 0;

        for (int i = 0; i < 5; i++)
        {
            if (i < 3)
                Succeed();
            failures += Fail() ? 1 : 0;
        }
        GC.Collect();
        return failures == 5 ? 0 : 1;
    }
}
