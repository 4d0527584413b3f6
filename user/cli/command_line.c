#include "command_line.h"

#include "continuous_options.h"
#include "nearest.h"
#include "option_table.h"
#include "options_check.h"
#include "values.h"

#include <allocbpf/error.h>

#define DEFAULT_CPU_HZ 99

struct parser {
    struct options *options;
    char **words;     /* those that are left */
    GPtrArray *given; /* rows */
};

static bool fail_as_unknown(enum command command, const char *word, GError **error)
{
    g_auto(GStrv) spellings = option_spellings(command, "");
    const char *start = word + strspn(word, "-");
    g_autofree char *name = g_strndup(start, strcspn(start, "="));
    bool is_near = false;
    const char *nearest = nearest_name(name, (const char *const *)spellings, &is_near);

    return is_near ? fail(error, ERROR_USAGE, "there is no option %s. Did you mean --%s?", word,
                          nearest)
                   : fail(error, ERROR_USAGE, "there is no option %s.", word);
}

static bool fail_as_no_command(const char *word, GError **error)
{
    bool is_near = false;
    const char *nearest = nearest_name(word, &command_names[COMMAND_REPORT], &is_near);

    if (is_near && g_ascii_strcasecmp(word, nearest))
        return fail(error, ERROR_USAGE, "there is no command %s. Did you mean %s?", word, nearest);
    return fail(error, ERROR_USAGE,
                "'%s' is not a command of allocbpf. To launch it, put -- before it.", word);
}

/* `attached` is the value in the same word, or NULL. */
static bool apply(struct parser *parser, const struct option_row *row, const char *option,
                  const char *attached, GError **error)
{
    struct options *options = parser->options;

    if (!option_is_for(row, options->command))
        return fail(
            error, ERROR_USAGE, "%s is an option for %s, not for %s.", option,
            command_names[option_is_for(row, COMMAND_REPORT) ? COMMAND_REPORT : COMMAND_RECORD],
            command_names[options->command]);
    if (row->value && !attached && !*parser->words)
        return fail(error, ERROR_USAGE, "%s needs a value.", option);
    if (!row->value && attached)
        return fail(error, ERROR_USAGE, "%s takes no value, so leave out '=%s'.", option, attached);
    if (row->is_once && g_ptr_array_find(parser->given, row, NULL))
        return fail(error, ERROR_USAGE, "%s can be given only once.", option);

    g_autofree char *value = value_trimmed(attached     ? attached
                                           : row->value ? *parser->words++
                                                        : "");

    g_ptr_array_add(parser->given, (void *)row);
    options->config.modes |= row->modes;
    return !row->set ||
           row->set(&(struct setting){options, row, option, value, (char *)options + row->place},
                    error);
}

/* No abbreviation is taken, since one that works today would break when an option is added. */
static bool read_long_option(struct parser *parser, const char *word, GError **error)
{
    g_auto(GStrv) pair = g_strsplit(word, "=", 2);
    const struct option_row *row = option_find(pair[0]);

    return row ? apply(parser, row, pair[0], pair[1], error)
               : fail_as_unknown(parser->options->command, word, error);
}

static bool read_letters(struct parser *parser, const char *word, GError **error)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const char option[] = {'-', *letter, '\0'};
        const struct option_row *row = option_find(option);

        if (!row)
            return fail_as_unknown(parser->options->command, word, error);
        if (!apply(parser, row, option, row->value && letter[1] ? letter + 1 : NULL, error))
            return false;
        if (row->value)
            break;
    }
    return true;
}

static bool read_option(struct parser *parser, const char *word, GError **error)
{
    GPtrArray *implied = parser->options->implied_words;
    bool is_valid = (word[1] == '-' ? read_long_option : read_letters)(parser, word, error);

    for (guint i = 0; is_valid && i < implied->len; i++)
        is_valid = read_long_option(parser, implied->pdata[i], error);
    g_ptr_array_set_size(implied, 0);
    return is_valid;
}

static bool read_words(struct options *options, char **words, GError **error)
{
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    g_autoptr(GStrvBuilder) operands = g_strv_builder_new();
    struct parser parser = {options, words, given};

    while (*parser.words && strcmp(*parser.words, "--") != 0) {
        const char *word = *parser.words++;

        if (word[0] == '-' && word[1]) {
            if (!read_option(&parser, word, error))
                return false;
        } else if (options->command == COMMAND_RECORD) {
            return fail_as_no_command(word, error);
        } else {
            g_strv_builder_add(operands, word);
        }
    }
    if (*parser.words)
        g_strv_builder_addv(operands, (const char **)parser.words + 1);
    options->operands = g_strv_builder_end(operands);
    if (!*options->operands)
        g_clear_pointer(&options->operands, g_free);
    return true;
}

static mode_set imply_modes(mode_set modes, const struct rules *rules)
{
    bool is_usdt_alone =
        (modes & (MODE_USDT | MODE_ALLOC)) == MODE_USDT; /* which is exact already */
    mode_set adding = 0;

    if (rules_have_limits(rules) && !is_usdt_alone)
        modes |= MODE_EXACT;
    for (unsigned i = 0; i < MODE_COUNT; i++) {
        modes |= modes & 1U << i ? mode_row(i)->implies : 0;
        adding |= mode_row(i)->traits & TRAIT_ADDS ? 1U << i : 0;
    }
    return modes & ~adding ? modes : modes | MODE_ALLOC;
}

struct options *options_parse(char **words, GError **error)
{
    g_autoptr(Options) options = options_new(command_named(words[0]));
    struct record_config *config = &options->config;

    if (!read_words(options, words + (options->command != COMMAND_RECORD), error))
        return NULL;
    continuous_options_imply(options);
    config->modes = imply_modes(config->modes, &options->rules);
    options->rules.view.is_for_diff |= options->rules.baseline_path != NULL;
    if (config->modes & MODE_CPU && !config->cpu_hz)
        config->cpu_hz = DEFAULT_CPU_HZ;
    return options_check(options, error) ? g_steal_pointer(&options) : NULL;
}
