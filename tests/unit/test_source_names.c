#include "source_names.h"
#include "support.h"

static void assert_method(const char *compiled, enum method_form form, const char *expected)
{
    char *name = source_name_of_method(compiled, form);

    assert_text(name ? name : g_strdup(compiled), expected ? expected : compiled);
}

Test(source_names, of_roslyn)
{
    assert_method("A.Cart+<Add>d__5.MoveNext", FORM_ASYNC, "A.Cart.Add (async)");
    assert_method("A.Cart+<Add>d__5.MoveNext", FORM_ITERATOR, "A.Cart.Add (iterator)");
    assert_method("Cart<T>+<Add>d__5<T2>.MoveNext", FORM_ASYNC, "Cart<T>.Add (async)");
    assert_method("Cart+<>c.<Add>b__5_0", FORM_UNKNOWN, "Cart.Add (lambda)");
    assert_method("Cart+<>c__5<T>.<Add>b__5_0", FORM_UNKNOWN, "Cart.Add (lambda)");
    assert_method("Cart+<>c__DisplayClass5_0.<.ctor>b__1", FORM_UNKNOWN, "Cart..ctor (lambda)");
    assert_method("Cart+<>c+<<Add>b__5_0>d.MoveNext", FORM_ASYNC, "Cart.Add (async lambda)");
    assert_method("Cart.<Add>g__Check|5_0", FORM_UNKNOWN, "Cart.Add.Check");
    assert_method("Cart+<<Add>g__Check|5_0>d.MoveNext", FORM_ASYNC, "Cart.Add.Check (async)");
    assert_method("Program.<Main>$", FORM_UNKNOWN, "Program.Main");
    assert_method("Program+<<Main>$>d__0.MoveNext", FORM_ASYNC, "Program.Main (async)");
    assert_method("Cart+<A-IList<T>-Add>d__3.MoveNext", FORM_ITERATOR,
                  "Cart.A.IList<T>.Add (iterator)");
    assert_method("Cart+<All>d__5.Dispose", FORM_UNKNOWN, "Cart.All (iterator).Dispose");
}

Test(source_names, of_top_level_statements)
{
    assert_method("Program+<>c.<<Main>$>b__0_0", FORM_UNKNOWN, "Program.Main (lambda)");
    assert_method("Program.<<Main>$>g__Check|0_1", FORM_UNKNOWN, "Program.Main.Check");
    assert_method("Program+<>c__DisplayClass0_0.<<Main>$>g__Check|1", FORM_UNKNOWN,
                  "Program.Main.Check");
    assert_method("Program+<<<Main>$>g__Check|0_1>d.MoveNext", FORM_ASYNC,
                  "Program.Main.Check (async)");
    /* A lambda cannot be an iterator. */
    assert_method("Program+<>c+<<<Main>$>b__0_2>d.MoveNext", FORM_UNKNOWN,
                  "Program.Main (async lambda)");
}

Test(source_names, a_signature_goes_before_the_kind)
{
    assert_text(source_name_with_signature("Cart.Add", "(int)"), "Cart.Add(int)");
    assert_text(source_name_with_signature("Cart.Add (async)", "(int)"), "Cart.Add(int) (async)");
}

Test(source_names, of_mcs)
{
    assert_method("Cart+<Add>c__async0.MoveNext", FORM_UNKNOWN, "Cart.Add (async)");
    assert_method("Cart+<All>c__Iterator1.MoveNext", FORM_UNKNOWN, "Cart.All (iterator)");
    assert_method("Cart.<Add>m__0", FORM_UNKNOWN, "Cart.Add (lambda)");
    assert_method("Cart+<Add>c__AnonStorey0.<>m__0", FORM_UNKNOWN, "Cart.Add (lambda)");
}

Test(source_names, of_types)
{
    assert_text(source_name_of_type("Cart+<>c__DisplayClass5_0"), "Cart (closure)");
    assert_text(source_name_of_type("Box<Int32,Cart+<Add>d__5>[]"),
                "Box<Int32,Cart.Add (state machine)>[]");
    cr_assert_null(source_name_of_type("<>f__AnonymousType0<System.Int32>"));
}

Test(source_names, others_stay)
{
    assert_method("<Module>..cctor", FORM_UNKNOWN, NULL);
    assert_method("List<T>.Add", FORM_UNKNOWN, NULL);
    assert_method("A.<RegexGenerator_g>F1__Name.Scan", FORM_UNKNOWN, NULL);
    assert_method("std::operator<<", FORM_UNKNOWN, NULL);
}

Test(source_names, any_text_stays_valid)
{
    static const char *const parts[] = {".<",   "+<", "<",  ">", ">d__1",     ">b__",
                                        ">g__", "|",  ">c", "é", ".MoveNext", ">$"};
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    int changed = 0;

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);

        for (int left = g_rand_int_range(random, 0, 14); left; left--)
            g_string_append(text, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);

        g_autofree char *name = source_name_of_method(text->str, FORM_ASYNC);

        if (name && !g_utf8_validate(name, -1, NULL))
            cr_assert_fail("%s", text->str);
        changed += name != NULL;
    }
    cr_assert_gt(changed, 1000);
}
