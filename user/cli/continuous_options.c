#include "continuous_options.h"

#include "triggers.h"
#include "values.h"

#include <allocbpf/error.h>
#include <allocbpf/units.h>
#include <arpa/inet.h>

#define MIN_SEGMENT_MS 100
#define SERVED_SEGMENT_NS (10 * NS_PER_S)
#define SERVED_SEGMENTS_KEPT 60

bool set_quota(const struct setting *setting, GError **error)
{
    uint64_t *bytes = setting->place;

    return parse_size(setting->option, setting->value, bytes, error) &&
           (*bytes || fail(error, ERROR_USAGE, "%s takes a size above 0.", setting->option));
}

static bool parse_bound(char *text, struct trigger *trigger)
{
    uint64_t number = 0;
    bool is_valid = false;

    if (trigger->kind == TRIGGER_MEMORY)
        return parse_percent("", text, &trigger->bound, NULL) && trigger->bound < 100;
    if (trigger->kind == TRIGGER_RATE && g_str_has_suffix(text, "/s"))
        *strrchr(text, '/') = '\0';
    /* A bare 200 would be seconds, and never fire. */
    if (trigger->kind == TRIGGER_PAUSE)
        is_valid = strpbrk(text, "sm") && parse_duration("", text, &number, NULL);
    else
        is_valid = parse_size("", text, &number, NULL);
    trigger->bound = (double)number;
    return is_valid;
}

bool add_trigger(const struct setting *setting, GError **error)
{
    GArray *triggers = *(GArray **)setting->place;
    g_autofree char *lower = g_ascii_strdown(setting->value, -1);
    g_auto(GStrv) parts = g_strsplit(lower, ">", 2);
    struct trigger trigger = {0};

    if (g_strv_length(parts) != 2 ||
        !parse_choice("", parts[0], trigger_names, (int *)&trigger.kind, NULL) ||
        !parse_bound(parts[1], &trigger))
        return fail(error, ERROR_USAGE,
                    "%s takes 'rss>2G', 'memory>85%%', 'pause>200ms' or 'rate>500M', in quotes so "
                    "that the shell leaves the >; not '%s'.",
                    setting->option, setting->value);
    g_array_append_val(triggers, trigger);
    return triggers->len <= MAX_TRIGGERS ||
           fail(error, ERROR_USAGE, "%s can be given %d times.", setting->option, MAX_TRIGGERS);
}

/* No name is looked up: what it leads to could change. */
static bool parse_host(const char *host, union listen_address *address)
{
    bool is_default = !*host || !g_ascii_strcasecmp(host, "localhost");

    *address = (union listen_address){.v6.sin6_family = AF_INET6};
    if (inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1)
        return true;
    address->any.sa_family = AF_INET;
    return inet_pton(AF_INET, is_default ? "127.0.0.1" : host, &address->v4.sin_addr) == 1;
}

bool set_listen_address(const struct setting *setting, GError **error)
{
    union listen_address *address = setting->place;
    const char *colon = strrchr(setting->value, ':');
    g_autofree char *host = g_strndup(setting->value, colon ? (size_t)(colon - setting->value) : 0);
    guint64 port = 0;

    if (!parse_host(g_strstrip(g_strdelimit(host, "[]", ' ')), address) ||
        !g_ascii_string_to_unsigned(colon ? colon + 1 : setting->value, 10, 0, UINT16_MAX, &port,
                                    NULL))
        return fail(error, ERROR_USAGE,
                    "%s takes a port, or an IP address and a port such as 0.0.0.0:9464 or "
                    "[::1]:9464, not '%s'.",
                    setting->option, setting->value);
    address->v4.sin_port = htons((uint16_t)port);
    return true;
}

static GUri *parse_url(const char *url)
{
    return g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED, NULL);
}

/* No message repeats it, since it may have a password. */
bool set_push_url(const struct setting *setting, GError **error)
{
    g_autoptr(GUri) url = parse_url(setting->value);

    if (!url || !g_uri_get_host(url) || !*g_uri_get_host(url) || g_uri_get_query(url) ||
        !g_str_is_ascii(setting->value) ||
        !g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(url)))
        return fail(error, ERROR_USAGE, "%s takes a server's URL, such as http://pyroscope:4040.",
                    setting->option);
    if (g_uri_get_password(url))
        return fail(
            error, ERROR_USAGE,
            "every user can read a command line, so put the password of %s in --token-file.",
            setting->option);
    return set_text(setting, error);
}

