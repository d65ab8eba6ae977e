#include "tracker/eh_frame.h"

#include "tracker/dwarf_numbers.h"

enum pointer_encoding {
    POINTER_FORMAT = 0x0f,
    POINTER_WORD = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_BASE = 0x70,
    POINTER_FROM_ITSELF = 0x10,
    POINTER_FROM_HEADER = 0x30,
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These three carry an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND = 0x3f,
};

/* Compilers nest remembered states one deep, and this runs on the host's stack. */
enum {
    MAX_REMEMBERED = 3
};

struct interpreter {
    uint64_t code_factor, data_factor;
    uint8_t pointer_encoding;
    uint8_t remembered_count;
    bool has_augmentation_data;
    uintptr_t address; /* that the row applies from */
    struct eh_row *row;
    struct eh_location ignored; /* receives the rules for registers that we do not follow */
    struct eh_row initial, remembered[MAX_REMEMBERED];
};

static struct cursor cursor_at(const struct eh_image *image, uintptr_t address)
{
    if (address < (uintptr_t)image->start || address >= (uintptr_t)image->end)
        return (struct cursor){.failed = true};
    return cursor_over((const void *)address, (uintptr_t)image->end - address);
}

static uintptr_t cursor_address(const struct cursor *cursor)
{
    return (uintptr_t)cursor->data + cursor->offset;
}

