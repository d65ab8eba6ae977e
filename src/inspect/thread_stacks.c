#include "inspect/thread_stacks.h"

#include "inspect/stop.h"
#include "inspect/symbols/loaded.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

enum {
    STACK_PAGE = 4096
};

struct unwinding {
    struct loaded_modules *modules;
    Dwfl *dwfl;
    struct stop *stop;
    const struct user_regs_struct *registers; /* of the thread being unwound */
    uint64_t page_address;                    /* of the copy below; 0 if there is none */
    uint8_t page[STACK_PAGE];
    uint64_t addresses[DEFAULT_DEPTH]; /* innermost first */
    size_t depth;
};

static int open_module(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                       char **path, Elf **elf)
{
    (void)module, (void)name, (void)base, (void)path, (void)elf;
    const struct elf_file *file = *context;
    return fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
}

/* Unwinding needs only .eh_frame, and libdw's own search could go to the network. */
static int no_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                         const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)context, (void)name, (void)base, (void)path, (void)link, (void)checksum;
    (void)found;
    return -1;
}

/* The thread to unwind is always the one in `registers`, so there is no list to go through. */
static pid_t no_next_thread(Dwfl *dwfl, void *context, void **thread_context)
{
    (void)dwfl, (void)context, (void)thread_context;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *context, void **thread_context)
{
    (void)dwfl, (void)tid;
    *thread_context = context;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)dwfl;
    struct unwinding *unwinding = context;
    uint64_t offset = address % STACK_PAGE, page = address - offset;
    if (offset > STACK_PAGE - sizeof *word)
        return stop_read(unwinding->stop, address, word, sizeof *word) == sizeof *word;
    if (page != unwinding->page_address)
        unwinding->page_address =
            stop_read(unwinding->stop, page, unwinding->page, STACK_PAGE) ? page : 0;
    memcpy(word, unwinding->page + offset, sizeof *word);
    return unwinding->page_address;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct user_regs_struct *from = ((struct unwinding *)context)->registers;
    const Dwarf_Word in_dwarf_order[] = {
        from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
        from->rbp, from->rsp, from->r8,  from->r9,  from->r10, from->r11,
        from->r12, from->r13, from->r14, from->r15, from->rip,
    };
    return dwfl_thread_state_registers(thread, 0, COUNT_OF(in_dwarf_order), in_dwarf_order);
}

static bool start_unwinder(struct unwinding *unwinding, pid_t pid)
{
    static const Dwfl_Callbacks file_callbacks = {.find_elf = open_module,
                                                  .find_debuginfo = no_debug_file};
    static const Dwfl_Thread_Callbacks thread_callbacks = {
        .next_thread = no_next_thread,
        .get_thread = get_thread,
        .memory_read = read_word,
        .set_initial_registers = set_registers,
    };
    Dwfl *dwfl = unwinding->dwfl = dwfl_begin(&file_callbacks);
    if (!dwfl)
        return false;
    VEC_EACH (extent, &unwinding->modules->extents) {
        const struct loaded_module *loaded = &unwinding->modules->list.items[extent->value];
        void **context;
        Dwfl_Module *module = dwfl_report_module(dwfl, loaded->path, extent->start, extent->end);
        if (dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL))
            *context = loaded->module->file;
    }
    return dwfl_report_end(dwfl, NULL, NULL) == 0 &&
           dwfl_attach_state(dwfl, NULL, pid, &thread_callbacks, unwinding);
}

static int note_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinding *unwinding = context;
    Dwarf_Addr address;
    bool exact; /* else it is a return address, which lies past its call */
    if (!dwfl_frame_pc(frame, &address, &exact))
        return DWARF_CB_ABORT;
    /* A thread in a system call is past that instruction too. */
    if (!unwinding->depth && (long)unwinding->registers->orig_rax >= 0)
        exact = false;
    /* Without unwind tables libdw tries the frame pointer, which may hold anything. */
    const struct mapping *code = maps_find(&unwinding->modules->maps, address - !exact);
    if (unwinding->depth && !(code && code->executable))
        return DWARF_CB_ABORT;
    unwinding->addresses[unwinding->depth++] = address - !exact;
    return unwinding->depth < DEFAULT_DEPTH ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static uint32_t frame_at(const struct loaded_modules *modules, struct profile *profile,
                         uint64_t address)
{
    const struct loaded_module *loaded = loaded_modules_find(modules, address);
    if (!loaded)
        return profile_native_frame(profile, 0, address);
    const struct elf_file *file = loaded->module->file;
    struct profile_module module = {
        .path = profile_string(profile, loaded->path),
        .build_id = profile_string(profile, file->build_id),
        .bias = loaded->bias,
        .start = file->start,
        .end = file->end,
    };
    return profile_native_frame(profile, profile_module(profile, &module), address - loaded->bias);
}

static stack_id unwind(struct unwinding *unwinding, const struct stopped_thread *thread,
                       struct profile *profile)
{
    unwinding->registers = &thread->registers;
    unwinding->depth = 0;
    dwfl_getthread_frames(unwinding->dwfl, thread->tid, note_frame, unwinding);

    stack_id stack = 0;
    if (unwinding->depth == DEFAULT_DEPTH) {
        struct profile_line marker = {.function = profile_string(profile, "[truncated]")};
        stack = profile_node(profile, 0, profile_named_frame(profile, &marker));
    }
    for (size_t i = unwinding->depth; i-- > 0;)
        stack = profile_node(profile, stack,
                             frame_at(unwinding->modules, profile, unwinding->addresses[i]));
    return stack;
}

/* Each thread is stopped alone, so none waits while the others are unwound. */
static int read_stacks(struct unwinding *unwinding, pid_t pid, uint32_t only,
                       struct profile *profile, struct profile_process *process,
                       struct error *error)
{
    VEC_EACH (thread, &process->threads) {
        if (!thread->state || (only && thread->id != only))
            continue;
        int result = stop_thread(pid, (pid_t)thread->tid, &unwinding->stop, error);
        if (result == -ESRCH)
            continue;
        if (result < 0)
            return result;
        unwinding->page_address = 0;
        thread->stack = unwind(unwinding, &unwinding->stop->threads.items[0], profile);
        stop_resume(unwinding->stop);
    }
    return 0;
}

int thread_stacks_read(struct symbols *symbols, pid_t pid, uint32_t only, struct profile *profile,
                       struct profile_process *process, struct error *error)
{
    struct unwinding unwinding = {.modules = loaded_modules_read(symbols, pid)};
    if (!unwinding.modules) {
        /* Whatever hides the memory map denies ptrace too, and a stop says what it is. */
        int result = stop_process(pid, &unwinding.stop, error);
        stop_resume(unwinding.stop);
        return result < 0 ? result : error_no_memory(error);
    }
    int result = start_unwinder(&unwinding, pid)
                     ? read_stacks(&unwinding, pid, only, profile, process, error)
                     : error_set(error, EIO, "cannot unwind process %d: %s", pid, dwfl_errmsg(-1));
    dwfl_end(unwinding.dwfl);
    loaded_modules_free(unwinding.modules);
    return result;
}