bool add_label(const struct setting *setting, GError **error)
{
    static const char *const taken[] = {"pid", "process", "generation", "runtime", NULL};
    g_auto(GStrv) pair = g_strsplit(setting->value, "=", 2);

    if (g_strv_length(pair) != 2 || !g_utf8_validate(setting->value, -1, NULL) ||
        !g_regex_match_simple("^(?!__)[A-Za-z_][A-Za-z0-9_]*\\z", g_strstrip(pair[0]), 0, 0) ||
        !*g_strstrip(pair[1]))
        return fail(error, ERROR_USAGE,
                    "%s takes KEY=VALUE, with only letters, digits and _ in the key; not '%s'.",
                    setting->option, setting->value);
    if (g_strv_contains(taken, pair[0]))
        return fail(error, ERROR_USAGE, "allocbpf sets the label %s itself: pick another key.",
                    pair[0]);
    g_ptr_array_add(*(GPtrArray **)setting->place, g_strjoinv("=", pair));
    return true;
}

void continuous_options_imply(struct options *options)
{
    struct record_config *config = &options->config;
    struct retention *retention = &options->retention;

    if (serving_is_wanted(&options->serving) && !options->every_ns) {
        options->every_ns = SERVED_SEGMENT_NS;
        if (!retention->keep && !retention->keep_bytes)
            retention->keep = SERVED_SEGMENTS_KEPT;
    }
    config->is_segmented = options->every_ns;
    config->snapshot_times.is_on_request = options->triggers->len;
    for (guint i = 0; i < options->triggers->len; i++) {
        enum trigger_kind kind = g_array_index(options->triggers, struct trigger, i).kind;

        /* Memory is read only of a process that is armed, and a snapshot alone names no line. */
        if (kind == TRIGGER_RATE || !modes_have(config->modes & ~MODE_SNAPSHOT,
                                                kind == TRIGGER_PAUSE ? TRAIT_GC : TRAIT_PROBES))
            config->modes |= MODE_ALLOC;
    }
}

static bool check_push(const struct serving *serving, GError **error)
{
    g_autoptr(GUri) url = parse_url(serving->push_url);
    union listen_address server;

    if (g_uri_get_user(url) && !serving->token_path)
        return fail(error, ERROR_USAGE,
                    "--push names a user: give the password with --token-file.");
    return !serving->token_path || !strcmp(g_uri_get_scheme(url), "https") ||
           (parse_host(g_uri_get_host(url), &server) && address_is_loopback(&server)) ||
           fail(error, ERROR_USAGE,
                "--push would send the token in the clear: use https, or leave out --token-file.");
}

static bool check_serving(const struct serving *serving, GError **error)
{
    if (!serving_is_wanted(serving) && (serving->token_path || serving->labels->len))
        return fail(error, ERROR_USAGE,
                    "%s is for what is served or pushed: add --listen or --push.",
                    serving->token_path ? "--token-file" : "--label");
    if (serving->needs_no_token && (!serving->address.any.sa_family || serving->token_path))
        return fail(error, ERROR_USAGE,
                    "--no-token goes with --listen, and not with --token-file.");
    if (serving->address.any.sa_family && !address_is_loopback(&serving->address) &&
        !serving->token_path && !serving->needs_no_token)
        return fail(error, ERROR_USAGE,
                    "at that address, anyone on the network could read the profiles: add "
                    "--token-file FILE, or --no-token.");
    return !serving->push_url || check_push(serving, error);
}

bool continuous_options_check(const struct options *options, GError **error)
{
    const struct record_config *config = &options->config;

    if (options->retention.keep && !options->every_ns)
        return fail(error, ERROR_USAGE, "--keep counts the segments of --every: add --every TIME.");
    if ((options->retention.keep_bytes || options->triggers->len) && !options->every_ns)
        return fail(error, ERROR_USAGE, "%s is for the segments of --every: add --every TIME.",
                    options->triggers->len ? "--trigger" : "--keep-bytes");
    if (options->every_ns && options->every_ns < MIN_SEGMENT_MS * NS_PER_MS)
        return fail(error, ERROR_USAGE, "--every takes %dms or more.", MIN_SEGMENT_MS);
    if (config->is_all && config->modes & MODE_SNAPSHOT && !config->snapshot_times.has_counter &&
        !options->triggers->len)
        return fail(error, ERROR_USAGE,
                    "--heap-shot with --all would pause every process: say when with --trigger.");
    /* As a report of theirs is private. */
    if (config->modes & (MODE_WINDOW | MODE_USDT) && options->serving.address.any.sa_family &&
        !options->serving.token_path && !options->serving.needs_no_token)
        return fail(error, ERROR_USAGE,
                    "--window and --usdt record the program's own strings, which any local user "
                    "could read: add --token-file FILE, or --no-token.");
    return check_serving(&options->serving, error);
}
