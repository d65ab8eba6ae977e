/* Turns the names in object files into the ones that people wrote, and remembers the results. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "protocol/bytes.h"

/* Appends a C++ or Rust name, demangled. False, with nothing appended, if it is neither. */
bool name_put_demangled(struct buffer *out, const char *symbol);
/* Appends any symbol: demangled, or without its version and the suffix of an optimised copy. */
void name_put_symbol(struct buffer *out, const char *symbol);

/* Names, by the address of whatever they were made from. Zero-initialise it. */
struct name_cache {
    struct map places; /* index into `names`, plus one */
    VEC(char *) names;
};

const char *name_cache_find(const struct name_cache *cache, const void *source);
/* Takes over `name`. Returns the text, which lasts as long as the cache, or NULL. */
const char *name_cache_add(struct name_cache *cache, const void *source, struct buffer *name);
void name_cache_free(struct name_cache *cache);
