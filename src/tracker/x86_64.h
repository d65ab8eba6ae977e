/* Everything in the tracker that depends on the processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <xmmintrin.h>

enum {
    PAGE_BYTES = 4096,
    ADDRESS_BITS = 47,
    WORD = sizeof(uintptr_t), /* a call leaves its return address one word below the caller's sp */
    DWARF_BP = 6,
    DWARF_SP = 7,
    DWARF_PC = 16,
};

/* The registers that an unwinder needs, as they are when a call returns. */
struct caller {
    uintptr_t pc, sp, bp;
};

/* The caller of the running function whose __builtin_frame_address(0) is `frame`. */
static inline struct caller caller_of_frame(const uintptr_t *frame)
{
    return (struct caller){.pc = frame[1], .sp = (uintptr_t)(frame + 2), .bp = frame[0]};
}

/* The caller of the function that this expands in, which must not be inlined. */
#define THIS_CALLER() caller_of_frame(__builtin_frame_address(0))

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* The two halves of a 128-bit product, combined. GCC would pass them through the stack. */
static inline uint64_t folded_product(uint64_t left, uint64_t right)
{
    uint64_t high;
    __asm__("mulq %2" : "+a"(left), "=d"(high) : "r"(right) : "cc");
    return left ^ high;
}

/* Subtracts in place with one instruction, where GCC would take three. True if it wrapped. */
static inline bool subtraction_wraps(uint64_t *counter, uint64_t amount)
{
    bool wrapped;
    __asm__("subq %2, %0" : "+m"(*counter), "=@ccc"(wrapped) : "r"(amount));
    return wrapped;
}

/* Arithmetic between these two neither traps nor leaves the host's exception flags changed. */
static inline unsigned floating_point_borrow(void)
{
    unsigned saved = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    return saved;
}

static inline void floating_point_return(unsigned saved)
{
    _mm_setcsr(saved);
}
