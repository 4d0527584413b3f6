/* The arguments of a USDT probe, which its note has in the assembler's AT&T syntax. */
#include "binary/usdt_notes.h"
#include "x86.h"

/* SIZE@ and then $CONSTANT, %REGISTER or OFFSET(%BASE,%INDEX,SCALE). */
#define NUMBER "(?:-?(?:0x[0-9a-f]+|[0-9]+))"
#define OPERAND                                                                                    \
    "^(?<sign>-?)(?<bytes>[1248])f?@(?:\\$(?<offset>" NUMBER ")|%(?<base>\\w+)|(?<offset>" NUMBER  \
    ")?(?<load>\\()(?:%(?<base>\\w+))?(?:,%(?<index>\\w+)(?:,(?<scale>[1248]))?)?\\))$"

static char *part_of(const GMatchInfo *match, const char *name)
{
    char *text = g_match_info_fetch_named(match, name);

    return text ? text : g_strdup("");
}

static bool parse_register(const GMatchInfo *match, const char *part, __u8 *reg)
{
    g_autofree char *name = part_of(match, part);

    *reg = x86_register_named(name);
    return *reg != CPU_NO_REGISTER || !*name;
}

static bool parse_operand(const GRegex *pattern, const char *text, struct usdt_operand *operand)
{
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(pattern, text, 0, &match))
        return false;

    g_autofree char *sign = part_of(match, "sign"), *bytes = part_of(match, "bytes");
    g_autofree char *offset = part_of(match, "offset"), *scale = part_of(match, "scale");
    g_autofree char *load = part_of(match, "load");

    *operand = (struct usdt_operand){
        .offset = (__s64)g_ascii_strtoull(offset, NULL, 0),
        .scale = *scale ? (__u8)(*scale - '0') : 1,
        .is_load = *load != '\0',
        .bytes = (__u8)(*bytes - '0'),
        .is_signed = *sign != '\0',
    };
    return parse_register(match, "base", &operand->base) &&
           parse_register(match, "index", &operand->index);
}

bool usdt_parse_operands(const char *operands, struct usdt_spec *spec)
{
    g_autoptr(GRegex) pattern = g_regex_new(OPERAND, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
    g_auto(GStrv) words = g_strsplit(operands, " ", MAX_USDT_ARGUMENTS);

    *spec = (struct usdt_spec){.is_used = true};
    for (char **word = words; *word; word++) {
        if (**word && !parse_operand(pattern, *word, &spec->operands[spec->count++]))
            return false;
    }
    return true;
}
