/* C# gives the body of an async method and of an iterator the same kind of name,
 * <Add>d__5.MoveNext, so which it is travels beside the name. Logs hold these numbers. */
#pragma once

enum method_form {
    FORM_UNKNOWN = 0, /* also every other method */
    FORM_ASYNC = 1,
    FORM_ITERATOR = 2,
};
