#include "human.h"

#include <allocbpf/units.h>
#include <glib.h>
#include <inttypes.h>
#include <time.h>

/* Three digits, in the first unit that needs no more. */
static struct human scaled(double number, double step, const char *const *units)
{
    struct human human;
    int unit = 0;

    for (; number >= 999.5 && units[unit + 1]; unit++)
        number /= step;

    int decimals = unit == 0 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;

    g_snprintf(human.text, sizeof(human.text), "%.*f %s", decimals, number, units[unit]);
    return human;
}

struct human human_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};

    return scaled(bytes, 1024, units);
}

struct human human_time(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};

    return scaled((double)ns, 1000, units);
}

struct human human_count(uint64_t count)
{
    struct human human = {0};
    char digits[24];
    int length = g_snprintf(digits, sizeof(digits), "%" PRIu64, count);

    for (int i = 0, at = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            human.text[at++] = ',';
        human.text[at++] = digits[i];
    }
    return human;
}

struct human human_date(uint64_t wall_ns)
{
    struct human human;
    struct tm parts = {0};
    size_t length;

    gmtime_r(&(time_t){(time_t)(wall_ns / NS_PER_S)}, &parts);
    length = strftime(human.text, sizeof(human.text), "%Y-%m-%dT%H:%M:%S", &parts);
    g_snprintf(human.text + length, sizeof(human.text) - length, ".%03uZ",
               (unsigned)(wall_ns % NS_PER_S / NS_PER_MS));
    return human;
}

struct human human_counted(uint64_t count, const char *noun)
{
    struct human human;

    g_snprintf(human.text, sizeof(human.text), "%s %s%s", human_count(count).text, noun,
               count == 1 ? "" : "s");
    return human;
}

struct human human_number(enum unit unit, uint64_t number)
{
    struct human human;

    switch (unit) {
    case UNIT_BYTES:
        return human_bytes((double)number);
    case UNIT_NS:
        return human_time(number);
    case UNIT_DATE:
        return human_date(number);
    case UNIT_COUNT:
        return human_count(number);
    default:
        g_snprintf(human.text, sizeof(human.text), "%" PRIu64, number);
        return human;
    }
}

struct human human_change(enum unit unit, int64_t change)
{
    struct human human;

    g_snprintf(human.text, sizeof(human.text), "%c%s", change < 0 ? '-' : '+',
               human_number(unit, (uint64_t)ABS(change)).text);
    return human;
}

struct human human_ratio(uint64_t old, uint64_t new)
{
    struct human human = {"new"};

    if (old && !new)
        return (struct human){"gone"};
    if (old && new / old >= 10)
        g_snprintf(human.text, sizeof(human.text), "x%.0f", (double)new / (double)old);
    else if (old || !new)
        g_snprintf(human.text, sizeof(human.text), "%+.1f%%", old ? percent_of(new, old) - 100 : 0);
    return human;
}

double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

double error_of(uint64_t figure, uint64_t low, uint64_t high)
{
    uint64_t farther = MAX(saturating_span(low, figure), saturating_span(figure, high));

    return high && figure ? (double)farther / (double)figure : 0;
}

struct human human_error(double error)
{
    struct human human = {""};

    if (error >= 9.995)
        g_strlcpy(human.text, "±>999%", sizeof(human.text));
    else if (error > 0)
        g_snprintf(human.text, sizeof(human.text), "±%.*f%%", error < 0.0995,
                   MAX(100 * error, 0.1));
    return human;
}
