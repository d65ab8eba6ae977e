/* Decides how a heap graph looks to a Java heap viewer, before any of it is written.
 *
 * Each site is a class. If its blocks all have one modest size they are instances, whose size the
 * class states exactly. Otherwise they are object arrays as long as the block, since only an array
 * has a size of its own. Either way the references come first and zeroes fill the rest. */
#pragma once

#include "inspect/graph/block_sites.h"
#include "inspect/process.h"
#include "protocol/hprof.h"

enum {
    MAX_INSTANCE_BYTES = 4096,
    MAX_ARRAY_BYTES = 1 << 30, /* a record's length must stay well under 2 GiB */
};

/* The classes that viewers look for, or that the records need. The sites' follow them. */
enum builtin_class {
    CLASS_OBJECT,
    CLASS_CLASS,
    CLASS_LOADER,
    CLASS_THREAD,
    CLASS_REFERENCE,
    CLASS_SOFT_REFERENCE,
    CLASS_WEAK_REFERENCE,
    CLASS_FINAL_REFERENCE,
    CLASS_PHANTOM_REFERENCE,
    CLASS_BYTE_ARRAY,
    CLASS_OF_FRAMES,
    BUILTIN_CLASSES,
};

struct dump_field {
    string_id name;
    enum hprof_type type;
};

struct dump_class {
    string_id name;
    enum builtin_class superclass;
    bool is_array;
    uint32_t instance_size;
    uint32_t field_bytes;
    size_t first_field, field_count; /* into dump_plan.fields */
};

struct dump_plan {
    struct heap_graph *graph;
    struct profile *profile; /* its strings include the names below */
    struct block_sites sites;
    unsigned id_size;
    bool contents;
    uint64_t time;

    VEC(struct dump_class) classes;
    VEC(struct dump_field) fields;
    uint32_t *class_of_site; /* 0 for a site with no blocks */
    string_id *frame_names;  /* for those with no function */
    uint32_t *first_place;   /* of each frame, counting from 1 through all frames' lines */
    VEC(uint32_t) tids;      /* sorted; a thread's serial is its index plus one */
    block_list direct_leaks;
};

/* Captures the heap. Free `plan` on failure too. */
int dump_plan_make(struct process *process, const struct dump_request *request,
                   struct dump_plan *plan, struct error *error);
void dump_plan_free(struct dump_plan *plan);

uint32_t dump_plan_thread_serial(const struct dump_plan *plan, uint32_t tid);
