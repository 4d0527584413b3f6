#include "binary/symbol_table.h"
#include "mono/mono_names.h"
#include "name_match.h"
#include "names.h"
#include "printable.h"
#include "support.h"

static char *type_of(const char *metadata_name, const char *arguments)
{
    g_auto(GStrv) words = g_strsplit(arguments, " ", -1);
    g_autoptr(GPtrArray) list = g_ptr_array_new();

    for (char **word = words; *word; word++)
        g_ptr_array_add(list, *word);
    return name_of_type(metadata_name, list);
}

Test(names, type_arguments_go_to_the_type_that_declares_them)
{
    assert_text(type_of("A.Dictionary`2+Entry", "K V"), "A.Dictionary<K,V>+Entry");
    assert_text(type_of("A.Outer`1+Inner`2", "X Y Z"), "A.Outer<X>+Inner<Y,Z>");
    assert_text(type_of("A.NoBacktick", "X"), "A.NoBacktick<X>");
    assert_text(type_of("A.Odd`1x`", ""), "A.Odd`1x`");
}

Test(names, all_instantiations_of_a_method_share_a_name)
{
    assert_text(name_of_method("A.List`1", "Add"), "A.List<T>.Add");
    assert_text(name_of_method("A.Map`2+Node`1", ".ctor"), "A.Map<T1,T2>+Node<T3>..ctor");
}

static void assert_respelt(const char *line, const char *name, enum symbol_kind expected)
{
    enum symbol_kind kind;

    assert_text(mono_respell(line, &kind), name);
    cr_assert_eq(kind, expected, "%s", line);
}

Test(names, lines_of_monos_perf_map_get_our_spelling)
{
    const char *const methods[][2] = {
        {"Shop.Cart/Line:.ctor (string,int)", "Shop.Cart+Line..ctor"},
        {"string:Concat (string,string)", "System.String.Concat"},
        {"A.Map`2/Node<int, A.List`1<string>>:Get<T_REF> (int)", "A.Map<T1,T2>+Node.Get"},
        {"A.List`1<T_REF>:B.IList<T>.get_Item (int)", "A.List<T>.B.IList<T>.get_Item"},
        {"P/<Run>c__Iterator0`1<int>:MoveNext ()", "P+<Run>c__Iterator0<T>.MoveNext"},
        {"P:<Main> (string[])", "P.<Main>"},
        {"<Module>:.cctor ()", "<Module>..cctor"},
        {"P:global::I.M ()", "P.global::I.M"},
        {"(wrapper dynamic-method) object:lambda_method (int)", "DynamicMethod.lambda_method"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        assert_respelt(methods[i][0], methods[i][1], SYMBOL_MANAGED);
    assert_respelt("(wrapper alloc) object:AllocSmall (intptr,intptr)",
                   "(wrapper alloc) System.Object.AllocSmall", SYMBOL_RUNTIME);
    assert_respelt("generic_trampoline_jit", "(trampoline) generic_trampoline_jit", SYMBOL_RUNTIME);
}

Test(names, hostile_text_becomes_harmless_and_other_scripts_survive)
{
    assert_text(printable("a\x1b[31m\r\n\xff\xc2\x9b"), "a\\x1b[31m\\x0d\\x0a\\xff\\u009b");
    assert_text(printable("Größe 名前 <&\">"), "Größe 名前 <&\">");
    assert_text(printable("cut \xe5\x90"), "cut \\xe5\\x90");
}

Test(names, any_line_gets_a_name_that_prints)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const char *const pieces[] = {
        "(wrapper other) ", ":", " (", "<", ">", "/", "`2", "a", "\xff", "\n"};

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) line = g_string_new(NULL);
        enum symbol_kind kind;

        for (int left = g_rand_int_range(random, 0, 12); left; left--)
            g_string_append(line, pieces[g_rand_int(random) % G_N_ELEMENTS(pieces)]);

        g_autofree char *name = mono_respell(line->str, &kind), *clean = printable(name);
        g_autofree char *again = printable(clean);

        if (!g_utf8_validate(clean, -1, NULL) || strchr(clean, '\n') || strcmp(clean, again) != 0)
            cr_assert_fail("from %s", line->str);
    }
}

static char *long_name(const char *unit, const char *middle)
{
    GString *name = g_string_new("x");

    for (int i = 0; i < 2 * MAX_FITTED_NAME_BYTES; i++)
        g_string_append(name, i == MAX_FITTED_NAME_BYTES ? middle : unit);
    return g_string_free(name, false);
}

Test(names, a_cut_is_marked_keeps_names_apart_and_splits_no_character)
{
    g_autofree char *one = name_fit(long_name("名", "1")), *two = name_fit(long_name("名", "2"));
    g_autofree char *longest = g_strnfill(MAX_FITTED_NAME_BYTES, 'x');

    cr_assert_str_neq(one, two);
    cr_assert(strstr(one, "...#") && g_utf8_validate(one, -1, NULL));
    assert_text(name_fit(g_strdup(one)), one);
    assert_text(name_fit(long_name("名", "1")), one);
    assert_text(name_fit(g_strdup(longest)), longest);
}

Test(names, long_native_symbols_stay_apart)
{
    g_autofree char *first = long_name("a", "1"), *second = long_name("a", "2");
    g_autofree char *one = symbol_demangled(first), *two = symbol_demangled(second);

    cr_assert_str_neq(one, two);
    cr_assert_leq(strlen(one), MAX_FITTED_NAME_BYTES);
}

Test(name_match, names_are_the_same_in_any_case_and_script)
{
    cr_assert(names_are_same("Begin", "bEGIN") && names_are_same("Начало", "нАЧАЛО"));
    cr_assert(names_are_same("Größe", "GRÖSSE") && names_are_same("a\xff", "A\xff"));
    cr_assert(!names_are_same("Начало", "Начала") && !names_are_same("a\xff", "a\xfe"));
}
