#include "shadow_stack.h"
#include "support.h"

#include <allocbpf/call_pattern.h>

Test(call_pattern, matches_as_people_spell_methods)
{
    const struct {
        const char *pattern, *name;
        bool matches;
    } cases[] = {
        {"Cart.Add", "Shop.Cart.Add", true},
        {"cart::add(int, string)", "Shop.Cart.Add", true},
        {"Shop.Cart:Add ()", "Shop.Cart.Add", true},
        {"Add", "Shop.Cart.AddAll", false},
        {"art.Add", "Shop.Cart.Add", false},
        {"Shop.Cart", "Shop.Cart.Add", false},
        {"Nothing\nShop.*", "Shop.Cart+Line..ctor", true},
        {"Cart/Line..ctor", "Shop.Cart+Line..ctor", true},
        {"Dictionary<K,V>.Resize", "System.Dictionary`2.Resize", true},
        {"List.Add", "System.List<T>.Add", true},
        {"Cart.Add", "Shop.Cart+<Add>d__5.MoveNext", true},
        {"Cart.Add", "Shop.Cart+<>c.<Add>b__5_0", true},
        {"Program.Main", "Program.<<Main>$>g__Check|0_0", true},
        {"Cart.Remove", "Shop.Cart+<>c.<Add>b__5_0", false},
        {"Gr??e", "Shop.Größe", true},
        {"заказ.ОДИН", "Shop.ЗАКАЗ.Один", true},
        {"οδος", "Shop.ΟΔΟΣ", true},
        {"заказ", "Shop.Закат", false},
        {"*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false},
        {"", "Shop.Cart.Add", false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_assert_eq(call_patterns_match(cases[i].pattern, cases[i].name), cases[i].matches, "%s",
                     cases[i].pattern);
}

static void fill(GRand *random, char *text, int most, const char *letters)
{
    int length = g_rand_int_range(random, 0, most);

    for (int i = 0; i < length; i++)
        text[i] = letters[g_rand_int_range(random, 0, (int)strlen(letters))];
    text[length] = '\0';
}

Test(call_pattern, wildcards_agree_with_glib_and_any_text_is_safe)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(10);
    char pattern[2 * CALL_NAME_BYTES], name[2 * CALL_NAME_BYTES];

    for (int round = 0; round < 20000; round++) {
        fill(random, pattern, 7, "ab*?");
        fill(random, name, 9, "ab");
        cr_assert_eq(call_glob_matches(pattern, name), g_pattern_match_simple(pattern, name),
                     "%s %s", pattern, name);
        fill(random, name, round % 100 ? 20 : (int)sizeof(name), "aB.<>`1:+ \xc3");
        cr_assert(call_patterns_match("*", name));
    }
}

struct follower {
    GArray *stacks;
    uint64_t entries;
};

static void follow(void *consumer, const struct event *event)
{
    struct follower *follower = consumer;
    GArray *open = follower->stacks;

    if (event->kind != EVENT_CALL)
        return;
    if (!call_is_entry(&event->call)) {
        cr_assert(open->len > 1 &&
                  g_array_index(open, uint32_t, open->len - 1) == event->call.stack);
        g_array_set_size(open, open->len - 1);
    }
    cr_assert_eq(g_array_index(open, uint32_t, open->len - 1), event->call.caller);
    if (call_is_entry(&event->call)) {
        g_array_append_val(open, event->call.stack);
        follower->entries++;
    }
}

Test(shadow_stack, any_steps_come_out_balanced_with_every_entry)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    g_autoptr(GArray) stacks = g_array_set_size(g_array_new(false, true, sizeof(uint32_t)), 1);
    struct follower follower = {stacks};
    g_autoptr(Catalog) catalog = catalog_new((struct event_sink){follow, &follower});
    struct shadow_stack *book = shadow_stack_new(catalog, (struct event_sink){follow, &follower});
    struct event event = {EVENT_CALL, 1, 1};
    uint64_t entries = 0;

    for (int round = 0; round < 20000; round++) {
        event.call.step = g_rand_int_range(random, CALL_ENTER, CALL_CARRIED + 1);
        entries += call_is_entry(&event.call);
        shadow_stack_step(book, &event, (uint32_t)g_rand_int_range(random, 1, 5),
                          (uint64_t)g_rand_int_range(random, 0, 9));
    }
    shadow_stack_end_thread(book, &event);
    cr_assert(stacks->len == 1 && follower.entries == entries);
    shadow_stack_free(book);
}
