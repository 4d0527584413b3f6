// Prints a line for each type in a dump: its name, its objects and their bytes, and then those of
// them that a root leads to.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Microsoft.Diagnostics.Runtime;

static class Census
{
    static void Main(string[] args)
    {
        using DataTarget target = DataTarget.LoadDump(args[0]);
        ClrInfo clr = target.ClrVersions[0];
        string folder = Path.GetDirectoryName(clr.ModuleInfo.FileName);
        // It is the runtime's own, but ClrMD cannot read the version in a dump with only the heap.
        ClrHeap heap =
            clr.CreateRuntime(Path.Combine(folder, "libmscordaccore.so"), ignoreMismatch: true)
                .Heap;
        var live = new HashSet<ulong>();
        var work = new Stack<ClrObject>(heap.EnumerateRoots().Select(root => root.Object));

        foreach (ClrSegment segment in heap.Segments.Where(one => one.Kind == GCSegmentKind.Frozen))
            segment.EnumerateObjects().ToList().ForEach(work.Push);
        while (work.TryPop(out ClrObject one))
        {
            if (one.IsValid && live.Add(one.Address))
                one.EnumerateReferences().ToList().ForEach(work.Push);
        }
        foreach (var type in heap.EnumerateObjects()
                     .Where(one => !one.IsFree)
                     .GroupBy(one => one.Type))
            Console.WriteLine(
                $"{type.Key.Name}\t{Sums(type)}\t{Sums(type.Where(one => live.Contains(one.Address)))}");
    }

    static string Sums(IEnumerable<ClrObject> all) =>
        $"{all.Count()}\t{all.Sum(one => ((long)one.Size + 7) / 8 * 8)}";
}
