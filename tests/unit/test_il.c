/* IL, the references in it, and the search for inlined frames, on Debian's class library. */
#include "lines/il_search.h"
#include "metadata/references.h"
#include "support.h"

#include <fcntl.h>

#define TOKEN 0x78, 0x56, 0x34, 0x0a

static struct il_body *decoded(const uint8_t *bytes, size_t size)
{
    return il_decode(cursor_over(bytes, size));
}

/* The sizes are those of ECMA-335, III.1.2. Each operand is full of what looks like `newobj`. */
Test(il, operands_are_never_taken_for_instructions)
{
    static const struct {
        uint16_t opcode, operand_bytes;
    } others[] = {{0x00, 0}, {0x11, 1},   {0x1f, 1},   {0x20, 4},   {0x21, 8},  {0x23, 8},
                  {0x2b, 1}, {0x38, 4},   {0x58, 0},   {0x72, 4},   {0x7b, 4},  {0xa5, 4},
                  {0xde, 1}, {0xfe01, 0}, {0xfe0c, 2}, {0xfe12, 1}, {0xfe15, 4}};
    g_autoptr(GRand) random = g_rand_new_with_seed(18);

    for (int round = 0; round < 200; round++) {
        g_autoptr(GByteArray) il = g_byte_array_new();
        uint32_t offsets[40], count = 0;

        while (count < G_N_ELEMENTS(offsets)) {
            uint32_t pick = g_rand_int(random) % (G_N_ELEMENTS(others) + 2);
            const uint8_t boxing[] = {0x8c, TOKEN}, a_switch[] = {0x45, 1, 0, 0, 0, 0x73, 0, 0, 0};

            if (pick == G_N_ELEMENTS(others)) {
                offsets[count++] = il->len;
                g_byte_array_append(il, boxing, sizeof(boxing));
            } else if (pick > G_N_ELEMENTS(others)) {
                g_byte_array_append(il, a_switch, sizeof(a_switch));
            } else {
                g_byte_array_append(il, (uint8_t[]){0xfe}, others[pick].opcode > 0xff);
                g_byte_array_append(il, (uint8_t[]){(uint8_t)others[pick].opcode}, 1);
                g_byte_array_append(il, (const uint8_t *)"ssssssss", others[pick].operand_bytes);
            }
        }

        /* Cut short, it loses its last instruction alone. */
        g_autofree struct il_body *body = decoded(il->data, il->len - round % 2);

        cr_assert_eq(body->count, count - round % 2);
        for (uint32_t i = 0; i < body->count; i++) {
            const struct il_instruction *found = &body->instructions[i];

            cr_assert(found->offset == offsets[i] && found->op == IL_BOX &&
                      found->token == 0x0a345678);
        }
    }
}

Test(il, an_array_that_ends_a_calls_arguments_leads_to_that_call)
{
    // clang-format off
    const uint8_t il[] = {
        0x8d, TOKEN, 0x25, 0x16, 0x8c, TOKEN, 0xa2, 0x25, 0x17, 0x28, TOKEN, 0xa2, 0x6f, TOKEN,
        0x8d, TOKEN, 0x0a, 0x28, TOKEN, /* stored in a local */
        0xfe, 0x06, TOKEN, 0x73, TOKEN, 0x73, TOKEN};
    // clang-format on
    g_autofree struct il_body *body = decoded(il, sizeof(il));

    cr_assert_eq(body->count, 9);
    cr_assert(body->instructions[0].callee == 3 && body->instructions[4].callee == 0);
    cr_assert(body->instructions[7].op == IL_NEW_DELEGATE &&
              body->instructions[8].op == IL_NEW_OBJECT);
}

/* This process, with an assembly's bytes in it. */
struct library {
    GByteArray *bytes;
    struct process *self;
    struct assemblies *all;
};

static struct library library_of(GByteArray *bytes)
{
    struct process *self = process_open(getpid(), NULL);

    return (struct library){bytes, self, assemblies_new(self)};
}

static void library_clear(struct library *library)
{
    assemblies_free(library->all);
    process_free(library->self);
    g_byte_array_unref(library->bytes);
}

