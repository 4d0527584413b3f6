/* What is read of CoreCLR, on input that is made here. The live tests have the real runtimes. */
#include "coreclr/code_map.h"
#include "coreclr/coreclr_names.h"
#include "coreclr/perf_names.h"
#include "coreclr/unwind_info.h"
#include "support.h"

#include <unistd.h>

static void assert_rule(struct cursor info, uint64_t offset, enum unwind_base base, int cfa, int fp)
{
    struct unwind_rule rule = coreclr_unwind_rule(info, offset);

    cr_assert(rule.base == base && rule.cfa_offset == cfa && rule.fp_offset == fp,
              "at %d: base %d, CFA %d, rbp %d", (int)offset, rule.base, rule.cfa_offset,
              rule.fp_offset);
}

Test(coreclr, a_rule_follows_the_prologue)
{
    /* push rbp; push rbx; sub rsp, 0x28 */
    const uint8_t bytes[] = {1, 6, 3, 0, 6, 0x42, 2, 0x30, 1, 0x50};
    struct cursor info = cursor_over(bytes, sizeof(bytes));

    assert_rule(info, 0, UNWIND_FROM_SP, 8, 0);
    assert_rule(info, 1, UNWIND_FROM_SP, 16, -16);
    assert_rule(info, 5, UNWIND_FROM_SP, 24, -16);
    assert_rule(info, 100, UNWIND_FROM_SP, 64, -16);
}

Test(coreclr, a_method_that_moves_its_stack_pointer_is_unwound_from_rbp)
{
    /* push rbp; sub rsp, 0x1000; lea rbp, [rsp + 0x1000] */
    const uint8_t bytes[] = {1, 16, 6, 0xf5, 16, 0x0b, 0, 1, 0, 0, 8, 0x01, 0, 2, 1, 0x50};

    assert_rule(cursor_over(bytes, sizeof(bytes)), 8, UNWIND_FROM_SP, 0x1010, -16);
    assert_rule(cursor_over(bytes, sizeof(bytes)), 16, UNWIND_FROM_FP, 16, -16);
    assert_rule(cursor_over(bytes, sizeof(bytes) - 1), 16, UNWIND_NONE, 0, 0);
}

Test(coreclr, any_unwind_info_gives_no_rule_or_one_that_moves_up)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    uint8_t bytes[MAX_UNWIND_INFO_BYTES];

    for (int round = 0; round < 5000; round++) {
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (uint8_t)(g_rand_int(random) & (i % 2 ? 0xf3 : 0xff));
        bytes[0] = 1;

        struct unwind_rule rule =
            coreclr_unwind_rule(cursor_over(bytes, g_rand_int(random) % sizeof(bytes)), 200);

        cr_assert(rule.base != UNWIND_FROM_SP || rule.cfa_offset >= 8);
    }
}

static const struct {
    const char *line, *name;
    enum symbol_kind kind;
} spellings[] = {
    {"int32 [T] Demo.P::Leaf(int32)[OptimizedTier1]", "Demo.P.Leaf"},
    {"instance void [My App] Shop.Cart+Line::.ctor()[QuickJitted]", "Shop.Cart+Line..ctor"},
    {"instance !0[] [C] A.Box`1+Lid[System.__Canon[],B.Pair`1[System.Int32]]::Get(class "
     "[C]A.B`1<!0>,method void *(int32))[Tier0]",
     "A.Box<T>+Lid.Get"},
    {"object [Hosted Assembly] dynamicClass::lambda_method1(class X)[Optimized]",
     "DynamicMethod.lambda_method1"},
    {"void [C] dynamicClass::IL_STUB_PInvoke(int32)[Optimized]", "IL_STUB_PInvoke", SYMBOL_RUNTIME},
    {"void [C] System.Runtime.EH::DispatchEx()[Optimized]", "System.Runtime.EH.DispatchEx",
     SYMBOL_RUNTIME},
    {"stub<3> GenerateResolveStub<A::B>", "[stub]", SYMBOL_RUNTIME},
};

