/* A program that embeds Mono through its API, as a game or a server does: host PROGRAM.exe */
#include <stddef.h>

void mono_set_dirs(const char *assemblies, const char *configuration);
void mono_config_parse(const char *file);
void *mono_jit_init(const char *name);
void *mono_domain_assembly_open(void *domain, const char *file);
int mono_jit_exec(void *domain, void *assembly, int argc, char **argv);

int main(int argc, char **argv)
{
    mono_set_dirs("/usr/lib", "/etc");
    mono_config_parse(NULL);

    void *domain = argc > 1 ? mono_jit_init(argv[1]) : NULL;
    void *assembly = domain ? mono_domain_assembly_open(domain, argv[1]) : NULL;

    return !assembly || mono_jit_exec(domain, assembly, argc - 1, argv + 1) != 0;
}
