/* The files in page/, which the build embeds. */
#pragma once

/* page.html, with a mark where each of the next two and the data belong. */
extern const char page_template[];
extern const char page_style[];
extern const char page_script[];
extern const char svg_script[];
