/* Our stacks in the terms that DDM has for Java's, and back. */
#pragma once

#include "profile/stack.h"
#include "protocol/ddm.h"

struct address_name {
    char text[sizeof "0x" + 16];
};

/* The class is the module's file name, and the method is the function or else the address in the
 * module, for which `storage` is used. The other strings last as long as the profile. */
struct ddm_frame java_frame_of(const struct profile *profile, const struct place *place,
                               struct address_name *storage);

/* Adds a frame whose function is "class.method", and returns its index. */
uint32_t java_frame_add(struct profile *profile, const struct ddm_frame *frame);
/* Adds the stack of these frames, which are innermost first. */
stack_id java_stack_add(struct profile *profile, const uint32_t *frames, size_t depth);
