// Load for Requests.cs: RequestsClient URL keep-alive|close|http2. Each line is an order, such as
// "2.5 4:/small/7 1:POST:/large/7": seconds, and then how many callers repeat each request. The
// answer, as JSON, has each path's count and latencies by this program's clock.
//
// A trace id is "feed", the path's place in the order in 4 digits, and a serial number in 24.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Http;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;

static class RequestsClient
{
    record Call(long Ns, string Trace);

    static HttpClient client;
    static string protocol;
    static long serial;

    static HttpRequestMessage Request(string[] parts, string trace)
    {
        string method = parts.Length > 2 ? parts[1] : "GET";
        var request = new HttpRequestMessage(new HttpMethod(method), parts[^1]);

        request.Headers.Add("traceparent", $"00-{trace}-00f067aa0ba902b7-01");
        if (protocol == "close")
            request.Headers.ConnectionClose = true;
        if (protocol == "http2")
        {
            request.Version = HttpVersion.Version20;
            request.VersionPolicy = HttpVersionPolicy.RequestVersionExact;
        }
        if (method == "GRPC")
        {
            request.Method = HttpMethod.Post;
            request.Content = new ByteArrayContent(new byte[5]); // an empty message
            request.Content.Headers.Add("Content-Type", "application/grpc");
        }
        return request;
    }

    static async Task<List<Call>> Repeat(string[] parts, int place, long end)
    {
        var calls = new List<Call>();

        while (Stopwatch.GetTimestamp() < end)
        {
            string trace = $"feed{place:x4}{Interlocked.Increment(ref serial):x24}";
            using HttpRequestMessage request = Request(parts, trace);
            long start = Stopwatch.GetTimestamp();
            using HttpResponseMessage response = await client.SendAsync(request);

            calls.Add(new Call(Stopwatch.GetElapsedTime(start).Ticks * 100, trace));
            if (response.StatusCode != HttpStatusCode.NotFound || !parts[^1].StartsWith("/missing"))
                response.EnsureSuccessStatusCode();
        }
        return calls;
    }

    static async Task<object> Load(string word, int place, long end)
    {
        string[] parts = word.Split(':');
        var callers = Enumerable.Range(0, int.Parse(parts[0]))
                          .Select(
                              _ => Repeat(parts, place, end));
        List<Call>[] each = await Task.WhenAll(callers);
        Call[] calls = each.SelectMany(list => list).OrderBy(call => call.Ns).ToArray();

        return new Dictionary<string, object> {
            ["path"] = parts[^1],
            ["count"] = calls.Length,
            ["p50_ns"] = calls[(calls.Length - 1) / 2].Ns,
            ["p99_ns"] = calls[(calls.Length * 99 - 1) / 100].Ns,
            ["max_ns"] = calls[^1].Ns,
            ["total_ns"] = calls.Sum(call => call.Ns),
            ["slowest_trace"] = calls[^1].Trace,
        };
    }

    static void Main(string[] arguments)
    {
        var handler = new SocketsHttpHandler { UseProxy = false, ActivityHeadersPropagator = null };

        client = new HttpClient(handler) { BaseAddress = new Uri(arguments[0]) };
        protocol = arguments[1];
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line)
        {
            string[] words = line.Split(' ');
            long end =
                Stopwatch.GetTimestamp() + (long)(double.Parse(words[0]) * Stopwatch.Frequency);
            var loads = words.Skip(1).Select((word, place) => Load(word, place, end));

            Console.WriteLine(JsonSerializer.Serialize(Task.WhenAll(loads).Result));
        }
    }
}
