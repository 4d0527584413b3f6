using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Example
{
public sealed record Product(int Id, string Name, decimal Price);

public sealed class Catalog
{
    readonly List<Product> products = new List<Product>();

    public byte[] Thumbnail { get; private set; }

    public async Task Load(int count)
    {
        await Task.Delay(20); // for a database
        for (int id = 0; id < count; id++)
            products.Add(new Product(id, "item " + id, id * 1.25m));
    }

    public async Task<List<Product>> Search(string word)
    {
        await Task.Delay(20); // for an index
        return products.Where(product => product.Name.Contains(word)).ToList();
    }

    public async Task<decimal> Total()
    {
        await Task.Yield();
        return await Task.Run(() => products.Sum(product => product.Price));
    }

    public int Count => products.Count;
}
}
