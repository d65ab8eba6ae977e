/* The one model behind every report: what some processes had on their heaps.
 * It comes from a ledger, a connection or a file, and is plain data: the tables refer to each
 * other by index, and whoever builds a profile guarantees that every index is in range. */
#pragma once

#include "base/vec.h"
#include "tracker/settings.h"

#include <stdint.h>

typedef uint32_t string_id; /* 0 is the empty string */
typedef uint32_t stack_id;  /* an index into profile.nodes: the stack's innermost frame */

/* Module 0 stands for "none". A file appears once, wherever each process loaded it. */
struct profile_module {
    string_id path;
    string_id build_id; /* lower-case hex */
    uint64_t bias;      /* where the first process to use it had loaded it */
    uint64_t start;     /* its extent, before the bias is added */
    uint64_t end;
};

struct profile_line {
    string_id function; /* demangled */
    string_id file;
    uint32_t line; /* 0 if unknown */
};

/* A place in code. Frame 0 is the root's and is never shown. A native frame has no lines until
 * it is named, and keeps none if nothing names it. Runtime frames and markers such as
 * "[truncated]" have one line, module 0 and address 0. */
struct profile_frame {
    uint32_t module;
    uint32_t first_line; /* into profile.lines; inlined callees come first */
    uint32_t line_count;
    uint64_t address; /* inside the call instruction, less the module's bias */
};

/* The tree of call stacks. Node 0 is the empty stack; a parent precedes its children. */
struct profile_node {
    stack_id parent;
    uint32_t frame;
};

enum measure {
    MEASURE_LIVE,      /* bytes */
    MEASURE_PEAK,      /* bytes live when the heap was at its peak */
    MEASURE_TOTAL,     /* bytes ever allocated */
    MEASURE_COUNT,     /* allocations */
    MEASURE_TEMPORARY, /* allocations freed before their thread's next one */
    MEASURE_LIVE_OBJECTS,
    MEASURES,
};

static inline void add_measures(uint64_t sums[MEASURES], const uint64_t values[MEASURES])
{
    for (size_t measure = 0; measure < MEASURES; measure++)
        sums[measure] += values[measure];
}

/* The figures of one stack and type in one heap. */
struct profile_site {
    stack_id stack;
    string_id type;
    uint64_t values[MEASURES];
};

struct profile_sampling {
    uint32_t mode;     /* enum heap_mode */
    uint64_t interval; /* as set */
    /* Since the statistics were last reset: */
    uint64_t samples;
    uint64_t samples_freed;
    uint64_t interval_sum; /* of the gaps drawn; divide by samples for the mean */
    uint64_t depth_sum;
};

/* Unreachable blocks of one stack and type. */
struct profile_leak {
    stack_id stack;
    string_id type;
    stack_id owner; /* of the direct leak that holds these; a site has a row for each owner */
    uint64_t direct_objects, direct_bytes;
    uint64_t indirect_objects, indirect_bytes;
};

/* A row of the dominator tree, summarised. A parent precedes its children. */
struct profile_retainer {
    uint32_t parent; /* row index plus one; 0 at the top */
    string_id label; /* a root, such as "global cache"; empty for blocks */
    string_id path;  /* the shortest path from a root */
    stack_id stack;
    string_id type;
    uint64_t objects, bytes; /* the blocks that this row stands for */
    uint64_t retained_objects, retained_bytes;
    uint64_t chain_length; /* of the longest chain collapsed into this row */
};

struct profile_heap {
    uint32_t id; /* as in HPIF */
    string_id name;
    uint32_t backing;   /* enum heap_backing */
    uint32_t estimated; /* nonzero once any of the figures comes from samples */
    uint64_t totals[MEASURES];
    uint64_t peak_error; /* bound on the peak's error in bytes; 0 with one thread */
    uint64_t size_counts[SIZE_CLASSES];
    struct profile_sampling sampling;
    VEC(struct profile_site) sites;

    uint32_t scanned;       /* nonzero if `leaks` holds the result of a scan */
    string_id scan_problem; /* why a scan that was asked for did not happen */
    uint64_t scan_pause;    /* how long the process was stopped */
    uint64_t suppressed_objects, suppressed_bytes;
    VEC(struct profile_leak) leaks;
    VEC(struct profile_retainer) retainers;
};

struct profile_record {
    uint64_t size;
    stack_id stack;
    string_id type;
    uint32_t heap; /* id */
    uint32_t thread;
};

struct profile_list {
    uint32_t capacity;                  /* 0: switched off */
    VEC(struct profile_record) records; /* newest first */
};

