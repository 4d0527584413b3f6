// 2,000 of the smallest types, one object of each in turn. It prints "ready", and then makes as
// many rounds as each line says.
using System;

namespace Digit
{
interface Zero
{
}
interface One
{
}
interface Two
{
}
interface Three
{
}
interface Four
{
}
interface Five
{
}
interface Six
{
}
interface Seven
{
}
interface Eight
{
}
interface Nine
{
}
}

class Tiny<A, B, C, D>
{
}

static class ManyTypes
{
    public static volatile object Kept;

    static void Make<A, B, C, D>()
    {
        Kept = new Tiny<A, B, C, D>();
    }

    static void Ten<A, B, C>()
    {
        Make<A, B, C, Digit.Zero>();
        Make<A, B, C, Digit.One>();
        Make<A, B, C, Digit.Two>();
        Make<A, B, C, Digit.Three>();
        Make<A, B, C, Digit.Four>();
        Make<A, B, C, Digit.Five>();
        Make<A, B, C, Digit.Six>();
        Make<A, B, C, Digit.Seven>();
        Make<A, B, C, Digit.Eight>();
        Make<A, B, C, Digit.Nine>();
    }

    static void Hundred<A, B>()
    {
        Ten<A, B, Digit.Zero>();
        Ten<A, B, Digit.One>();
        Ten<A, B, Digit.Two>();
        Ten<A, B, Digit.Three>();
        Ten<A, B, Digit.Four>();
        Ten<A, B, Digit.Five>();
        Ten<A, B, Digit.Six>();
        Ten<A, B, Digit.Seven>();
        Ten<A, B, Digit.Eight>();
        Ten<A, B, Digit.Nine>();
    }

    static void Thousand<A>()
    {
        Hundred<A, Digit.Zero>();
        Hundred<A, Digit.One>();
        Hundred<A, Digit.Two>();
        Hundred<A, Digit.Three>();
        Hundred<A, Digit.Four>();
        Hundred<A, Digit.Five>();
        Hundred<A, Digit.Six>();
        Hundred<A, Digit.Seven>();
        Hundred<A, Digit.Eight>();
        Hundred<A, Digit.Nine>();
    }

    static void Rounds(int count)
    {
        for (int i = 0; i < count; i++)
        {
            Thousand<Digit.Zero>();
            Thousand<Digit.One>();
        }
    }

    static void Main()
    {
        Rounds(1);
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("done"))
            Rounds(int.Parse(line));
    }
}
