/* Which methods a pattern of --calls stands for. The agents use it inside a target, so it needs
 * only the C library. */
#pragma once

#include <limits.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#define CALL_NAME_BYTES 2048

/* Writes the character at `*text`, which is not ASCII, in the one form that all its cases have, and
 * leaves `*text` at its last byte. Returns the bytes written. The target's locale may be any. */
static inline size_t call_fold_letter(const char **text, char folded[static MB_LEN_MAX])
{
    static _Atomic(locale_t) utf8;
    wchar_t letter = 0;

    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

    locale_t before = uselocale(utf8);
    ssize_t taken = (ssize_t)mbrtowc(&letter, *text, strnlen(*text, MB_LEN_MAX), &(mbstate_t){0});
    ssize_t size = (ssize_t)wcrtomb(folded, (wchar_t)towlower(towupper(letter)), &(mbstate_t){0});

    uselocale(before);
    if (taken > 0 && size > 0) {
        *text += taken - 1;
        return (size_t)size;
    }
    *folded = **text;
    return 1;
}

/* Takes a name or a pattern, up to the end of its line, and leaves out what differs among the
 * spellings of one method: letter case, separators, type parameters and a signature. */
static inline void call_name_reduce(const char *text, char plain[static CALL_NAME_BYTES])
{
    size_t length = 0;

    for (int depth = 0;
         *text && *text != '\n' && *text != '(' && length + MB_LEN_MAX < CALL_NAME_BYTES; text++) {
        char c = *text;

        if (depth || (c == '<' && length && !strchr(".<*", plain[length - 1])))
            depth += (c == '<') - (c == '>');
        else if (c == '`')
            text += strspn(text + 1, "0123456789");
        else if ((c == '+' || c == '/' || c == ':') && text[1] != ':')
            plain[length++] = '.';
        else if (c & 0x80)
            length += call_fold_letter(&text, plain + length);
        else if (c != ' ' && c != ':')
            plain[length++] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    }
    plain[length] = '\0';
}

static inline bool call_glob_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *resume = NULL;

    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if (*pattern == '?') {
            for (pattern++, name++; (*name & 0xc0) == 0x80;) /* the rest of a UTF-8 character */
                name++;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* A pattern may leave out the namespace and the types. */
static inline bool call_tail_matches(const char *pattern, const char *name)
{
    while (name && !call_glob_matches(pattern, name)) {
        name = *pattern == '*' ? NULL : strchr(name, '.');
        name = name ? name + 1 : NULL;
    }
    return name;
}

/* A compiler's name for a part of a method has that method in brackets: cart.<add>d__5.movenext and
 * cart.<>c.<add>b__5_0 both belong to cart.add. Returns false for any other name. */
static inline bool call_name_owner(const char *name, char owner[static CALL_NAME_BYTES])
{
    const char *first = strstr(name, ".<");

    for (const char *part = first; part; part = strstr(part + 1, ".<")) {
        const char *method = part + 1 + strspn(part + 1, "<");

        if (*method != '>')
            return snprintf(owner, CALL_NAME_BYTES, "%.*s.%.*s", (int)(first - name), name,
                            (int)strcspn(method, ">"), method) > 0;
    }
    return false;
}

/* `patterns` has one to a line. */
static inline bool call_patterns_match(const char *patterns, const char *method)
{
    char name[CALL_NAME_BYTES], owner[CALL_NAME_BYTES], pattern[CALL_NAME_BYTES];

    call_name_reduce(method, name);
    for (bool has_owner = call_name_owner(name, owner); *patterns; patterns += *patterns == '\n') {
        call_name_reduce(patterns, pattern);
        if (call_tail_matches(pattern, name) || (has_owner && call_tail_matches(pattern, owner)))
            return true;
        patterns += strcspn(patterns, "\n");
    }
    return false;
}
