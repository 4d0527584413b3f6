/* The names that C# compilers make up, as the source has them: Cart+<Add>d__5.MoveNext is
 * "Cart.Add (async)", and Cart+<>c.<Add>b__0_0 is "Cart.Add (lambda)". Both Roslyn's and mcs's. */
#pragma once

#include <allocbpf/location.h>
#include <allocbpf/method_form.h>

/* Both return NULL for a name that stays as it is. The caller frees the result. */
char *source_name_of_method(const char *name, enum method_form form);
char *source_name_of_type(const char *name);

/* "Cart.Add(int) (async)", of a name in the source's spelling. The caller frees the result. */
char *source_name_with_signature(const char *name, const char *signature);

/* What a type's made-up name says of its objects. A state machine is an iterator's unless its name
 * says that it is async. */
enum alloc_reason source_reason_of_type(const char *name);
