#include "settings.h"

static GPtrArray *texts_at(const json_t *json, const char *key)
{
    const json_t *list = json_object_get(json, key);
    GPtrArray *texts = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(list); i++)
        g_ptr_array_add(texts, (char *)json_string_value(json_array_get(list, i)));
    return texts;
}

static bool flag_at(const json_t *json, const char *key)
{
    return json_is_true(json_object_get(json, key));
}

struct settings settings_of(const json_t *json)
{
    g_autoptr(GPtrArray) labels = texts_at(json, "labels");
    struct settings settings = {
        flag_at(json, "listens"),
        flag_at(json, "is_local"),
        json_string_value(json_object_get(json, "token")),
        json_string_value(json_object_get(json, "push")),
        json_object(),
        {.ignored = texts_at(json, "ignored"),
         .view = {texts_at(json, "my_code"), flag_at(json, "is_just_my_code"),
                  flag_at(json, "hides_inlined"), flag_at(json, "is_physical"),
                  .is_for_diff = true}}, /* a name must not depend on what else its piece has */
    };

    for (guint i = 0; i < labels->len; i++) {
        g_auto(GStrv) pair = g_strsplit(labels->pdata[i], "=", 2);

        json_object_set_new(settings.labels, pair[0], json_string(pair[1]));
    }
    return settings;
}

json_t *settings_labels_with(const struct settings *settings, json_t *own)
{
    json_t *labels = json_deep_copy(own);

    json_object_update_missing_new(labels, json_deep_copy(settings->labels));
    return labels;
}
