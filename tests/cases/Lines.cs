// Allocates on known lines, in a loop, until its input ends. It says "ready" once it is warm, or
// with any argument at once.
//
// A comment `site: TYPE REASON` marks each line that allocates, where TYPE is a part of the type's
// name, or * for any. One line may have several, with commas between them.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

// clang-format off
namespace Marked {
class First {} class Second {} class Third {} class Odd {} class Even {} class Chosen {}
class CaseA {} class CaseB {} class Leaf {} class Deep {} class Left {} class Right {}
class Inner {} class Paired {} class Listed {} class InLambda {} class Yielded {} class Resumed {}
class BeforeAwait {} class AfterAwait {} class Tried {} class Caught {} class Finally {}
class InLoop {} class Made {} class Projected {} class Local {} class Grown {} class Cell {}
class Twin {} class ByNumber {} class ByText {} class Item<T> {}
struct Point { public long X; }
struct Maybe { public long X; }
enum Colour { Red, Green }
delegate int Reader();
delegate int Counter();
interface IMaker { object Make(); }

class Maker : IMaker {
    public object Make() {
        return new Made(); // site: Made new
    }
}

class Holder {
    public object Value;

    public Holder() {
        Value = new Inner(); // site: Inner new
    }
}

static class Sites {
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static readonly IMaker maker = new Maker();
    static readonly List<int> numbers = new List<int> { 1, 2, 3 };
    static readonly string[] words = { "one", "two", "three" };
    public static object Sink, Other;
    static int count;

    [MethodImpl(Apart)] static void Use(object one, object other = null) { Sink = one; Other = other; }
    [MethodImpl(Apart)] static void UseAll(params Listed[] all) { Sink = all; }

    static object MakeLeaf() {
        return new Leaf(); // site: Leaf new
    }

    static object Deep3() {
        return new Deep(); // site: Deep new
    }

    static object Deep2() { return Deep3(); }
    static object Deep1() { return Deep2(); }

    static object MakeLeft() {
        return new Left(); // site: Left new
    }

    static object MakeRight() {
        return new Right(); // site: Right new
    }

    static T[] Pair<T>() {
        return new T[2]; // site: Paired[] array
    }

    [MethodImpl(Apart)] public static void Statements(int n) {
        Sink = new First(); // site: First new
        count += n;
        Sink = new Second(); // site: Second new
        var array = new Third[n & 7]; // site: Third[] array
        count += array.Length;
        Use(array);
        Sink = new Twin(); // site: Twin new
        Other = new Twin(); // site: Twin new
        Sink = new Cell[2, 2]; // site: Cell[,] array
        Sink = new Item<int>(); // site: Item<System.Int32> new
        Sink = new Item<string>(); // site: Item<System.String> new
    }

    [MethodImpl(Apart)] public static void Branches(int n) {
        if ((n & 1) != 0)
            Sink = new Odd(); // site: Odd new
        else
            Sink = new Even(); // site: Even new
        Sink = (n & 2) != 0 ? new Chosen() : null; // site: Chosen new
        switch (n & 3) {
        case 0:
            Use(new CaseA()); // site: CaseA new
            break;
        case 1:
            Use(new CaseB()); // site: CaseB new
            break;
        }
    }

    [MethodImpl(Apart)] public static void Inlined(int n) {
        Sink = MakeLeaf();
        count += n;
        Sink = Deep1();
        Use(MakeLeft(), MakeRight());
        Sink = new Holder(); // site: Holder new
        Sink = Pair<Paired>();
        Sink = maker.Make();
    }

    [MethodImpl(Apart)] public static void Hidden(int n) {
        UseAll(null, null); // site: Listed[] params
        var point = new Point { X = n };
        Sink = point; // site: Point box
        Maybe? maybe = new Maybe { X = n };
        Sink = maybe; // site: Maybe box
        count++;
        Use((Colour)(n & 1)); // site: Colour box
    }

    [MethodImpl(Apart)] public static void Library(int n) {
        string text = words[0];
        for (int i = 0; i < 2; i++)
            text += words[i + 1]; // site: System.String concat
        Sink = text + words[0] + text + words[1] + text; // site: System.String concat, System.String[] concat
        Sink = text.Substring(1 + (n & 1)); // site: System.String call
        var list = new List<Grown>(); // site: List<Marked.Grown> new
        Use(list);
        list.Add(null); // site: Grown[] call
    }

    [MethodImpl(Apart)] public static void Lambda(int n) { Reader read = () => Lambda2(n); // site: * closure, Reader delegate
        Use(read);
        Action<int> allocate = m => {
            count += m;
            Sink = new InLambda(); // site: InLambda new
        };
        allocate(read());
    }

