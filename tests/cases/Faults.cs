// Exceptions that no `throw` makes: the CPU raises some, and the runtime's helpers the rest.
using System;
using System.Runtime.CompilerServices;

static class Faults
{
    const int Times = 100;
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    class Cell
    {
        public int Value = 1;
        public virtual int Read()
        {
            return Value;
        }
    }

    interface IReader
    {
        int Read();
    }

    static Cell noCell = null;
    static IReader noReader = null;
    static Func<int> noDelegate = null;
    static Exception noException = null;
    static object text = "", sink;
    static object[] strings = new string[1], noArray = null;
    static int[] numbers = new int[1];

    [MethodImpl(Apart)]
    static int Divide(int zero)
    {
        return 100 / zero;
    }
    [MethodImpl(Apart)]
    static int Remainder(int zero)
    {
        return (int)(100UL % (ulong)zero);
    }
    [MethodImpl(Apart)]
    static int DivideLeast(int zero)
    {
        return (int.MinValue + zero) / (zero - 1);
    }
    [MethodImpl(Apart)]
    static int DivideInFrame(int zero)
    {
        int one = Divide(zero + 100);
        return one / zero + Divide(one);
    }
    [MethodImpl(Apart)]
    static int NullField(int zero)
    {
        return noCell.Value;
    }
    [MethodImpl(Apart)]
    static int NullCall(int zero)
    {
        return noCell.Read() + 1;
    }
    [MethodImpl(Apart)]
    static int NullInterface(int zero)
    {
        return noReader.Read() + 1;
    }
    [MethodImpl(Apart)]
    static int NullDelegate(int zero)
    {
        return noDelegate() + 1;
    }
    [MethodImpl(Apart)]
    static int NullStore(int zero)
    {
        noArray[0] = text;
        return 1;
    }
    [MethodImpl(Apart)]
    static int NullUnbox(int zero)
    {
        return (int)(object)noCell;
    }
    [MethodImpl(Apart)]
    static int NullLink(int zero)
    {
        noLink.Next = text;
        return 1;
    }
    [MethodImpl(Apart)]
    static int NullThrow(int zero)
    {
        throw noException;
    }
    [MethodImpl(Apart)]
    static int Overflow(int zero)
    {
        return checked(int.MaxValue - zero + 1);
    }
    [MethodImpl(Apart)]
    static int Convert(int zero)
    {
        return checked((int)(1e30 + zero));
    }
    [MethodImpl(Apart)]
    static int Length(int zero)
    {
        sink = new int[zero - 1];
        return 1;
    }
    [MethodImpl(Apart)]
    static int Cast(int zero)
    {
        return ((Cell)text).Value;
    }
    [MethodImpl(Apart)]
    static int CastToInterface(int zero)
    {
        return ((IReader)text).Read() + 1;
    }
    [MethodImpl(Apart)]
    static int Unbox(int zero)
    {
        return (int)text;
    }
    [MethodImpl(Apart)]
    static int Index(int zero)
    {
        return numbers[zero + 1];
    }
    [MethodImpl(Apart)]
    static int Mismatch(int zero)
    {
        strings[0] = numbers;
        return 1;
    }

    class Link
    {
        public object Next;
    }

    static Link noLink = null;

    [MethodImpl(Apart)]
    static int Call(Func<int, int> fault, int zero)
    {
        return fault(zero) + 1;
    }

    static void Main(string[] arguments)
    {
        foreach (var fault in new Func<int, int>[] {
                     Divide,   Remainder,       DivideLeast,  DivideInFrame, NullField,
                     NullCall, NullInterface,   NullDelegate, NullStore,     NullUnbox,
                     NullLink, NullThrow,       Overflow,     Convert,       Length,
                     Cast,     CastToInterface, Unbox,        Index,         Mismatch
                 })
        {
            Exception last = null;

            for (int i = 0; i < Times; i++)
            {
                try
                {
                    Call(fault, arguments.Length);
                }
                catch (Exception exception)
                {
                    last = exception;
                }
            }
            Console.WriteLine(fault.Method.Name + " " + last.GetType());
        }
        GC.KeepAlive(sink);
    }
}
