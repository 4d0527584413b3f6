#include "il_map.h"

struct il_span il_span_at(const GArray *rows, uint64_t native, uint32_t *node)
{
    const struct il_row *all = (const void *)rows->data;
    struct il_row found = {0};
    uint32_t end = rows->len ? NO_IL : 0, statement_end = end;

    for (guint i = 0; i < rows->len; i++) {
        if (all[i].il != NO_IL && all[i].native <= native && all[i].native >= found.native)
            found = all[i];
    }
    for (guint i = 0; i < rows->len; i++) {
        if (all[i].node != found.node || all[i].il <= found.il)
            continue;
        end = MIN(end, all[i].il);
        statement_end = MIN(statement_end, all[i].is_in_statement ? NO_IL : all[i].il);
    }
    if (node)
        *node = found.node;
    return (struct il_span){found.il, end, statement_end};
}
