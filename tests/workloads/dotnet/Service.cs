// An ASP.NET Core service on loopback. It prints its address, then answers each line with the bytes
// that the runtime has counted.
using System;
using System.Linq;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

namespace Shop
{
static class Service
{
    static async Task<object> Orders(int count)
    {
        await Task.Yield();
        return Enumerable.Range(0, count)
            .Select(i => new { Id = i, Product = $"item {i}", Price = i * 1.25m })
            .ToList();
    }

    static void Main()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();

        builder.Logging.ClearProviders();

        WebApplication service = builder.Build();

        service.Urls.Add("http://127.0.0.1:0");
        service.MapGet("/orders/{count}", Orders);
        service.StartAsync().Wait();
        Console.WriteLine(service.Urls.Single());
        while (Console.ReadLine() != null)
            Console.WriteLine(GC.GetTotalAllocatedBytes(precise: true));
    }
}
}
