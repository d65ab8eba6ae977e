/* Small tools for code that runs inside malloc. */
#pragma once

#include "tracker/x86_64.h"

#include <stdatomic.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((noinline, cold))
/* On declarations, so that the compiler reaches the object directly rather than through the GOT. */
#define INTERNAL __attribute__((visibility("hidden")))

#define load_relaxed(pointer) atomic_load_explicit(pointer, memory_order_relaxed)
/* For the shortest paths: unlike an atomic load, it can be folded into a comparison. */
#define load_plain(pointer) (*(const __typeof__((void)0, *(pointer)) *)(pointer))
#define store_relaxed(pointer, value) atomic_store_explicit(pointer, value, memory_order_relaxed)
#define store_release(pointer, value) atomic_store_explicit(pointer, value, memory_order_release)
/* Keeps stores in order for a signal handler, or for a reader after this thread was killed. */
#define keep_order() atomic_signal_fence(memory_order_seq_cst)

/* Folds one more word into a hash. */
ALWAYS_INLINE uint64_t hash_in(uint64_t hash, uint64_t word)
{
    return folded_product(hash ^ word, UINT64_C(0x9e3779b97f4a7c15));
}
