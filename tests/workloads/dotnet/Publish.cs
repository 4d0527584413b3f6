// The last steps of `dotnet publish`, with the SDK's own library. The rest of it needs NuGet.
//   host TEMPLATE EXECUTABLE ASSEMBLY    makes an executable that starts the assembly
//   bundle NAME FROM TO                  puts a folder's files into its executable of that name
using System;
using System.IO;
using System.Linq;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

static class Publish
{
    static void Main(string[] words)
    {
        if (words[0] == "host")
        {
            HostWriter.CreateAppHost(words[1], words[2], words[3]);
            return;
        }

        var files =
            Directory.GetFiles(words[2]).Select(path => new FileSpec(path, Path.GetFileName(path)));

        new Bundler(words[1], words[3]).GenerateBundle(files.ToList());
    }
}
