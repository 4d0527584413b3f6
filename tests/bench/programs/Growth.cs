// A program whose every dimension can be raised alone. Each line of input is an order:
//   methods N                         compiles N more methods
//   run SECONDS THREADS DEPTH STACKS  allocates about 100 MB/s, and answers with the objects
//   flood THREADS N                   makes N objects on each thread
using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

class Piece
{
    public long A = 1, B = 2;
}

static class Growth
{
    const int MethodsInAType = 250, PiecesInARound = 1600;

    [ThreadStatic]
    static Piece kept;

    static long Methods(int count)
    {
        ModuleBuilder module =
            AssemblyBuilder
                .DefineDynamicAssembly(new AssemblyName("Made"), AssemblyBuilderAccess.Run)
                .DefineDynamicModule("Made");
        long sum = 0;

        for (int first = 0; first < count; first += MethodsInAType)
        {
            TypeBuilder type = module.DefineType("Type" + first, TypeAttributes.Public);

            for (int i = 0; i < MethodsInAType; i++)
            {
                ILGenerator code =
                    type.DefineMethod("M" + i, MethodAttributes.Public | MethodAttributes.Static,
                                      typeof(int), Type.EmptyTypes)
                        .GetILGenerator();

                code.Emit(OpCodes.Ldc_I4_1);
                code.Emit(OpCodes.Ret);
            }
            foreach (MethodInfo method in type.CreateType().GetMethods().Where(m => m.IsStatic))
                sum += ((Func<int>)method.CreateDelegate(typeof(Func<int>)))();
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Make(long count)
    {
        for (long i = 0; i < count; i++)
            kept = new Piece();
        return count * kept.A;
    }

    // Each bit of `path` picks one of two methods. The negations prevent tail calls.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Left(int depth, int path)
    {
        if (depth == 0)
            return Make(PiecesInARound / 16);
        return Math.Abs(path % 2 == 0 ? -Left(depth - 1, path / 2) : -Right(depth - 1, path / 2));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Right(int depth, int path)
    {
        if (depth == 0)
            return Make(PiecesInARound / 16);
        return Math.Abs(path % 2 == 0 ? -Left(depth - 1, path / 2) : -Right(depth - 1, path / 2));
    }

    static long Run(int seed, int seconds, int threads, int depth, int stacks)
    {
        var random = new Random(seed);
        long made = 0;

        for (var watch = Stopwatch.StartNew(); watch.Elapsed.TotalSeconds < seconds;)
        {
            for (int i = 0; i < 16; i++)
                made += Left(depth, random.Next(stacks));
            Thread.Sleep(random.Next(threads + 1));
        }
        return made;
    }

    static long OnThreads(int count, Func<int, long> work)
    {
        var results = new long[count];
        Thread[] threads = Enumerable.Range(0, count)
                               .Select(i => new Thread(() => results[i] = work(i)))
                               .ToArray();

        Array.ForEach(threads, thread => thread.Start());
        Array.ForEach(threads, thread => thread.Join());
        return results.Sum();
    }

    static long Obey(string order, int[] n)
    {
        if (order == "methods")
            return Methods(n[0]);
        if (order == "flood")
            return OnThreads(n[0], i => Make(n[1]));
        return OnThreads(n[1], i => Run(i, n[0], n[1], n[2], n[3]));
    }

    static void Main()
    {
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = line.Split(' ');

            Console.WriteLine(Obey(words[0], words.Skip(1).Select(int.Parse).ToArray()));
        }
    }
}
