// The demo: a small order service, with the everyday waste that a profile should turn up.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Threading;

namespace Shop
{
class Cart
{
    public class Line
    {
        public string Product;
        public int Quantity;
        public decimal Price;
    }

    readonly List<Line> lines = new List<Line>();

    public IEnumerable<Line> Lines => lines;

    public void Add(string product, int quantity, decimal price)
    {
        lines.Add(new Line { Product = product, Quantity = quantity, Price = price });
    }

    public decimal Total()
    {
        return lines.GroupBy(line => line.Product)
            .Sum(group => group.Sum(line => line.Quantity * line.Price));
    }
}

static class Orders
{
    public static Cart Parse(string order)
    {
        var cart = new Cart();

        foreach (string item in order.Split(';'))
        {
            string[] fields = item.Split(',');
            cart.Add(fields[0].ToUpperInvariant(), int.Parse(fields[1]),
                     decimal.Parse(fields[2], CultureInfo.InvariantCulture));
        }
        return cart;
    }

    public static string Receipt(Cart cart)
    {
        string receipt = "";

        foreach (Cart.Line line in cart.Lines)
            receipt += line.Quantity + " x " + line.Product + "\n";
        return receipt + "Total: " + cart.Total();
    }

    public static int Send(string receipt)
    {
        var packet = new byte[2048];

        return Encoding.UTF8.GetBytes(receipt, 0, receipt.Length, packet, 0);
    }
}

static class Program
{
    static void Main()
    {
        const string Order = "tea,2,3.50;scone,4,1.25;jam,1,2.80;cream,1,1.90;tea,1,3.50";

        // It runs until it is killed, or for the milliseconds in this variable.
        string limit = Environment.GetEnvironmentVariable("SHOP_MS");

        for (int start = Environment.TickCount;
             limit == null || Environment.TickCount - start < int.Parse(limit);)
        {
            for (int i = 0; i < 100; i++)
                Orders.Send(Orders.Receipt(Orders.Parse(Order)));
            Thread.Sleep(1);
        }
    }
}
}
