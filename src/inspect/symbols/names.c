#include "inspect/symbols/names.h"

#include "base/text.h"

#include <libiberty/demangle.h>

enum {
    LONGEST_MANGLED = 4096, /* the demanglers' use of the stack grows with this */
    LONGEST_NAME = 4096,    /* a short mangled name can stand for megabytes of templates */
};

static const char *const copy_suffixes[] = {
    ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias",
};

static void put_piece(const char *piece, size_t size, void *context)
{
    struct buffer *out = context;
    if (out->size <= LONGEST_NAME)
        buffer_put(out, piece, size);
}

static size_t plain_length(const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    for (size_t i = 0; i < COUNT_OF(copy_suffixes); i++) {
        const char *suffix = memmem(symbol, length, copy_suffixes[i], strlen(copy_suffixes[i]));
        if (suffix && suffix != symbol)
            length = suffix - symbol;
    }
    return length;
}

bool name_put_demangled(struct buffer *out, const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') || length > LONGEST_MANGLED)
        return false;
    char mangled[LONGEST_MANGLED + 1];
    *(char *)mempcpy(mangled, symbol, length) = '\0';

    /* Rust's older names are valid C++ too, so it goes first. */
    size_t start = out->size;
    if (rust_demangle_callback(mangled, 0, put_piece, out))
        return true;
    out->size = start;
    if (cplus_demangle_v3_callback(mangled, DMGL_NO_RECURSE_LIMIT, put_piece, out))
        return true;
    out->size = start;
    return false;
}

void name_put_symbol(struct buffer *out, const char *symbol)
{
    if (!name_put_demangled(out, symbol))
        buffer_put(out, symbol, plain_length(symbol));
}

const char *name_cache_find(const struct name_cache *cache, const void *source)
{
    uint32_t place = map_get(&cache->places, (uintptr_t)source);
    return place ? cache->names.items[place - 1] : NULL;
}

const char *name_cache_add(struct name_cache *cache, const void *source, struct buffer *name)
{
    if (name->size > LONGEST_NAME) {
        name->size = LONGEST_NAME;
        buffer_printf(name, "...");
    }
    char *text = name->size ? strdup(text_of(name)) : NULL;
    buffer_free(name);
    uint32_t *slot = text ? map_slot(&cache->places, (uintptr_t)source) : NULL;
    if (!slot || !vec_push(&cache->names, text)) {
        free(text);
        return NULL;
    }
    *slot = cache->names.count;
    return text;
}

void name_cache_free(struct name_cache *cache)
{
    VEC_EACH (name, &cache->names)
        free(*name);
    vec_free(&cache->names);
    map_free(&cache->places);
}