Test(coreclr, names_in_a_perf_map_get_our_spelling)
{
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        enum symbol_kind kind = SYMBOL_NATIVE;

        assert_text(coreclr_respell(spellings[i].line, &kind), spellings[i].name);
        cr_assert_eq(kind, spellings[i].kind);
    }
}

Test(coreclr, any_line_of_a_perf_map_gets_some_name)
{
    const char *const pieces[] = {"[", "]", "(", ")", "::", " ", "] ", "`1", "A", "dynamicClass"};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) line = g_string_new(NULL);
        enum symbol_kind kind;

        for (int left = round % 16; left; left--)
            g_string_append(line, pieces[g_rand_int(random) % G_N_ELEMENTS(pieces)]);

        g_autofree char *name = coreclr_respell(line->str, &kind);

        cr_assert(name && *name);
    }
}

static bool apply(struct coreclr_layout *layout, const char *json, int64_t *index)
{
    g_autofree char *text = g_strdelimit(g_strdup(json), "'", '"');

    return coreclr_layout_apply(layout, cursor_over(text, strlen(text) + 1), index);
}

Test(coreclr, the_descriptor_overrides_what_it_names)
{
    struct coreclr_layout layout = {.module_base = 1, .type_module = 24};
    int64_t index = 0;

    cr_assert(apply(&layout,
                    "{'types':{'Module':{'Base':232},'HashMap':{'Buckets':[8,'pointer']}},"
                    "'globals':{'ExecutionManagerCodeRangeMapAddress':[[20],'pointer']}}",
                    &index));
    cr_assert(layout.module_base == 232 && layout.map_buckets == 8 && layout.type_module == 24);
    cr_assert_eq(index, 20);
    cr_assert(apply(&layout, "{'types':{}}", &index) && index == -1);
    cr_assert_not(apply(&layout, "{'types':{'Module':{'Base':-8}}}", &index));
    cr_assert_not(apply(&layout, "{'types'", &index));
}

/* Structures in our own memory, whose fields are small numbers, flags, or pointers to each other.
 */
Test(coreclr, tables_that_point_anywhere_end_every_search)
{
    static uint64_t heap[512];
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    g_autoptr(Process) self = process_open(getpid(), NULL);
    struct coreclr_view clr = {self};
    int named = 0;

    for (int round = 0; round < 60; round++) {
        clr.layout = (struct coreclr_layout){
            .major = 8 + round % 3,
            .code_map = (uintptr_t)heap,
            .fragment_begin = 8,
            .fragment_end = 16,
            .type_base_size = 4,
            .type_module = 24,
            .type_class = 40,
            .type_arguments = 48,
            .class_type = 16,
        };
        for (size_t i = 0; i < G_N_ELEMENTS(heap); i++) {
            uint32_t choice = g_rand_int(random);

            heap[i] = choice % 8 ? (uintptr_t)&heap[choice / 8 % 256]
                                 : UINT64_C(24) << 32 | (choice & 0x800e0030);
        }
        /* A valid type whose element is itself. */
        heap[0] = UINT64_C(24) << 32 | 0x800a0008;
        heap[5] = (uintptr_t)&heap[8];
        heap[6] = heap[10] = (uintptr_t)heap;

        clr.modules = metadata_table_new();

        for (size_t i = 0; i < 8; i++) {
            struct code_info method = {0};
            g_autofree char *name =
                coreclr_describe_type(&clr, (uintptr_t)&heap[i], &(struct type_info){0});

            cr_assert(!name || strlen(name) < 100000);
            named += name && g_str_has_prefix(name, "...[]");
            coreclr_describe_method(&clr, (uintptr_t)&heap[i], &method);
            g_free(method.name);
            coreclr_find_code(&clr, heap[i], i % 2, &(struct coreclr_code){0});
        }
        g_hash_table_unref(clr.modules);
    }
    cr_assert_geq(named, 60);
}
