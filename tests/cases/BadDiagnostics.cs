// .NET: serves its own diagnostics socket in the runtime's place, and prints a line for each
// request. With "empty" it collects and hangs up, and with "mute" it never answers.
using System;
using System.Collections.Generic;
using System.IO;
using System.Net.Sockets;
using System.Threading;

static class BadDiagnostics
{
    static void Serve(Socket listener, bool is_mute)
    {
        for (var clients = new List<Socket>();;)
        {
            Socket client = listener.Accept();

            clients.Add(client);
            client.Receive(new byte[1000]);
            Console.WriteLine("asked");
            if (is_mute)
                continue;
            GC.Collect();
            client.Close();
        }
    }

    static void Main(string[] arguments)
    {
        string pattern = $"dotnet-diagnostic-{Environment.ProcessId}-*";
        string path = Directory.GetFiles(Path.GetTempPath(), pattern)[0];
        var listener = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);

        File.Delete(path);
        listener.Bind(new UnixDomainSocketEndPoint(path));
        listener.Listen();
        new Thread(() => Serve(listener, arguments[0] == "mute")) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}
