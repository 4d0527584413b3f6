// Windows for `allocbpf --window marker`. Add this file to your project, and put
// liballocbpf_marker.so beside your assembly. Without the library these calls do nothing.
using System;
using System.Runtime.InteropServices;

namespace Allocbpf
{
public static class Window
{
    const string Library = "allocbpf_marker";

    /// <summary>Whether the marker library was found.</summary>
    public static readonly bool IsAvailable;

    // Binding a native function allocates, and the first call of End is inside a window.
    static Window()
    {
        try
        {
            allocbpf_window_end();
            IsAvailable = true;
        }
        catch (DllNotFoundException)
        {
        }
    }

    /// <summary>Begins a window on this thread. Windows may nest.</summary>
    public static void Begin(long id)
    {
        if (IsAvailable)
            allocbpf_window_begin(id);
    }

    /// <summary>Ends this thread's innermost window.</summary>
    public static void End()
    {
        if (IsAvailable)
            allocbpf_window_end();
    }

    [DllImport(Library)]
    static extern void allocbpf_window_begin(long id);

    [DllImport(Library)]
    static extern void allocbpf_window_end();
}
}
