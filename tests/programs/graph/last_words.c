/* What a program leaves on its stack and in its registers just before it waits or ends. */
#include "scenario.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc): leaking is the point

/* The frames of exit come to lie over this one. */
APART static void leak_from_locals(void)
{
    void *volatile blocks[40];
    for (int i = 0; i < 40; i++)
        blocks[i] = calloc(1, 100);
    check(blocks[0] != NULL);
}

APART static void exit_with_blocks_in_registers(void)
{
#define HOLD_IN(name) "mov $100, %edi; call malloc@PLT; mov %rax, %" #name ";"
    __asm__ volatile("and $-16, %rsp;" HOLD_IN(rbx) HOLD_IN(rbp) HOLD_IN(r12) HOLD_IN(r13)
                         HOLD_IN(r14) HOLD_IN(r15) "xor %edi, %edi; call exit@PLT");
}

static void print_pid(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
}

APART static void pause_with_litter_in_registers(void)
{
    call_deep(print_pid);
    __asm__ volatile("sub $4096, %rsp; and $-16, %rsp; mov $100, %edi; call malloc@PLT;"
                     "add $2048, %rsp; mov %rax, %rsi; mov %rax, %r8; call pause@PLT; ud2");
}

int main(int argc, char **argv)
{
    check(argc > 1);
    if (strcmp(argv[1], "exit") == 0)
        exit_with_blocks_in_registers();
    if (strcmp(argv[1], "pause") == 0)
        pause_with_litter_in_registers();
    leak_from_locals();
    return 0;
}

// NOLINTEND(clang-analyzer-unix.Malloc)
