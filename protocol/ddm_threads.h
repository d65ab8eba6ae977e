/* The payloads of DDM's thread chunks. A `take` fails through the cursor, and the caller frees the
 * strings that it yields. THDE is a thread id alone, and so is a request for STKL. */
#pragma once

#include "protocol/ddm.h"

/* THCR and THNM: u4 thread id, string name. */
void ddm_put_thread_name(struct buffer *buffer, uint32_t id, const char *name);
char *ddm_take_thread_name(struct cursor *cursor, uint32_t *id);

/* Plain JDWP numbers these alike. */
enum ddm_thread_status {
    DDM_THREAD_ZOMBIE = 0,
    DDM_THREAD_RUNNING = 1,
    DDM_THREAD_MONITOR = 3,
    DDM_THREAD_WAIT = 4,
};
/* From the letter in /proc/PID/stat. */
enum ddm_thread_status ddm_thread_status(char state);

/* THST: u1 header size, u1 entry size, u2 count, then these fields for each thread. */
struct ddm_thread {
    uint32_t id;
    uint8_t status;
    uint32_t tid;
    uint32_t user_ticks, system_ticks;
    bool daemon; /* u1 */
};
struct ddm_thread_list {
    uint16_t count;
    uint8_t entry_size;
};
void ddm_put_thread_list(struct buffer *buffer, uint16_t count);
void ddm_put_thread(struct buffer *buffer, const struct ddm_thread *thread);
struct ddm_thread_list ddm_take_thread_list(struct cursor *cursor);
struct ddm_thread ddm_take_thread(struct cursor *cursor, const struct ddm_thread_list *list);

/* STKL: u4 zero, u4 thread id, u4 depth, then the frames, innermost first. */
struct ddm_stack {
    uint32_t thread, depth;
};
struct ddm_stack_frame {
    char *class_name, *method, *file;
    int32_t line; /* -1: unknown; -2: native code with no source */
};
void ddm_put_stack(struct buffer *buffer, struct ddm_stack stack);
void ddm_put_stack_frame(struct buffer *buffer, const struct ddm_frame *frame);
struct ddm_stack ddm_take_stack(struct cursor *cursor);
struct ddm_stack_frame ddm_take_stack_frame(struct cursor *cursor);
void ddm_stack_frame_free(struct ddm_stack_frame *frame);
