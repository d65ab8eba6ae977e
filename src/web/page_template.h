/* The page up to where its data begins. The script `embed` makes it from the files beside it. */
#pragma once

#include <stddef.h>

extern const unsigned char page_template[];
extern const size_t page_template_size;
