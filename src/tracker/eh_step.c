/* Applies a row of .eh_frame to a frame, DWARF expressions included. This is the general way to
 * unwind, for the few frames whose rule does not fit the cache: signal handlers, PLT entries and
 * hand-written assembly. */
#include "tracker/eh_frame.h"

#include "tracker/dwarf_numbers.h"

enum operation {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST1S = 0x09,
    OP_CONST2U = 0x0a,
    OP_CONST2S = 0x0b,
    OP_CONST4U = 0x0c,
    OP_CONST4S = 0x0d,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DROP = 0x13,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
};

enum {
    MAX_OPERANDS = 8
};

struct machine {
    const struct caller *frame;
    eh_word_reader *read;
    void *context;
    bool failed;
    unsigned count;
    uintptr_t operands[MAX_OPERANDS];
};

static void push(struct machine *machine, uintptr_t value)
{
    if (machine->count < MAX_OPERANDS)
        machine->operands[machine->count++] = value;
    else
        machine->failed = true;
}

static uintptr_t pop(struct machine *machine)
{
    machine->failed |= !machine->count;
    return machine->count ? machine->operands[--machine->count] : 0;
}

static uintptr_t load(struct machine *machine, uintptr_t address)
{
    uintptr_t word = 0;
    machine->failed = machine->failed || !machine->read(machine->context, address, &word);
    return word;
}

static uintptr_t register_value(struct machine *machine, unsigned number)
{
    switch (number) {
    case DWARF_SP:
        return machine->frame->sp;
    case DWARF_BP:
        return machine->frame->bp;
    case DWARF_PC:
        return machine->frame->pc - 1; /* matters only in a PLT entry, which a signal interrupted */
    default:
        machine->failed = true;
        return 0;
    }
}

static uintptr_t combine(struct machine *machine, uint8_t operation)
{
    uintptr_t right = pop(machine);
    uintptr_t left = pop(machine);
    switch (operation) {
    case OP_AND:
        return left & right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_PLUS:
        return left + right;
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_GE:
        return (intptr_t)left >= (intptr_t)right;
    default:
        machine->failed = true;
        return 0;
    }
}

static uintptr_t result_of(struct machine *machine, struct cursor *code, uint8_t operation)
{
    if (operation >= OP_LIT0 && operation <= OP_LIT31)
        return operation - OP_LIT0;
    if (operation >= OP_BREG0 && operation <= OP_BREG31)
        return register_value(machine, operation - OP_BREG0) + cursor_sleb(code);
    switch (operation) {
    case OP_DEREF:
        return load(machine, pop(machine));
    case OP_CONST1U:
        return cursor_u8(code);
    case OP_CONST1S:
        return (uintptr_t)(int8_t)cursor_u8(code);
    case OP_CONST2U:
        return cursor_u16_le(code);
    case OP_CONST2S:
        return (uintptr_t)(int16_t)cursor_u16_le(code);
    case OP_CONST4U:
        return cursor_u32_le(code);
    case OP_CONST4S:
        return (uintptr_t)(int32_t)cursor_u32_le(code);
    case OP_CONSTU:
        return cursor_uleb(code);
    case OP_CONSTS:
        return cursor_sleb(code);
    case OP_PLUS_UCONST:
        return pop(machine) + cursor_uleb(code);
    default:
        return combine(machine, operation);
    }
}

static uintptr_t evaluate(struct machine *machine, const struct eh_location *location,
                          uintptr_t frame_address)
{
    machine->count = 0;
    push(machine, frame_address);
    struct cursor code = cursor_over(location->expression, location->expression_size);
    while (cursor_left(&code) && !machine->failed) {
        uint8_t operation = cursor_u8(&code);
        if (operation == OP_DROP)
            pop(machine);
        else
            push(machine, result_of(machine, &code, operation));
    }
    machine->failed |= code.failed;
    return pop(machine);
}

static uintptr_t locate(struct machine *machine, const struct eh_location *location,
                        uintptr_t frame_address)
{
    switch (location->kind) {
    case EH_REGISTER_PLUS_OFFSET:
        return register_value(machine, location->base_register) + (uintptr_t)location->offset;
    case EH_SAVED_AT_OFFSET:
        return load(machine, frame_address + (uintptr_t)location->offset);
    case EH_SAVED_AT_EXPRESSION:
        return load(machine, evaluate(machine, location, frame_address));
    case EH_EXPRESSION:
        return evaluate(machine, location, frame_address);
    default:
        machine->failed = true;
        return 0;
    }
}

bool eh_step(const struct eh_row *row, struct caller *frame, eh_word_reader *read, void *context)
{
    struct machine machine = {.frame = frame, .read = read, .context = context};
    struct caller caller = {.sp = locate(&machine, &row->frame_address, 0)};
    /* A return address points past its call; make an interrupted instruction look the same. */
    caller.pc = locate(&machine, &row->return_address, caller.sp) + row->is_signal_frame;
    if (row->bp.kind == EH_UNCHANGED)
        caller.bp = frame->bp;
    else if (row->bp.kind != EH_UNDEFINED && row->bp.kind != EH_UNSUPPORTED)
        caller.bp = locate(&machine, &row->bp, caller.sp);
    /* Only a signal may have come from another stack. */
    if (machine.failed || (caller.sp <= frame->sp && !row->is_signal_frame))
        return false;
    *frame = caller;
    return true;
}

/* Whether the location's expression starts with the frame pointer plus `*offset`. */
static bool starts_from_bp(const struct eh_location *location, enum eh_location_kind kind,
                           struct cursor *code, uint64_t *offset)
{
    *code = cursor_over(location->expression, location->expression_size);
    if (location->kind != kind || cursor_u8(code) != OP_BREG0 + DWARF_BP)
        return false;
    *offset = cursor_sleb(code);
    return !code->failed;
}

bool eh_row_is_realigned(const struct eh_row *row, int64_t *below_bp)
{
    struct cursor code;
    uint64_t offset;
    if (!starts_from_bp(&row->bp, EH_SAVED_AT_EXPRESSION, &code, &offset) || offset ||
        cursor_left(&code) || !starts_from_bp(&row->frame_address, EH_EXPRESSION, &code, &offset))
        return false;
    *below_bp = (int64_t)-offset;
    return cursor_u8(&code) == OP_DEREF && !cursor_left(&code);
}
