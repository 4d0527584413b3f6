#include "status_area.h"

#include "fit.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_COLUMNS 80
#define USUAL_ROWS 24

#define ERASE_LINE "\x1b[K"
#define ERASE_BELOW "\x1b[J"
#define WRAP_OFF "\x1b[?7l"
#define WRAP_ON "\x1b[?7h"

/* There is one terminal, and say() has to clear it from anywhere. */
static GMutex lock;
static bool shows_lines;
static size_t line_columns;

enum status_style status_area_style(void)
{
    const char *no_colour = g_getenv("NO_COLOR");

    if (!isatty(STDERR_FILENO))
        return STATUS_NONE;
    return (no_colour && *no_colour) || !g_strcmp0(g_getenv("TERM"), "dumb") ? STATUS_LINE
                                                                             : STATUS_FULL;
}

/* Without the last column and row, where terminals wrap and scroll. */
struct status_size status_area_size(void)
{
    struct winsize size = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (struct status_size){(size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1U,
                                (size.ws_row ? size.ws_row : USUAL_ROWS) - 1U};
}

static bool may_draw(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    struct pollfd terminal = {STDERR_FILENO, POLLOUT};

    return (foreground < 0 || foreground == getpgrp()) && poll(&terminal, 1, 0) == 1;
}

void status_area_show(const char *lines)
{
    g_autoptr(GString) text = g_string_new(lines);
    guint rows = g_string_replace(text, "\n", ERASE_LINE "\r\n", 0);

    if (!rows || !may_draw())
        return;
    g_string_prepend(text, "\r" WRAP_OFF);
    g_string_append_printf(text, ERASE_BELOW WRAP_ON "\x1b[%uA", rows);
    g_mutex_lock(&lock);
    fputs(text->str, stderr);
    shows_lines = true;
    g_mutex_unlock(&lock);
}

static void replace_line(const char *line)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t room = status_area_size().columns;

    append_cut(text, line, room);

    size_t columns = columns_of(text->str), covered = MAX(columns, MIN(line_columns, room));

    fprintf(stderr, "\r%s%*s\r", text->str, (int)(covered - columns), "");
    line_columns = columns;
}

void status_area_show_line(const char *line)
{
    g_mutex_lock(&lock);
    if (may_draw())
        replace_line(line);
    g_mutex_unlock(&lock);
}

void status_area_clear(void)
{
    g_mutex_lock(&lock);
    if (shows_lines)
        fputs("\r" ERASE_BELOW, stderr);
    if (line_columns)
        replace_line("");
    shows_lines = false;
    g_mutex_unlock(&lock);
}
