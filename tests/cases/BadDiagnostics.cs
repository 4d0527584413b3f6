// .NET: serves its own diagnostics socket in the runtime's place, and prints a line for each
// request. It never answers.
using System;
using System.Collections.Generic;
using System.IO;
using System.Net.Sockets;
using System.Threading;

static class BadDiagnostics
{
    static void Serve(Socket listener)
    {
        for (var clients = new List<Socket>();;)
        {
            Socket client = listener.Accept();

            clients.Add(client);
            client.Receive(new byte[1000]);
            Console.WriteLine("asked");
        }
    }

    static void Main()
    {
        string pattern = $"dotnet-diagnostic-{Environment.ProcessId}-*";
        string path = Directory.GetFiles(Path.GetTempPath(), pattern)[0];
        var listener = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);

        File.Delete(path);
        listener.Bind(new UnixDomainSocketEndPoint(path));
        listener.Listen();
        new Thread(() => Serve(listener)) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}
