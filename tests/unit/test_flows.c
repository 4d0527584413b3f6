/* What is read of async code and of requests, from bytes that are written out here. */
#include "coreclr/entry_points.h"
#include "flow/request_labels.h"
#include "metadata/il.h"
#include "support.h"

#include <allocbpf/location.h>

#define STATE_FIELD 0x01, 0x00, 0x00, 0x04
#define OTHER_FIELD 0x02, 0x00, 0x00, 0x04
#define LOAD_STATE 0x02, 0x7b, STATE_FIELD, 0x0a  /* ldarg.0, ldfld, stloc.0 */
#define STORE_STATE 0x25, 0x0a, 0x7d, STATE_FIELD /* dup, stloc.0, stfld */

Test(flows, a_state_is_at_the_store_of_its_number)
{
    static const uint8_t il[] = {LOAD_STATE,  0x02, 0x17,        0x7d,
                                 OTHER_FIELD,                    /* this.other = 1 */
                                 0x02,        0x16, STORE_STATE, /* 0 */
                                 0x02,        0x15, STORE_STATE, /* -1 */
                                 0x02,        0x17, STORE_STATE, /* 1 */
                                 0x02,        0x1f, 12,          STORE_STATE};
    struct cursor code = cursor_over(il, sizeof(il));

    cr_assert_eq(il_find_await(code, 0), 18);
    cr_assert_eq(il_find_await(code, 1), 36);
    cr_assert_eq(il_find_await(code, 12), 46);
    cr_assert_eq(il_find_await(code, 2), OFFSET_UNKNOWN);
    cr_assert_eq(il_find_await(code, STATE_RUNNING), OFFSET_UNKNOWN);
    for (size_t size = 0; size < sizeof(il); size++)
        cr_assert_eq(il_find_await(cursor_over(il, size), 12), OFFSET_UNKNOWN);
}

Test(flows, a_stub_that_counts_calls_leads_on_through_its_cell)
{
    static const uint8_t stub[] = {0x48, 0x8b, 0x05, 0xf9, 0x3f, 0,    0,    0x66, 0xff,
                                   0x08, 0x74, 0x06, 0xff, 0x25, 0xf6, 0x3f, 0,    0};

    cr_assert_eq(coreclr_stub_cell(cursor_over(stub, sizeof(stub)), 0x10000), 0x14008);
    for (size_t size = 0; size < sizeof(stub); size++)
        cr_assert_eq(coreclr_stub_cell(cursor_over(stub, size), 0x10000), 0);
}

Test(flows, a_guard_compares_an_object_with_the_type_that_it_has_loaded)
{
    static const uint8_t code[] = {
        0x48, 0x89, 0xbd, 0xc0, 0xfe, 0xff, 0xff, 0x48, 0xb9, 0x70, 0x0a, 0,    0,
        0,    0x7f, 0,    0,    0xff, 0xd0, /* passed to a call */
        0x48, 0xb9, 0x70, 0x0a, 0,    0,    0,    0x7f, 0,    0,    0x48, 0x39, 0x08};
    struct cursor all = cursor_over(code, sizeof(code));

    cr_assert_eq(coreclr_home_of_this(all), -0x140);
    cr_assert_eq(coreclr_next_guard(all, 0x7f0000000a70), 19);
    cr_assert_eq(coreclr_next_guard(all, 0x7f0000000a78), sizeof(code));
}

static uint32_t set_text(__u16 *units, size_t room, const char *text)
{
    glong length = 0;
    g_autofree gunichar2 *all = g_utf8_to_utf16(text, -1, NULL, &length, NULL);

    memcpy(units, all, MIN((size_t)length, room) * sizeof(*units));
    return (uint32_t)length;
}

static void assert_route(uint16_t method, const char *template, const char *name,
                         const char *expected)
{
    struct request_text text = {.method = method, .is_routed = true};

    text.route_length = set_text(text.route, ROUTE_UNITS, template);
    text.name_length = set_text(text.name, ROUTE_UNITS, name);

    g_autofree char *route = request_route(&text);

    cr_assert_str_eq(route, expected);
}

Test(flows, a_route_is_its_method_and_its_template)
{
    g_autofree char *fitting = g_strnfill(ROUTE_UNITS - 1, 'a');
    g_autofree char *long_one = g_strconcat(fitting, "😀 and more", NULL);
    g_autofree char *cut = g_strconcat("GET /", fitting, "...", NULL);

    assert_route(0, "/orders/{id}", "HTTP: GET /orders/{id}", "GET /orders/{id}");
    assert_route(3, "api/größe", "", "POST /api/größe");
    assert_route(9, "", "", "OTHER /");
    assert_route(0, "{Controller}/{Action}", "Shop.HomeController.Index (Shop.Web)",
                 "GET /{Controller}/{Action} (HomeController.Index)");
    assert_route(0, long_one, "", cut);
    cr_assert_null(request_route(&(struct request_text){0}));
    cr_assert_null(request_route(&(struct request_text){.is_routed = true, .method = 255}));
}

/* The client chooses it. */
Test(flows, a_trace_id_is_32_hex_digits_or_nothing)
{
    static const char *const ids[] = {
        "0af7651916cd43dd8448eb211c80319c", "0af7651916cd43dd8448eb211c80319",
        "0af7651916cd43dd8448eb211c80319c0", "0af7651916cd43dd8448eb211c80319<",
        "0af7651916cd43dd8448eb211c80319š"};
    char trace[TRACE_BYTES];

    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        struct request_text text = {0};

        text.trace_length = set_text(text.trace, TRACE_UNITS, ids[i]);
        request_trace(&text, trace);
        cr_assert_str_eq(trace, i ? "" : ids[0]);
    }
}