struct profile_thread {
    uint32_t id; /* 1 to MAX_THREADS, as in DDM; reused after the thread ends */
    uint32_t tid;
    string_id name;
    uint32_t state; /* the letter in /proc/PID/stat; 0 if it has ended */
    uint64_t user_ticks, system_ticks;
    uint64_t allocations, allocated_bytes;
    stack_id stack; /* where it is now; 0 unless it was asked for */
};

/* The highest figures between the point before and this one. */
struct profile_point {
    uint64_t time; /* since the process started */
    uint64_t heap_bytes;
    uint64_t rss_bytes;
};

/* One share of the resident size. A process's rows add up to its rss_bytes. */
struct profile_share {
    string_id name;
    uint64_t bytes;
};

struct profile_spread {
    uint64_t count, sum, minimum, maximum;
    uint64_t classes[SIZE_CLASSES];
};

struct profile_collector {
    string_id name;
    struct profile_spread pauses;   /* nanoseconds */
    struct profile_spread resident; /* peak bytes of each collection; empty unless opted in */
};

enum process_state {
    PROCESS_RUNNING,
    PROCESS_EXITED,   /* `status` is the exit status, or -1 if only its own parent saw it */
    PROCESS_KILLED,   /* `status` is the signal */
    PROCESS_REPLACED, /* by exec */
};

/* One program image: a process that execs appears again under the same pid. */
struct profile_process {
    uint32_t pid, parent_pid;
    string_id name, command;
    uint32_t state; /* enum process_state */
    int32_t status;
    uint32_t forked;      /* nonzero: covers only what it allocated after the fork */
    uint32_t merged;      /* how many other exited processes were folded into this one */
    uint32_t lower_bound; /* nonzero: the figures came through DDM's clamped fields */
    string_id problem;    /* why it is untracked, or what the figures cannot see */
    uint64_t start_time;  /* Unix time */
    uint64_t duration;
    uint64_t rss_bytes, peak_rss_bytes;
    uint64_t losses[LOSS_COUNT];
    struct profile_list lists[LIST_COUNT];
    VEC(struct profile_heap) heaps; /* malloc first, where it is tracked */
    VEC(struct profile_thread) threads;
    VEC(struct profile_point) timeline;
    VEC(struct profile_share) residency;
    VEC(struct profile_collector) collectors;
};

struct profile {
    VEC(const char *) strings;
    VEC(struct profile_module) modules;
    VEC(struct profile_line) lines;
    VEC(struct profile_frame) frames;
    VEC(struct profile_node) nodes;
    VEC(struct profile_process) processes;
    struct profile_index *index; /* private: finds equal strings, frames and nodes */
    bool failed; /* memory ran out while building. It sticks, and the builders then return 0 */
};

/* What to gather besides the process's identity and heap totals, which are always there. */
enum profile_part {
    PART_SITES = 1 << 0,
    PART_RECENT = 1 << 1,
    PART_GARBAGE = 1 << 2,
    PART_THREADS = 1 << 3,
    PART_TIMELINE = 1 << 4,
    PART_RESIDENCY = 1 << 5,
    PARTS_WITHOUT_STOPPING = (1 << 6) - 1,
    /* These stop the process for a moment. */
    PART_THREAD_STACKS = 1 << 6,
    PART_LEAKS = 1 << 7,
    PART_RETAINERS = 1 << 8,
};

/* Returns a profile that has only entry 0 of each table, or NULL. */
struct profile *profile_new(void);
void profile_free(struct profile *profile);
/* Releases the tables of a process that is being taken out of its profile. */
void profile_process_free(struct profile_process *process);

/* These return the index of an equal entry, which they add if need be. Strings are stored as
 * valid UTF-8: bad bytes become U+FFFD. */
string_id profile_string(struct profile *profile, const char *text);
string_id profile_string_sized(struct profile *profile, const char *text, size_t size);
uint32_t profile_module(struct profile *profile, const struct profile_module *module);
uint32_t profile_native_frame(struct profile *profile, uint32_t module, uint64_t address);
uint32_t profile_named_frame(struct profile *profile, const struct profile_line *line);
stack_id profile_node(struct profile *profile, stack_id parent, uint32_t frame);

/* These append a zeroed entry and return it, or NULL. It moves when the next one is added. */
struct profile_process *profile_add_process(struct profile *profile);
struct profile_heap *profile_add_heap(struct profile *profile, struct profile_process *process);

static inline const char *profile_text(const struct profile *profile, string_id string)
{
    return profile->strings.items[string];
}
