/* A host that loads Mono as a library: embedder LIBMONOSGEN PROGRAM.exe [ARGUMENT...] */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*mono_main)(int, char **) = library ? dlsym(library, "mono_main") : NULL;

    if (!mono_main) {
        fprintf(stderr, "cannot load Mono\n");
        return 1;
    }
    return mono_main(argc - 1, argv + 1) != 0;
}
