// For `dotnet test`: one test that allocates, and its own adapter, since the usual ones are on
// NuGet.
using System;
using System.Collections.Generic;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

namespace Shop
{
class Receipt
{
}

[FileExtension(".dll"), DefaultExecutorUri(Executor), ExtensionUri(Executor)]
public class Suite : ITestDiscoverer, ITestExecutor
{
    const string Executor = "executor://shop";
    public static object Kept;

    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle results)
    {
        for (int i = 0; i < 100000; i++)
            Kept = new Receipt();
        foreach (string source in sources)
            results.RecordResult(new TestResult(new TestCase(
                "Receipts", new Uri(Executor), source)) { Outcome = TestOutcome.Passed });
    }

    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle results)
    {
    }

    public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext context,
                              IMessageLogger logger, ITestCaseDiscoverySink sink)
    {
    }

    public void Cancel() {}
}
}
