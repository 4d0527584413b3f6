/* The names that C# compilers make up, as the source has them: Cart+<Add>d__5.MoveNext is
 * "Cart.Add (async)", and Cart+<>c.<Add>b__0_0 is "Cart.Add (lambda)". Both Roslyn's and mcs's. */
#pragma once

#include <allocbpf/method_form.h>

/* Both return NULL for a name that stays as it is. The caller frees the result. */
char *source_name_of_method(const char *name, enum method_form form);
char *source_name_of_type(const char *name);
