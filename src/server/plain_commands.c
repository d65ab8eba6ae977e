/* As much plain JDWP as a debugger needs to attach, list the threads and leave.
 * It is shown one thread group and two classes, and nothing can be suspended or watched. */
#include "protocol/ddm_threads.h"
#include "server/chunks.h"
#include "server/thread_list.h"

/* Threads go by their DDM ids, which are all below these. */
enum object_id {
    THREAD_GROUP = MAX_THREADS + 1,
    THREAD_CLASS,
    THREAD_GROUP_CLASS,
};

enum {
    KINDS_OF_ID = 5,
    TAG_CLASS = 1,
    CLASS_READY = 7, /* verified, prepared and initialised */
};

struct debugger {
    struct thread_list listed; /* read once, for the questions about each thread that follow */
    uint32_t event_requests;
};

struct question {
    struct debugger *debugger;
    const struct process *process;
    uint64_t object;
    const struct profile_thread *thread; /* if the object is one */
};

static void put_version(struct buffer *out, const struct question *question)
{
    (void)question;
    jdwp_put_string(out, PACKAGE_STRING);
    buffer_u32(out, 1);
    buffer_u32(out, 8);
    jdwp_put_string(out, "1.8.0");
    jdwp_put_string(out, PACKAGE_NAME);
}

static void put_id_sizes(struct buffer *out, const struct question *question)
{
    for (int kind = 0; kind < KINDS_OF_ID; kind++)
        buffer_u32(out, sizeof question->object);
}

static void put_class_paths(struct buffer *out, const struct question *question)
{
    (void)question;
    jdwp_put_string(out, "");
    buffer_u32(out, 0);
    buffer_u32(out, 0);
}

static void put_classes(struct buffer *out, const struct question *question)
{
    (void)question;
    static const char *const signatures[] = {"Ljava/lang/Thread;", "Ljava/lang/ThreadGroup;"};
    buffer_u32(out, COUNT_OF(signatures));
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        buffer_u8(out, TAG_CLASS);
        buffer_u64(out, THREAD_CLASS + i);
        jdwp_put_string(out, signatures[i]);
        jdwp_put_string(out, "");
        buffer_u32(out, CLASS_READY);
    }
}

static void put_class(struct buffer *out, const struct question *question)
{
    buffer_u8(out, TAG_CLASS);
    buffer_u64(out, question->thread ? THREAD_CLASS : THREAD_GROUP_CLASS);
}

static void put_event_request(struct buffer *out, const struct question *question)
{
    buffer_u32(out, ++question->debugger->event_requests);
}

static void put_threads(struct buffer *out, const struct question *question)
{
    const struct thread_list *listed = &question->debugger->listed;
    buffer_u32(out, listed->count);
    for (size_t i = 0; i < listed->count; i++)
        buffer_u64(out, listed->threads[i].id);
}

static void put_children(struct buffer *out, const struct question *question)
{
    put_threads(out, question);
    buffer_u32(out, 0);
}

static void put_group(struct buffer *out, const struct question *question)
{
    buffer_u64(out, question->object == THREAD_GROUP ? 0 : THREAD_GROUP);
}

static void put_groups(struct buffer *out, const struct question *question)
{
    buffer_u32(out, 1);
    put_group(out, question);
}

static void put_name(struct buffer *out, const struct question *question)
{
    jdwp_put_string(out, question->thread
                             ? thread_list_name(&question->debugger->listed, question->thread)
                             : question->process->name);
}

static void put_status(struct buffer *out, const struct question *question)
{
    buffer_u32(out, ddm_thread_status((char)question->thread->state));
    buffer_u32(out, 0); /* not suspended */
}

enum subject {
    ABOUT_PROCESS,
    ABOUT_OBJECT,
    ABOUT_THREAD,
    ABOUT_GROUP,
};

static const struct plain_command {
    uint8_t set, number;
    enum subject subject;
    void (*put)(struct buffer *out, const struct question *question);
    bool lists_threads;
    enum jdwp_error error;
} plain_commands[] = {
    {1, 1, .put = put_version},                                       /* Version */
    {1, 4, .put = put_threads, .lists_threads = true},                /* AllThreads */
    {1, 5, .put = put_groups},                                        /* TopLevelThreadGroups */
    {1, 6, .error = JDWP_OK},                                         /* Dispose */
    {1, 7, .put = put_id_sizes},                                      /* IDSizes */
    {1, 13, .put = put_class_paths},                                  /* ClassPaths */
    {1, 20, .put = put_classes},                                      /* AllClassesWithGeneric */
    {9, 1, ABOUT_OBJECT, .put = put_class},                           /* ReferenceType */
    {11, 1, ABOUT_THREAD, .put = put_name},                           /* Name */
    {11, 4, ABOUT_THREAD, .put = put_status},                         /* Status */
    {11, 5, ABOUT_THREAD, .put = put_group},                          /* ThreadGroup */
    {11, 6, ABOUT_THREAD, .error = JDWP_THREAD_NOT_SUSPENDED},        /* Frames */
    {11, 7, ABOUT_THREAD, .error = JDWP_THREAD_NOT_SUSPENDED},        /* FrameCount */
    {12, 1, ABOUT_GROUP, .put = put_name},                            /* Name */
    {12, 2, ABOUT_GROUP, .put = put_group},                           /* Parent */
    {12, 3, ABOUT_GROUP, .put = put_children, .lists_threads = true}, /* Children */
    {15, 1, .put = put_event_request},                                /* EventRequest.Set */
};

static const struct plain_command *find_command(const struct exchange *exchange)
{
    static const struct plain_command unknown = {.error = JDWP_NOT_IMPLEMENTED};
    for (size_t i = 0; i < COUNT_OF(plain_commands); i++) {
        if (plain_commands[i].set == exchange->command_set &&
            plain_commands[i].number == exchange->command)
            return &plain_commands[i];
    }
    return &unknown;
}

static enum jdwp_error judge(const struct plain_command *command, const struct question *question)
{
    bool is_group = question->object == THREAD_GROUP;
    if (command->subject == ABOUT_THREAD && !question->thread)
        return JDWP_INVALID_THREAD;
    if (command->subject == ABOUT_GROUP && !is_group)
        return JDWP_INVALID_THREAD_GROUP;
    if (command->subject == ABOUT_OBJECT && !question->thread && !is_group)
        return JDWP_INVALID_OBJECT;
    return command->error;
}

static void forget_debugger(void *state)
{
    thread_list_free(&((struct debugger *)state)->listed);
}

/* Dispose leaves the connection open: ddmlib relays a debugger over its own. */
int handle_plain_command(struct exchange *exchange)
{
    static const struct watcher watcher = {.state_size = sizeof(struct debugger),
                                           .release = forget_debugger};
    struct debugger *debugger = exchange_watch(exchange, &watcher);
    if (!debugger)
        return error_no_memory(&exchange->error);

    const struct plain_command *command = find_command(exchange);
    if (command->lists_threads || (command->subject && !debugger->listed.profile)) {
        thread_list_free(&debugger->listed);
        int result = thread_list_read(exchange, 0, &debugger->listed);
        if (result < 0)
            return result;
    }
    struct question question = {.debugger = debugger, .process = exchange->process};
    if (command->subject) {
        question.object = cursor_u64(&exchange->payload);
        question.thread = thread_list_find(&debugger->listed, question.object);
    }
    enum jdwp_error error = judge(command, &question);
    struct buffer *out = exchange_plain_reply(exchange, error);
    if (!error && command->put)
        command->put(out, &question);
    return 0;
}