static struct method *method_at(const struct library *library, uint32_t row)
{
    const struct il_code code = {(uintptr_t)library->bytes->data, .token = TOKEN_METHOD_DEF | row};

    return assemblies_method(library->all, &code, false);
}

static char *spelled(const struct method *method)
{
    g_autofree char *name = metadata_method_name(method_metadata(method), method->token);
    g_autofree char *signature = signature_of_method(method_metadata(method), method->token);

    return g_strconcat(name, signature, NULL);
}

static struct method *method_named(const struct library *library, const char *wanted)
{
    for (uint32_t row = 1;; row++) {
        struct method *method = method_at(library, row);

        cr_assert_not_null(method, "no %s", wanted);
        if (!strstr(wanted, metadata_member_name(method_metadata(method), method->token)))
            continue;

        g_autofree char *name = spelled(method);

        if (!strcmp(name, wanted))
            return method;
    }
}

static bool takes_params(const struct library *library, const char *name)
{
    const struct method *method = method_named(library, name);

    return metadata_takes_params(method_metadata(method), method->token);
}

Test(il, overloads_have_the_signatures_of_the_librarys_documentation)
{
    struct library library = library_of(contents_of(MSCORLIB));

    cr_assert(takes_params(&library, "System.String.Format(string, object[])"));
    cr_assert_not(takes_params(&library, "System.String.Format(string, object)"));
    cr_assert_not(takes_params(&library, "System.Array.IndexOf(T[], T)"));
    cr_assert_not(takes_params(
        &library, "System.Collections.Generic.Dictionary<T1,T2>.TryGetValue(TKey, ref TValue)"));
    cr_assert_not(
        takes_params(&library, "System.Array.ConvertAll(TInput[], Converter<TInput,TOutput>)"));
    library_clear(&library);
}

/* As the library's source has it: each calls the next, down to the one `new T[value]`. */
Test(il, the_search_follows_generic_calls_to_the_instruction_that_allocates)
{
    static const char *const names[] = {"AddWithResize(T)", "EnsureCapacity(int)",
                                        "set_Capacity(int)"};
    struct library library = library_of(contents_of(MSCORLIB));
    struct il_query query = {
        method_named(&library, "System.Collections.Generic.List<T>.AddWithResize(T)"),
        {0, NO_IL, NO_IL},
        {&(struct type_info){"Shop.Item[]", .element_bytes = 8}},
        128};
    struct chain chain = il_search(&query);

    cr_assert(chain.length == G_N_ELEMENTS(names) && chain.reason == REASON_ARRAY &&
              chain.is_inferred);
    for (unsigned i = 0; i < chain.length; i++) {
        g_autofree char *name = spelled(chain.links[i].method);

        cr_assert(g_str_has_suffix(name, names[i]), "%s", name);
    }
    query.inline_bytes = 20;
    cr_assert_eq(il_search(&query).length, 1);

    /* It calls the first, which is marked NoInlining. */
    query.inline_bytes = 128;
    query.method = method_named(&library, "System.Collections.Generic.List<T>.Add(T)");
    cr_assert_eq(il_search(&query).length, 1);
    library_clear(&library);
}

Test(il, a_damaged_assembly_gives_frames_or_none)
{
    const struct type_info types[] = {
        {"System.Object[]", .element_bytes = 8}, {"System.Int32", .is_value = true}, {"Shop.Item"}};
    g_autoptr(GRand) random = g_rand_new_with_seed(19);
    int inlined = 0;

    for (int round = 0; round < 12; round++) {
        struct library library = library_of(contents_of("/usr/lib/mono/4.5/System.Core.dll"));

        damage(random, library.bytes, 1024, library.bytes->len, 2000 * round);
        for (int i = 0; i < 300; i++) {
            struct method *method = method_at(&library, g_rand_int(random) % 6000);
            struct il_query query = {method, {0, NO_IL, NO_IL}, {&types[i % 3]}, 128,
                                     true,   {method}};

            if (!method)
                continue;
            if (i % 4 == 0)
                query.goal =
                    (struct goal){.callee = method_at(&library, g_rand_int(random) % 6000)};
            inlined += il_search(&query).length > 1;
            g_free(spelled(method));
        }
        library_clear(&library);
    }
    cr_assert_gt(inlined, 0);
}
