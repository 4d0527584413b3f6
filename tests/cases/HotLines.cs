// Spends known shares of its time on two lines of one method, until its input ends.
using System;
using System.Threading;

// clang-format off
static class HotLines {
    static ulong state = 1;

    static void Round() {
        for (int i = 0; i < 3000; i++) state = state * state + 1; // share: 0.75
        for (int i = 0; i < 1000; i++) state = state * state + 1; // share: 0.25
    }

    static void Main() {
        new Thread(() => { for (;;) Round(); }) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
    }
}
