// An ASP.NET Core service with three faults, each on a line with the comment `fault: REASONS`. It
// prints its address, and runs until its input ends.
using System;
using System.Collections.Generic;
using System.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

// clang-format off
var builder = WebApplication.CreateBuilder();

builder.Logging.ClearProviders();

var service = builder.Build();
var till = new Shop.Till(service.Logger);

service.Urls.Add("http://127.0.0.1:0");
service.MapGet("/total", () => till.Total());
await service.StartAsync();
Console.WriteLine(service.Urls.Single());
Console.In.ReadToEnd();

namespace Shop {
class Till(ILogger logger) {
    readonly List<int> items = Enumerable.Range(0, 100).ToList();
    Func<int, bool> lastRule;

    int Discounted(int price) => Apply(price, offer => offer < price); // fault: closure, delegate

    int Apply(int price, Func<int, bool> rule) {
        lastRule = rule;
        return price - 1;
    }

    public string Total() {
        List<int> prices = items.Select(item => Discounted(item)).ToList();
        string receipt = "";

        foreach (int price in prices)
            logger.LogDebug("priced at {Price}", (decimal)price); // fault: box
        for (int i = 0; i < 12; i++)
            receipt += "one more item\n"; // fault: concat
        return receipt;
    }
}
}
