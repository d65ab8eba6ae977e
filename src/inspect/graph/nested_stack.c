#include "inspect/graph/nested_stack.h"

#include "inspect/graph/areas.h"

struct evidence {
    const struct remote_memory *memory;
    uint64_t start, stack_pointer, end;
    uint64_t earlier[2]; /* the two words before this one */
};

/* A signal frame records the signal stack that it lies on, as base, flags and size. */
static bool is_signal_stack_size(const struct evidence *evidence, uint64_t slot, uint64_t size)
{
    uint64_t base = evidence->earlier[0];
    return base > evidence->start && base <= evidence->stack_pointer && slot - base < size &&
           size < evidence->end - base;
}

/* makecontext's function returns to code in libc that has no symbol, and starts by switching
 * stacks, as no code after a call does. */
static bool is_context_exit(const struct remote_memory *memory, uint64_t address)
{
    static const uint8_t switch_stacks[] = {0x48, 0x89, 0xdc}; /* mov %rbx, %rsp */
    uint8_t code[sizeof switch_stacks + 4];                    /* it may follow an endbr64 */
    const struct mapping *mapping = maps_find(&memory->maps, address);
    return mapping && mapping->executable && mapping_is_of_module(mapping, "libc.so") &&
           remote_memory_read(memory, address, code, sizeof code) &&
           memmem(code, sizeof code, switch_stacks, sizeof switch_stacks);
}

static int look_for_evidence(void *context, const struct piece *piece)
{
    struct evidence *evidence = context;
    for (uint64_t slot = piece->start; slot + sizeof slot <= piece->end; slot += sizeof slot) {
        uint64_t word = piece_word(piece, slot);
        if (word &&
            (is_signal_stack_size(evidence, slot, word) || is_context_exit(evidence->memory, word)))
            return 1;
        evidence->earlier[0] = evidence->earlier[1];
        evidence->earlier[1] = word;
    }
    return 0;
}

bool runs_on_nested_stack(const struct remote_memory *memory, uint64_t start,
                          uint64_t stack_pointer, uint64_t end)
{
    struct evidence evidence = {memory, start, stack_pointer, .end = end};
    struct piece_reader reader = {memory, look_for_evidence, .context = &evidence};
    int result = read_pieces(&reader, roundup(stack_pointer, sizeof(uint64_t)), end);
    free(reader.window);
    return result != 0;
}
