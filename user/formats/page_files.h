/* The files in page/, which the build embeds. */
#pragma once

/* page.html, with a mark where each of the next two and the data belong. */
extern const char page_template[];
extern const char page_style[];
extern const char page_script[]; /* all the page's scripts, one after another */
extern const char svg_script[];
