// More options for Requests.cs: grpc, opentelemetry and serilog.
using System.Linq;
using System.Threading.Tasks;
using Grpc.Core;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.DependencyInjection;
using OpenTelemetry.Metrics;
using OpenTelemetry.Trace;
using Serilog;

namespace Store
{
// What protoc would write, for messages that are plain bytes.
[BindServiceMethod(typeof(StockBase), nameof(Bind))]
public abstract class StockBase
{
    static Method<byte[], byte[]> Unary(string name)
    {
        Marshaller<byte[]> bytes = Marshallers.Create(message => message, message => message);

        return new Method<byte[], byte[]>(MethodType.Unary, "store.Stock", name, bytes, bytes);
    }

    public static void Bind(ServiceBinderBase binder, StockBase service)
    {
        foreach (string name in new[] { nameof(Count), nameof(Reserve) })
            binder.AddMethod(Unary(name), (UnaryServerMethod<byte[], byte[]>)null);
    }

    public abstract Task<byte[]> Count(byte[] request, ServerCallContext context);
    public abstract Task<byte[]> Reserve(byte[] request, ServerCallContext context);
}

public class Stock : StockBase
{
    public override async Task<byte[]> Count(byte[] request, ServerCallContext context)
    {
        await Task.Yield();
        Work.Allocate(100);
        return request;
    }

    public override async Task<byte[]> Reserve(byte[] request, ServerCallContext context)
    {
        await Task.Delay(50 * Waits.Scale); // the call's delay
        return request;
    }
}

static partial class Service
{
    static partial void AddPackages(WebApplicationBuilder builder, string[] options)
    {
        if (options.Contains("grpc"))
            builder.Services.AddGrpc();
        if (options.Contains("opentelemetry"))
            builder.Services.AddOpenTelemetry()
                .WithTracing(tracing => tracing.AddAspNetCoreInstrumentation())
                .WithMetrics(metrics => metrics.AddAspNetCoreInstrumentation());
        if (options.Contains("serilog"))
            builder.Host.UseSerilog((_, logger) => logger.Enrich.FromLogContext());
    }

    static partial void UsePackages(WebApplication service, string[] options)
    {
        if (options.Contains("serilog"))
            service.UseSerilogRequestLogging();
        if (options.Contains("grpc"))
            service.MapGrpcService<Stock>();
    }
}
}
