// An ASP.NET Core service on loopback, whose routes allocate and wait in known ways. It prints its
// address, then answers each line with its own counters, as JSON. The lines "background on" and
// "background off" start and stop a loop that allocates outside any request.
//
// Options: cleared (no logging providers), http2 (without TLS), slim, accessor, listener,
// small-pool (the thread pool's own minimum), slow (each of Waits takes four times as long),
// heavier (/small allocates 4.5 KiB more on average, which is 20%).
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Mvc;
using Microsoft.AspNetCore.Routing;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Logging;

namespace Store
{
static class Work
{
    static object kept;

    // Each array is 1,024 bytes with its header.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Allocate(int kibibytes)
    {
        for (int i = 0; i < kibibytes; i++)
            kept = new byte[1000];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Spin(int milliseconds)
    {
        long end = Stopwatch.GetTimestamp() + milliseconds * Stopwatch.Frequency / 1000;

        for (int i = 0; i % 1000 != 0 || Stopwatch.GetTimestamp() < end; i++)
        {
        }
    }
}

static class Orders
{
    public static bool IsHeavier;

    static int SmallKibibytes => IsHeavier ? Random.Shared.Next(24, 26) : 20;

    static async Task<int> Load(int kibibytes)
    {
        await Task.Yield();
        Work.Allocate(kibibytes);
        return kibibytes;
    }

    public static async Task<string> Small(string id) => $"{await Load(SmallKibibytes)}";

    public static async Task<string> Large(string id) => $"{await Load(100)}";
}

static class Waits
{
    static readonly object Ledger = new object();
    public static int Scale = 1;

    public static async Task<string> Delay()
    {
        await Task.Delay(50 * Scale); // the delay
        return "ok";
    }

    public static async Task<string> Twice()
    {
        await Task.Delay(20 * Scale); // the short await
        await Task.Delay(60 * Scale); // the long await
        return "ok";
    }

