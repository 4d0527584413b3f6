// Prints the objects and bytes of each type in a log, as Mono's own library reads it.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Mono.Profiler.Log;

class PerType : LogEventVisitor
{
    readonly Dictionary<long, string> names = new Dictionary<long, string>();
    readonly Dictionary<long, long> classes = new Dictionary<long, long>();
    readonly List<AllocationEvent> objects = new List<AllocationEvent>();

    public override void Visit(ClassLoadEvent loaded) => names[loaded.ClassPointer] = loaded.Name;

    public override void Visit(VTableLoadEvent loaded)
    {
        classes[loaded.VTablePointer] = loaded.ClassPointer;
    }

    public override void Visit(AllocationEvent made) => objects.Add(made);

    static void Main(string[] paths)
    {
        var log = new PerType();

        new LogProcessor(new LogStream(File.OpenRead(paths[0])), log, null).Process();
        foreach (var type in log.objects.GroupBy(o => log.names[log.classes[o.VTablePointer]]))
            Console.WriteLine($"{type.Count()} {type.Sum(o => o.ObjectSize)} {type.Key}");
    }
}
