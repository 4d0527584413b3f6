/* Names come from a target or a log, and may hold anything. */
#pragma once

/* `text` as valid UTF-8 that cannot steer a terminal or break a line: control characters and stray
 * bytes become \xNN or \uNNNN. Doing it twice changes nothing more. The caller frees the result. */
char *printable(const char *text);