    // With n requests at once, each waits n - 1 times as long as it holds the lock.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Lock()
    {
        lock (Ledger)
        {
            Thread.Sleep(10 * Scale);
        }
        return "ok";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Sleep()
    {
        Thread.Sleep(30 * Scale);
        return "ok";
    }

    static async Task<string> Fetch()
    {
        await Task.Delay(40 * Scale);
        return "ok";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Result() => Fetch().Result;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Spin()
    {
        Work.Spin(20 * Scale);
        return "ok";
    }
}

// Each Leaf allocates 50 KiB after it has been suspended, with the route's handler among its
// awaiters.
static class Awaitables
{
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    static async ValueTask PooledLeaf()
    {
        await Task.Delay(2);
        Work.Allocate(50);
    }

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    static async ValueTask PooledMiddle() => await PooledLeaf();

    public static async Task Pooled() => await PooledMiddle();

    static async Task WhenAllLeaf()
    {
        await Task.Delay(2);
        Work.Allocate(50);
    }

    public static async Task WhenAll() => await Task.WhenAll(WhenAllLeaf(), WhenAllLeaf());

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunLeaf()
    {
        Thread.Sleep(2); // until the handler awaits this task
        Work.Allocate(50);
        Thread.MemoryBarrier(); // no tail call
    }

    public static async Task Run() => await Task.Run(RunLeaf);

    static async IAsyncEnumerable<int> IteratorLeaf()
    {
        for (int i = 0; i < 2; i++)
        {
            await Task.Delay(2);
            Work.Allocate(25);
            yield return i;
        }
    }

    public static async Task Iterator()
    {
        await foreach (int _ in IteratorLeaf()) {}
    }

    static async Task Produce(ChannelWriter<int> writer)
    {
        await Task.Delay(2);
        writer.TryWrite(50);
    }

    static async Task ChannelLeaf(ChannelReader<int> reader)
    {
        Work.Allocate(await reader.ReadAsync());
    }

    public static async Task Channels()
    {
        var options = new UnboundedChannelOptions { AllowSynchronousContinuations = true };
        Channel<int> channel = Channel.CreateUnbounded<int>(options);

        _ = Produce(channel.Writer);
        await ChannelLeaf(channel.Reader);
    }
}

static class Background
{
    public static volatile bool IsOn;

    static async Task Afterwards()
    {
        await Task.Delay(20);
        Work.Allocate(50);
    }

    public static string Outlive()
    {
        _ = Afterwards();
        return "ok";
    }

    public static async Task Loop()
    {
        while (true)
        {
            await Task.Delay(IsOn ? 1 : 100);
            if (IsOn)
                Work.Allocate(200);
        }
    }
}

[ApiController]
[Route("api/products")]
public class ProductsController : ControllerBase
{
    [HttpGet("{id}")]
    public async Task<string> Get(string id)
    {
        await Task.Yield();
        Work.Allocate(40);
        return "ok";
    }
}

public class HomeController : Controller
{
    public string Index()
    {
        Work.Allocate(30);
        return "ok";
    }

    public string About()
    {
        Work.Allocate(60);
        return "ok";
    }
}

static partial class Service
{
    static readonly ConcurrentDictionary<string, StrongBox<long>> Served = new();

    // For a build with packages from NuGet.
    static partial void AddPackages(WebApplicationBuilder builder, string[] options);
    static partial void UsePackages(WebApplication service, string[] options);

    static Task Count(HttpContext context, RequestDelegate next)
    {
        string route = (context.GetEndpoint() as RouteEndpoint)?.RoutePattern.RawText ?? "";

        Interlocked.Increment(ref Served
                                  .GetOrAdd(route,
                                            _ => new StrongBox<long>())
                                  .Value);
        return next(context);
    }

    static void Listen()
    {
        var listener = new ActivityListener();

        listener.ShouldListenTo = source => source.Name == "Microsoft.AspNetCore";
        listener.Sample = (ref ActivityCreationOptions<ActivityContext> _) =>
            ActivitySamplingResult.AllData;
        ActivitySource.AddActivityListener(listener);
    }

    static WebApplication Build(string[] options)
    {
        WebApplicationBuilder builder = options.Contains("slim")
                                            ? WebApplication.CreateSlimBuilder()
                                            : WebApplication.CreateBuilder();

        builder.Logging.SetMinimumLevel(LogLevel.Warning); // as the templates have ASP.NET Core's
        if (options.Contains("cleared"))
            builder.Logging.ClearProviders();
        if (options.Contains("accessor"))
            builder.Services.AddHttpContextAccessor();
        if (options.Contains("listener"))
            Listen();
        if (options.Contains("http2"))
            builder.Services.Configure<KestrelServerOptions>(
                kestrel => kestrel.ConfigureEndpointDefaults(endpoint => endpoint.Protocols =
                                                                 HttpProtocols.Http2));
        builder.Services.AddControllers();
        AddPackages(builder, options);
        return builder.Build();
    }

    static void Map(WebApplication service)
    {
        service.MapGet("/small/{id}", Orders.Small);
        service.MapGet("/large/{id}", Orders.Large);
        service.MapPost("/large/{id}", Orders.Large);
        service.MapGet("/delay", Waits.Delay);
        service.MapGet("/twice", Waits.Twice);
        service.MapGet("/lock", Waits.Lock);
        service.MapGet("/sleep", Waits.Sleep);
        service.MapGet("/result", Waits.Result);
        service.MapGet("/spin", Waits.Spin);
        service.MapGet("/pooled", Awaitables.Pooled);
        service.MapGet("/whenall", Awaitables.WhenAll);
        service.MapGet("/run", Awaitables.Run);
        service.MapGet("/iterator", Awaitables.Iterator);
        service.MapGet("/channel", Awaitables.Channels);
        service.MapGet("/outlive", Background.Outlive);
        service.MapControllers();
        service.MapControllerRoute("default", "{controller}/{action}/{id?}");
    }

    static void Main(string[] options)
    {
        WebApplication service = Build(options);

        Waits.Scale = options.Contains("slow") ? 4 : 1;
        Orders.IsHeavier = options.Contains("heavier");
        if (!options.Contains("small-pool"))
            ThreadPool.SetMinThreads(24, 1);
        service.Urls.Add("http://127.0.0.1:0");
        service.Use(Count);
        UsePackages(service, options);
        Map(service);
        service.StartAsync().Wait();
        _ = Task.Run(Background.Loop);
        Console.WriteLine(service.Urls.Single());
        while (Console.ReadLine() is string line)
        {
            if (line.StartsWith("background "))
                Background.IsOn = line == "background on";

            var requests = Served.ToDictionary(pair => pair.Key, pair => pair.Value.Value);
            long bytes = GC.GetTotalAllocatedBytes(precise: true);

            Console.WriteLine(JsonSerializer.Serialize(new { requests, bytes }));
        }
    }
}
}
