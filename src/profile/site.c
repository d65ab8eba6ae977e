/* Finds the place that names a site, by looking past the functions that only pass a request for
 * memory along. They are listed one by one: a program's own load_malloc_config is no wrapper. */
#include "profile/stack.h"

#include "base/text.h"

/* A pattern is a name, a prefix*, or a *part*. Each list ends with NULL. */
// clang-format off
static const char *const allocators[] = {
    /* C */
    "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "posix_memalign",
    "strdup", "strndup", "mmap", "mmap64", "mremap",
    "xmalloc", "xcalloc", "xrealloc", "xzalloc", "xnmalloc", "xreallocarray", "x2nrealloc",
    "xpalloc", "xmallocz", "xmemdup*", "xstrdup", "xstrndup", "do_xmalloc", "do_xmallocz",
    "xmemalign", "xstrdup_or_null", "xcharalloc", "ximalloc", "xinmalloc", "xirealloc",
    "sh_xmalloc", "sh_xrealloc", "_obstack_newchunk", "_obstack_begin*", "call_chunkfun",
    "_objalloc_alloc", "bfd_alloc", "bfd_zalloc", "bfd_malloc", "bfd_zmalloc", "bfd_realloc",
    /* C++ and Rust */
    "operator new*", "__rust_alloc*", "__rust_realloc", "__rdl_*", "__rg_*", "__rustc::*",
    "__rust_try",
    /* Widely used libraries and runtimes */
    "g_malloc*", "g_realloc*", "g_try_malloc*", "g_slice_alloc*", "g_strdup", "g_strndup",
    "CRYPTO_malloc", "CRYPTO_zalloc", "CRYPTO_realloc", "av_malloc*", "av_realloc*",
    "sqlite3Malloc*", "sqlite3Realloc", "sqlite3DbMalloc*", "sqlite3DbRealloc*", "sqlite3_malloc*",
    "sqlite3_realloc*", "sqlite3MemMalloc", "sqlite3MemRealloc", "dbMallocRawFinish",
    "zmalloc", "zcalloc", "zrealloc", "zcalloc_num", "zmalloc_usable", "zcalloc_usable",
    "zrealloc_usable", "ztrymalloc*", "ztrycalloc*", "ztryrealloc*",
    "ngx_alloc", "ngx_calloc", "ngx_memalign", "ngx_palloc*", "ngx_pnalloc", "ngx_pcalloc",
    "PyMem_*", "_PyMem_*", "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc",
    "_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc", "Perl_safesys*",
    "l_alloc", "luaM_*", "ruby_xmalloc*", "ruby_xcalloc", "ruby_xrealloc*", "objspace_x*",
    "jv_mem_*", "TclpAlloc", "TclpRealloc", "Tcl_Alloc", "Tcl_Realloc", "Tcl_AttemptAlloc",
    "__zend_malloc", "__zend_realloc", "apr_palloc", "_talloc*", "talloc_named_const",
    "AllocSetAlloc", "AllocSetRealloc", "MemoryContextAlloc*", "palloc", "palloc0", "repalloc",
    "pg_malloc*", "pg_realloc", "os::malloc", "os::realloc", "AllocateHeap",
    "event_mm_*", "uv__malloc", "uv__calloc", "uv__realloc",
    "runtime.mallocgc", "runtime.newobject", "runtime.makeslice", "runtime.growslice",
    NULL,
};

static const char *const standard_libraries[] = {
    "std::*", "__gnu_cxx::*", "alloc::*", "core::*", "hashbrown::*",
    "<std::*", "<alloc::*", "<core::*", "<hashbrown::*", "* as alloc::*",
    NULL,
};

/* Inlined functions often come without their namespace, but with their file. */
static const char *const standard_sources[] = {
    "*/include/c++/*", "*-linux-gnu/bits/*", "*/include/bits/*",
    "*/library/alloc/src/*", "*/library/core/src/*", "*/library/std/src/*", "*/hashbrown*",
    NULL,
};

