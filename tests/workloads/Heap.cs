// Heaps with known answers. It prints "ready", then obeys each line, "ORDER [NUMBER]", and answers
// with the number of full collections so far.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

#pragma warning disable 414, 649 // fields that are only there to be found

namespace Stock
{
// Items form a ring, and each has a tag of its own that points back. All share one catalogue.
class Item
{
    public Item Next;
    public Tag Tag;
    public Catalogue Catalogue;
}

class Tag
{
    public Item Owner;
}

class Catalogue
{
    public long[] Prices = new long[1000];
}

class Link
{
    public Link Next;
}

class Local
{
}

class Paired
{
}

struct Pair
{
    public long Number;
    public Paired First, Second;
}

// Too many words for a bitmap in the descriptor itself.
class Wide
{
    public Row A, B, C, D, E, F, G, H, I, J;

    public struct Row
    {
        public long A, B, C, D, E, F, G;
        public Paired Last;
    }
}

static class Store<T>
{
    public static T Held;
}

public static class Program
{
    static readonly List<Item> items = new List<Item>(200000);
    static Catalogue catalogue; // so that no item retains it
    static Link chain;
    static Pair[] pairs;
    static Wide.Row[] rows;
    static Pair pair;

    static void Keep(int count)
    {
        catalogue = catalogue ?? new Catalogue();
        for (int i = 0; i < count; i++)
        {
            var item = new Item { Catalogue = catalogue };

            item.Tag = new Tag { Owner = item };
            items.Add(item);
        }
        for (int i = 0; i < items.Count; i++)
            items[i].Next = items[(i + 1) % items.Count];
    }

    static void Chain(int count)
    {
        for (int i = 0; i < count; i++)
            chain = new Link { Next = chain };
    }

    // 200 objects in the array of pairs, 100 in that of rows, and 3 more.
    static void Shapes()
    {
        pairs = new Pair[100];
        rows = new Wide.Row[100];
        for (int i = 0; i < 100; i++)
        {
            pairs[i] = new Pair { Number = i, First = new Paired(), Second = new Paired() };
            rows[i].Last = new Paired();
        }
        pair.Second = new Paired();
        Store<Wide>.Held = new Wide();
        Store<Wide>.Held.A.Last = new Paired();
        Store<Wide>.Held.J.Last = new Paired();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Obey(string order, int count)
    {
        if (order == "keep")
            Keep(count);
        else if (order == "chain")
            Chain(count);
        else if (order == "shapes")
            Shapes();
        else if (order == "drop")
            chain = null;
        for (int i = 0; order == "collect" && i < count; i++)
            GC.Collect();
        if (order == "young")
            GC.Collect(0);
    }

    static void Main()
    {
        var local = new Local();

        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = (line + " 1").Split(' ');
            // No stack is left pointing into what it makes.
            var thread = new Thread(() => Obey(words[0], int.Parse(words[1])));

            thread.Start();
            thread.Join();
            Console.WriteLine(GC.CollectionCount(GC.MaxGeneration));
        }
        GC.KeepAlive(local);
    }
}
}
