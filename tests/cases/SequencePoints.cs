// Prints each visible sequence point of a portable PDB as System.Reflection.Metadata reads it: the
// method's token, the IL offset, the line and the file's checksum.
using System;
using System.IO;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;

static class SequencePoints
{
    static void Main(string[] args)
    {
        using var provider = MetadataReaderProvider.FromPortablePdbStream(File.OpenRead(args[0]));
        MetadataReader reader = provider.GetMetadataReader();

        foreach (MethodDebugInformationHandle method in reader.MethodDebugInformation)
        {
            int token = MetadataTokens.GetToken(method.ToDefinitionHandle());

            foreach (SequencePoint point in reader.GetMethodDebugInformation(method)
                         .GetSequencePoints())
            {
                byte[] checksum = reader.GetBlobBytes(reader.GetDocument(point.Document).Hash);

                if (!point.IsHidden)
                    Console.WriteLine(
                        $"{token} {point.Offset} {point.StartLine} {Convert.ToHexString(checksum)}");
            }
        }
    }
}