/* What fopen or asprintf allocates is their caller's. Other profilers also leave their allocator's
 * own frames in the stacks. */
static const char *const standard_modules[] = {
    "libc.so*", "ld-linux*", "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libstd-*",
    "libjemalloc.*", "libtcmalloc*",
    NULL,
};

/* Nothing from these outward asked for the memory. */
static const char *const stack_ends[] = {"__libc_start*", "[truncated]", "[incomplete]", NULL};
// clang-format on

enum {
    MAX_HIDDEN_HELPERS = 3,
    MAX_WRAPPER_FRAMES = 256,
    ENDS_STACK = INT32_MAX
};

static bool matches(const char *text, const char *pattern)
{
    if (*pattern == '*')
        return memmem(text, strlen(text), pattern + 1, strlen(pattern) - 2);
    while (*pattern && *pattern == *text)
        pattern++, text++;
    return *pattern == '*' || *pattern == *text;
}

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*text && *patterns)
        if (matches(text, *patterns++))
            return true;
    return false;
}

static bool is_wrapper(const struct profile *profile, const struct profile_line *line)
{
    const char *function = profile_text(profile, line->function);
    return matches_any(function, standard_libraries) || matches_any(function, allocators) ||
           matches_any(profile_text(profile, line->file), standard_sources);
}

/* How many of the frame's places, from the innermost, are wrappers; or ENDS_STACK. */
static uint32_t count_wrappers(const struct profile *profile, const struct profile_frame *frame)
{
    string_id function = frame->line_count ? profile->lines.items[frame->first_line].function : 0;
    if (matches_any(profile_text(profile, function), stack_ends))
        return ENDS_STACK;
    const char *module = profile_text(profile, profile->modules.items[frame->module].path);
    if (matches_any(path_last_part(module), standard_modules))
        return MAX(frame->line_count, 1);
    uint32_t count = 0;
    while (count < frame->line_count &&
           is_wrapper(profile, &profile->lines.items[frame->first_line + count]))
        count++;
    return count;
}

static const struct profile_frame *frame_of(const struct profile *profile, stack_id stack)
{
    return &profile->frames.items[profile->nodes.items[stack].frame];
}

/* In a stripped library, an exported allocator's static helpers have no names. */
static bool is_hidden_helper(const struct profile *profile, stack_id stack)
{
    uint32_t module = frame_of(profile, stack)->module;
    for (int helpers = 0; helpers <= MAX_HIDDEN_HELPERS && stack; helpers++) {
        const struct profile_frame *frame = frame_of(profile, stack);
        if (frame->module != module)
            break;
        if (frame->line_count) {
            string_id function = profile->lines.items[frame->first_line].function;
            return helpers && matches_any(profile_text(profile, function), allocators);
        }
        stack = profile->nodes.items[stack].parent;
    }
    return false;
}

struct stack_walk walk_from_site(const struct profile *profile, stack_id stack, uint32_t *memo)
{
    stack_id node = stack;
    for (int i = 0; node && i < MAX_WRAPPER_FRAMES; i++, node = profile->nodes.items[node].parent) {
        const struct profile_frame *frame = frame_of(profile, node);
        uint32_t unknown = 0, *known = memo ? &memo[profile->nodes.items[node].frame] : &unknown;
        if (!*known)
            *known = count_wrappers(profile, frame) + 1;
        uint32_t wrappers = *known - 1;
        if (wrappers == ENDS_STACK)
            break;
        if (frame->line_count ? wrappers < frame->line_count
                              : !wrappers && !is_hidden_helper(profile, node))
            return (struct stack_walk){profile, node, wrappers};
    }
    return (struct stack_walk){profile, stack, 0};
}

struct place stack_site_memo(const struct profile *profile, stack_id stack, uint32_t *memo)
{
    struct stack_walk walk = walk_from_site(profile, stack, memo);
    struct place place = {0};
    stack_next(&walk, &place);
    return place;
}

struct place stack_site(const struct profile *profile, stack_id stack)
{
    return stack_site_memo(profile, stack, NULL);
}
