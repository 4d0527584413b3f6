using System.Threading.Tasks;
using Xunit;

namespace Example
{
// xUnit runs these classes at the same time.
public class SearchTests
{
    [Fact]
    public async Task FindsByName()
    {
        var catalog = new Catalog();

        await catalog.Load(100);
        Assert.Equal(19, (await catalog.Search("7")).Count);
    }
}

public class PriceTests
{
    [Fact]
    public async Task AddsUp()
    {
        var catalog = new Catalog();

        await catalog.Load(20);
        Assert.Equal(237.5m, await catalog.Total());
    }

    [Fact]
    public void StartsEmpty() => Assert.Equal(0, new Catalog().Count);
}
}
