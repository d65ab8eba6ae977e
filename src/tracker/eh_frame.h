/* Interprets a module's .eh_frame: how to get from an instruction to its caller's registers.
 * It follows only the stack pointer, frame pointer and return address. It allocates nothing, takes
 * no lock, and reads nothing outside the image that it is given. */
#pragma once

#include "tracker/x86_64.h"

#include <stdbool.h>
#include <stddef.h>

struct eh_image {
    const uint8_t *start, *end;
    const uint8_t *header; /* .eh_frame_hdr */
};

/* Where a value is found. The frame address (CFA) is the caller's stack pointer. */
enum eh_location_kind {
    EH_UNCHANGED,
    EH_UNDEFINED,
    EH_UNSUPPORTED,
    EH_REGISTER_PLUS_OFFSET, /* for the frame address only */
    EH_SAVED_AT_OFFSET,      /* from the frame address */
    EH_SAVED_AT_EXPRESSION,
    EH_EXPRESSION,
};

struct eh_location {
    const uint8_t *expression;
    int32_t offset;
    uint16_t expression_size;
    uint8_t kind;
    uint8_t base_register;
};

struct eh_row {
    struct eh_location frame_address, bp, return_address;
    bool is_signal_frame; /* its "return address" is the interrupted instruction itself */
};

/* False if no entry covers `address`, or the entry is damaged. */
bool eh_find_row(const struct eh_image *image, uintptr_t address, struct eh_row *row);

/* Reads one word of the stack. False if that would not be safe. */
typedef bool eh_word_reader(void *context, uintptr_t address, uintptr_t *word);

/* Replaces `frame` with its caller. False if that cannot be worked out. */
bool eh_step(const struct eh_row *row, struct caller *frame, eh_word_reader *read, void *context);

/* Whether the row is that of a function that realigned its stack, as GCC does it: the frame
 * address is stored `*below_bp` bytes under the frame pointer, which points at its saved self. */
bool eh_row_is_realigned(const struct eh_row *row, int64_t *below_bp);
