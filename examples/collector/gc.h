/* A small copying collector for one thread, which uses every hook of libheapwire. */
#pragma once

#include <heapwire.h>

struct object {
    struct object *forward; /* its copy, during a collection */
    uint32_t size;
    uint32_t field_count;
    struct object *fields[]; /* then its data */
};

/* Any allocation or safe point may move every object: only these stay up to date. */
enum {
    GC_GLOBALS = 2,
    GC_STACK_SLOTS = 16,
};
extern struct object *gc_globals[GC_GLOBALS], *gc_stack[GC_STACK_SLOTS];
extern const char *const gc_global_names[GC_GLOBALS];

extern struct heapwire_heap *gc_heap;

/* An interval of 0 tracks every object. Returns 0 or a negative errno. */
int gc_start(uint64_t sample_interval);

/* Returns a zeroed object, or NULL. `type` is from heapwire_type. */
struct object *gc_new(int type, uint32_t field_count, uint32_t data_size);
void gc_collect(void);