static uintptr_t read_pointer(struct cursor *cursor, uint8_t encoding)
{
    uintptr_t base = (encoding & POINTER_BASE) == POINTER_FROM_ITSELF ? cursor_address(cursor) : 0;
    switch (encoding & POINTER_FORMAT) {
    case POINTER_WORD:
    case POINTER_U64:
    case POINTER_S64:
        return base + cursor_u64_le(cursor);
    case POINTER_ULEB:
        return base + cursor_uleb(cursor);
    case POINTER_SLEB:
        return base + cursor_sleb(cursor);
    case POINTER_U16:
        return base + cursor_u16_le(cursor);
    case POINTER_S16:
        return base + (uintptr_t)(int16_t)cursor_u16_le(cursor);
    case POINTER_U32:
        return base + cursor_u32_le(cursor);
    case POINTER_S32:
        return base + (uintptr_t)(int32_t)cursor_u32_le(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* The body of the CIE or FDE at `address`. */
static struct cursor open_entry(const struct eh_image *image, uintptr_t address)
{
    struct cursor cursor = cursor_at(image, address);
    uint32_t length = cursor_u32_le(&cursor);
    const uint8_t *body = cursor_take(&cursor, length);
    return body ? cursor_over(body, length) : cursor;
}

static uintptr_t table_address(const struct eh_image *image, const uint8_t *table, size_t index)
{
    int32_t distance;
    memcpy(&distance, table + index * sizeof distance, sizeof distance);
    return (uintptr_t)image->header + (uintptr_t)distance;
}

/* Searches the header's sorted pairs of function and FDE. Returns 0 if there is none. */
static uintptr_t find_fde(const struct eh_image *image, uintptr_t address)
{
    struct cursor header = cursor_at(image, (uintptr_t)image->header);
    uint8_t version = cursor_u8(&header);
    uint8_t section_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header);
    uint8_t table_encoding = cursor_u8(&header);
    read_pointer(&header, section_encoding);
    size_t count = (uint32_t)read_pointer(&header, count_encoding);
    const uint8_t *table = cursor_take(&header, count * 2 * sizeof(int32_t));
    if (!table || !count || version != 1 || table_encoding != (POINTER_FROM_HEADER | POINTER_S32))
        return 0;

    size_t first = 0;
    for (; count > 1; count -= count / 2)
        if (table_address(image, table, 2 * (first + count / 2)) <= address)
            first += count / 2;
    return table_address(image, table, 2 * first + 1);
}

static bool read_augmentation(struct interpreter *state, struct cursor *cie, const char *letters)
{
    state->has_augmentation_data = letters[0] == 'z';
    if (!state->has_augmentation_data)
        return !letters[0];

    uint64_t size = cursor_uleb(cie);
    const uint8_t *bytes = cursor_take(cie, size);
    if (!bytes)
        return false;
    struct cursor data = cursor_over(bytes, size);
    while (*++letters) {
        if (*letters == 'R')
            state->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_pointer(&data, cursor_u8(&data));
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S')
            state->row->is_signal_frame = true;
        else
            break;
    }
    return !data.failed;
}

/* Leaves the cursor at the CIE's instructions. */
static bool read_cie(struct interpreter *state, struct cursor *cie)
{
    uint32_t id = cursor_u32_le(cie);
    uint8_t version = cursor_u8(cie);
    const char *letters = (const char *)cursor_take(cie, 1);
    for (bool more = letters && *letters; more;)
        more = cursor_u8(cie);
    state->code_factor = cursor_uleb(cie);
    state->data_factor = cursor_sleb(cie);
    uint64_t return_register = version == 1 ? cursor_u8(cie) : cursor_uleb(cie);
    return letters && !cie->failed && id == 0 && return_register == DWARF_PC &&
           read_augmentation(state, cie, letters);
}

static struct eh_location *location_of(struct interpreter *state, struct eh_row *row,
                                       uint64_t number)
{
    if (number == DWARF_BP)
        return &row->bp;
    return number == DWARF_PC ? &row->return_address : &state->ignored;
}

static struct eh_location read_expression(struct cursor *program, enum eh_location_kind kind)
{
    uint64_t size = cursor_uleb(program);
    const uint8_t *expression = cursor_take(program, size);
    return (struct eh_location){.kind = expression && size <= UINT16_MAX ? kind : EH_UNSUPPORTED,
                                .expression = expression,
                                .expression_size = (uint16_t)size};
}

static struct eh_location saved_at(const struct interpreter *state, uint64_t factored_offset)
{
    return (struct eh_location){.kind = EH_SAVED_AT_OFFSET,
                                .offset = (int32_t)(factored_offset * state->data_factor)};
}

/* Reads the rest of an instruction that says where register `number` is. */
static struct eh_location read_register_rule(struct interpreter *state, struct cursor *program,
                                             uint8_t instruction, uint64_t number)
{
    switch (instruction) {
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
        return saved_at(state, cursor_uleb(program));
    case CFA_OFFSET_EXTENDED_SF:
        return saved_at(state, cursor_sleb(program));
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        return *location_of(state, &state->initial, number);
    case CFA_UNDEFINED:
        return (struct eh_location){.kind = EH_UNDEFINED};
    case CFA_SAME_VALUE:
        return (struct eh_location){.kind = EH_UNCHANGED};
    case CFA_EXPRESSION:
        return read_expression(program, EH_SAVED_AT_EXPRESSION);
    case CFA_VAL_EXPRESSION:
        return read_expression(program, EH_EXPRESSION);
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        cursor_uleb(program);
        break;
    default:
        program->failed = true;
    }
    return (struct eh_location){.kind = EH_UNSUPPORTED};
}

static void define_frame_address(struct interpreter *state, struct cursor *program,
                                 uint8_t instruction)
{
    struct eh_location *location = &state->row->frame_address;
    if (instruction != CFA_DEF_CFA_OFFSET && instruction != CFA_DEF_CFA_OFFSET_SF) {
        location->kind = EH_REGISTER_PLUS_OFFSET;
        location->base_register = (uint8_t)cursor_uleb(program);
    }
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
        location->offset = (int32_t)cursor_uleb(program);
    else if (instruction != CFA_DEF_CFA_REGISTER)
        location->offset = (int32_t)(cursor_sleb(program) * state->data_factor);
}

static void execute(struct interpreter *state, struct cursor *program)
{
    uint8_t byte = cursor_u8(program);
    bool has_operand = byte >= CFA_ADVANCE_LOC;
    uint8_t instruction = has_operand ? byte & ~CFA_OPERAND : byte;
    switch (instruction) {
    case CFA_NOP:
        break;
    case CFA_GNU_ARGS_SIZE:
        cursor_uleb(program);
        break;
    case CFA_SET_LOC:
        state->address = read_pointer(program, state->pointer_encoding);
        break;
    case CFA_ADVANCE_LOC:
        state->address += (byte & CFA_OPERAND) * state->code_factor;
        break;
    case CFA_ADVANCE_LOC1:
        state->address += cursor_u8(program) * state->code_factor;
        break;
    case CFA_ADVANCE_LOC2:
        state->address += cursor_u16_le(program) * state->code_factor;
        break;
    case CFA_ADVANCE_LOC4:
        state->address += cursor_u32_le(program) * state->code_factor;
        break;
    case CFA_REMEMBER_STATE:
        if (state->remembered_count < MAX_REMEMBERED)
            state->remembered[state->remembered_count++] = *state->row;
        else
            program->failed = true;
        break;
    case CFA_RESTORE_STATE:
        if (state->remembered_count)
            *state->row = state->remembered[--state->remembered_count];
        else
            program->failed = true;
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        define_frame_address(state, program, instruction);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        state->row->frame_address = read_expression(program, EH_EXPRESSION);
        break;
    default: {
        uint64_t number = has_operand ? byte & CFA_OPERAND : cursor_uleb(program);
        struct eh_location rule = read_register_rule(state, program, instruction, number);
        *location_of(state, state->row, number) = rule;
    }
    }
}

/* Most of a long program is pushes and pops: a short advance, then a new offset for the frame
 * address. This runs as many of those as it can without dispatching on each. */
static void run_pushes_and_pops(struct interpreter *state, struct cursor *program,
                                uintptr_t address)
{
    const uint8_t *next = program->data + program->offset, *end = program->data + program->size;
    uintptr_t reached = state->address;
    for (; end - next >= 3 && (next[0] & ~CFA_OPERAND) == CFA_ADVANCE_LOC &&
           next[1] == CFA_DEF_CFA_OFFSET && next[2] <= INT8_MAX;
         next += 3) {
        reached += (next[0] & CFA_OPERAND) * state->code_factor;
        if (reached > address)
            break;
        state->row->frame_address.offset = next[2];
    }
    state->address = reached;
    program->offset = (size_t)(next - program->data);
}

/* Flattened, and on a copy of the cursor, so that the cursor stays in registers. */
static __attribute__((flatten)) bool run_until(struct interpreter *state, struct cursor program,
                                               uintptr_t address)
{
    while (cursor_left(&program) && state->address <= address) {
        execute(state, &program);
        if (!program.failed && state->address <= address)
            run_pushes_and_pops(state, &program, address);
    }
    return !program.failed;
}

bool eh_find_row(const struct eh_image *image, uintptr_t address, struct eh_row *row)
{
    *row = (struct eh_row){.frame_address.kind = EH_UNSUPPORTED,
                           .return_address.kind = EH_UNSUPPORTED};
    struct interpreter state = {.row = row, .initial = *row};

    struct cursor fde = open_entry(image, find_fde(image, address));
    uint32_t cie_distance = cursor_u32_le(&fde);
    struct cursor cie = open_entry(image, (uintptr_t)fde.data - cie_distance);
    if (fde.failed || !read_cie(&state, &cie))
        return false;

    state.address = read_pointer(&fde, state.pointer_encoding);
    uintptr_t length = read_pointer(&fde, state.pointer_encoding & POINTER_FORMAT);
    if (state.has_augmentation_data)
        cursor_take(&fde, cursor_uleb(&fde));
    if (address - state.address >= length || !run_until(&state, cie, address))
        return false;
    state.initial = *row;
    return run_until(&state, fde, address);
}
