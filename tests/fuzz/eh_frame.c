/* A module's unwind tables. The input is the module: its .eh_frame_hdr, then its .eh_frame. */
#include "fuzz.h"

#include "tracker/eh_frame.h"

enum {
    HEADER_BYTES = 20, /* with a table of one function */
    CODE_START = 0x1000,
    CODE_BYTES = 0x100,
    STACK_ADDRESS = 0x7000,
};

static bool read_word(void *context, uintptr_t address, uintptr_t *word)
{
    (void)context;
    *word = address + 0x40;
    return address % 0x100 != 0xf0;
}

static void run_eh_frame(const uint8_t *data, size_t size)
{
    const struct eh_image image = {data, data + size, data};
    const uintptr_t offsets[] = {0, 1, 5, 0x40, CODE_BYTES - 1, CODE_BYTES};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        struct caller frame = {(uintptr_t)data + CODE_START + offsets[i], STACK_ADDRESS,
                               STACK_ADDRESS + 0x20};
        struct eh_row row;
        int64_t below_bp;
        if (eh_find_row(&image, frame.pc, &row)) {
            eh_row_is_realigned(&row, &below_bp);
            eh_step(&row, &frame, read_word, NULL);
        }
    }
}

static void put_relative(struct buffer *out, size_t offset)
{
    buffer_u32_le(out, offset - out->size);
}

#define BYTES(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static void put_module(struct buffer *out, struct cursor common, struct cursor function)
{
    size_t entry = HEADER_BYTES + 8 + common.size;
    buffer_put(out, "\x01\x1b\x03\x3b", 4); /* the version, and the encodings that linkers use */
    put_relative(out, HEADER_BYTES);
    buffer_u32_le(out, 1);
    buffer_u32_le(out, CODE_START);
    buffer_u32_le(out, entry);

    buffer_u32_le(out, 4 + common.size);
    buffer_u32_le(out, 0);
    buffer_put(out, common.data, common.size);

    buffer_u32_le(out, 12 + function.size);
    buffer_u32_le(out, out->size - HEADER_BYTES);
    put_relative(out, CODE_START);
    buffer_u32_le(out, CODE_BYTES);
    buffer_put(out, function.data, function.size);
    buffer_u32_le(out, 0);
}

static void put_eh_frame_seeds(void)
{
    const struct cursor commons[] = {
        BYTES("\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01"),
        BYTES("\x01zRS\0\x01\x78\x10\x01\x1b"),
        BYTES("\x01zPLR\0\x01\x78\x10\x07\x9b\0\0\0\0\x1b\x1b\x0c\x07\x08\x90\x01"),
    };
    const struct cursor functions[] = {
        /* A frame pointer, and an early return. */
        BYTES("\0\x41\x0e\x10\x86\x02\x43\x0d\x06\x02\x30\x0a\x0c\x07\x08\x41\x0b"),
        /* A procedure linkage table. */
        BYTES("\0\x0e\x10\x44\x0f\x0b\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22"),
        /* A realigned stack. */
        BYTES("\0\x41\x10\x06\x02\x76\0\x44\x0f\x03\x76\x78\x06"),
        /* A signal's return. */
        BYTES("\0\x0f\x04\x77\xa0\x01\x06\x10\x06\x03\x77\xf8\0\x10\x10\x03\x77\xa8\x01"),
    };
    for (size_t i = 0; i < COUNT_OF(commons) * COUNT_OF(functions); i++) {
        struct buffer seed = {0};
        put_module(&seed, commons[i % COUNT_OF(commons)], functions[i / COUNT_OF(commons)]);
        const struct eh_image image = {seed.data, seed.data + seed.size, seed.data};
        REQUIRE(eh_find_row(&image, (uintptr_t)seed.data + CODE_START + 5, &(struct eh_row){0}));
        fuzz_seed(&seed);
    }
}

const struct fuzz_target eh_frame_target = {"eh_frame", put_eh_frame_seeds, run_eh_frame};