    static int Lambda2(int n) { return n; }

    static Counter Capture(int n) { return () => n; } // site: * closure, Counter delegate

    static object Project(int n) {
        Use(Capture(n));
        return new Projected(); // site: Projected new
    }

    [MethodImpl(Apart)] public static void Query(int n) {
        Sink = numbers.Select(m => Project(m)).ToList(); // site: Select call, List<System.Object> call, System.Object[] call
    }

    static IEnumerable<object> Steps(int n) { yield return new Yielded(); // site: <Steps iterator, Yielded new
        count += n;
        yield return new Resumed(); // site: Resumed new
    }

    [MethodImpl(Apart)] public static void Iterate(int n) {
        foreach (var step in Steps(n))
            Sink = step;
    }

    public sealed class Gate : INotifyCompletion {
        public static readonly Gate Only = new Gate();
        public Action Waiting;
        public bool IsCompleted { get { return false; } }
        public Gate GetAwaiter() { return this; }
        public void GetResult() {}
        public void OnCompleted(Action next) { Waiting = next; }
    }

    static async Task Wait() {
        Sink = new BeforeAwait(); // site: BeforeAwait new
        await Gate.Only; // site: * async
        Sink = new AfterAwait(); // site: AfterAwait new
    }

    [MethodImpl(Apart)] public static void Await(int n) {
        Use(Wait());
        Gate.Only.Waiting();
    }

    static readonly Exception failure = new InvalidOperationException();

    [MethodImpl(Apart)] public static void Handlers(int n) {
        try {
            Sink = new Tried(); // site: Tried new
            if (n % 256 == 0)
                throw failure; // site: *
        } catch (InvalidOperationException) {
            Sink = new Caught[4096]; // site: Caught[] array
        } finally {
            Sink = new Finally(); // site: Finally new
        }
    }

    [MethodImpl(Apart)] static void Store(int n) {
        Sink = new ByNumber(); // site: ByNumber new
    }

    [MethodImpl(Apart)] static void Store(string text) {
        Sink = new ByText(); // site: ByText new
    }

    [MethodImpl(Apart)] public static void Overloads(int n) {
        Store(n);
        Store(words[0]);
    }

    // The runtime's own idea of the lines of a stack, innermost first.
    [MethodImpl(Apart)] public static string Trace() {
        Sink = new Local();
        var frames = new StackTrace(1, true).GetFrames().Where(frame => frame.GetMethod().Module == typeof(Sites).Module);
        return string.Join(" ", frames.Select(frame => frame.GetFileLineNumber()));
    }
}

static class Program {
    static volatile bool isOver;

    [MethodImpl(MethodImplOptions.NoInlining)] static string Traced(int depth) {
        if (depth == 0)
            return Sites.Trace() + "";
        try {
            string lines = Traced(depth - 1);
            return lines.Trim();
        } finally {
            Sites.Sink = null;
        }
    }

    // Where in the library's precompiled code it is thrown: the method's token and the IL offset.
    static string Thrown() {
        try {
            return Convert.FromBase64String("!!!!").ToString();
        } catch (FormatException e) {
            StackFrame frame = new StackTrace(e).GetFrame(0);
            return frame.GetMethod().MetadataToken + " " + frame.GetILOffset();
        }
    }

    static void Listen() {
        for (string order; (order = Console.ReadLine()) != null;)
            Console.WriteLine(order == "throw" ? Thrown() : Traced(2));
        isOver = true;
    }

    // It is entered once, so .NET replaces it on the stack.
    static void Main(string[] args) {
        Action<int>[] sites = { Sites.Statements, Sites.Branches, Sites.Inlined, Sites.Hidden,
            Sites.Library, Sites.Lambda, Sites.Query, Sites.Iterate, Sites.Await, Sites.Handlers,
            Sites.Overloads };
        var random = new Random(1);
        var clock = Stopwatch.StartNew();
        int rounds = 0;

        new Thread(Listen) { IsBackground = true }.Start();
        for (bool isWarm = false; !isOver;) {
            sites[random.Next(sites.Length)](random.Next());
            Sites.Sink = new InLoop(); // site: InLoop new
            if (++rounds % 1024 == 0)
                Thread.Sleep(1);
            if (!isWarm && rounds > 4096 && (args.Length > 0 || (rounds > 50000 && clock.ElapsedMilliseconds > 1500))) {
                Console.WriteLine("ready");
                isWarm = true;
            }
        }
    }
}
}
