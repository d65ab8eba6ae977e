#include "tracker/record.h"

#include "tracker/block_table.h"
#include "tracker/lists.h"
#include "tracker/modules.h"
#include "tracker/sampler.h"

#include <sys/param.h>

static bool is_listing(const struct thread *thread, enum record_list list)
{
    return thread->lists & 1U << list;
}

static bool is_offering(const struct thread *thread, enum record_list list)
{
    return is_listing(thread, list) && !thread->muted;
}

static void draw_gap(struct thread *thread, uint32_t heap, uint64_t *until_sample)
{
    struct thread_heap *own = &thread->heaps[heap];
    own->interval = MAX(load_relaxed(&LEDGER->heaps[heap].control.interval), 1);
    own->gap = *until_sample = sampler_gap(&thread->random, own->interval);
}

/* The thread's bytes until its next sample, drawn afresh if the interval has changed. */
static uint64_t *countdown(struct thread *thread, uint32_t heap)
{
    struct thread_heap *own = &thread->heaps[heap];
    uint64_t *until_sample = heap == HEAP_MALLOC ? &this_thread.until_sample : &own->until_sample;
    if (unlikely(own->interval != load_relaxed(&LEDGER->heaps[heap].control.interval)))
        draw_gap(thread, heap, until_sample);
    return until_sample;
}

static enum heap_mode mode_of(uint32_t heap)
{
    return load_relaxed(&LEDGER->heaps[heap].control.mode);
}

bool record_wants(struct thread *thread, uint32_t heap, size_t size)
{
    enum heap_mode mode = mode_of(heap);
    struct thread_heap *own = &thread->heaps[heap];
    own->picked = mode == HEAP_EXACT ? PICKED_EXACTLY : NOT_PICKED;
    if (mode == HEAP_SAMPLED) {
        uint64_t *until_sample = countdown(thread, heap);
        if (__builtin_sub_overflow(*until_sample, size, until_sample)) {
            own->picked = PICKED_AS_SAMPLE;
            draw_gap(thread, heap, until_sample);
        }
    }
    return own->picked || (mode != HEAP_OFF && is_listing(thread, LIST_RECENT));
}

size_t record_bytes_until_wanted(struct thread *thread, uint32_t heap)
{
    enum heap_mode mode = mode_of(heap);
    if (mode == HEAP_OFF)
        return SIZE_MAX;
    return mode == HEAP_EXACT || is_listing(thread, LIST_RECENT) ? 0 : *countdown(thread, heap);
}

void record_passed(struct thread *thread, uint32_t heap, size_t bytes)
{
    if (mode_of(heap) == HEAP_SAMPLED) {
        uint64_t *until_sample = countdown(thread, heap);
        *until_sample -= MIN(bytes, *until_sample);
    }
}

static void count_no_room(uint32_t heap)
{
    count_loss(LOSS_NO_ROOM);
    LEDGER->heaps[heap].has_gaps = true;
}

uint32_t record_new_stack(struct thread *thread, struct unwinder *unwinder,
                          const struct stack_label *label, uint64_t key)
{
    bool cut;
    uint32_t node = stack_tree_resolve(unwinder, label, &cut);
    uint32_t tally = node == NO_NODE ? 0 : tallies_for_node(&thread->tallies, node, cut ? 0 : key);
    if (!tally)
        count_no_room(label->heap);
    else if (cut)
        count_loss(LOSS_CUT_STACK);
    return tally;
}

static void forget_code(uintptr_t start, uintptr_t end)
{
    rules_forget(start, end);
    life.unloads++;
    ledger_announce(LEDGER);
}

/* Where free is not hooked nothing sees dlclose, so a new stack's frames are checked instead. */
static bool forget_replaced_code(struct thread *thread)
{
    const struct unwinder *unwinder = &thread->unwinder;
    bool found = false;
    for (const struct trail_word *word = unwinder->top;
         word > unwinder->trail && word >= unwinder->resolved; word--)
        found |= trail_word_is_frame(word) && module_unload_replaced(word->value - 1);
    if (found) {
        forget_code(0, UINTPTR_MAX);
        thread_refresh(thread);
    }
    return found;
}

static uint64_t stack_key(struct unwinder *unwinder, struct caller caller,
                          const struct stack_label *label)
{
    uint64_t key = unwinder ? unwind(unwinder, caller) : UINT64_MAX;
    for (size_t index = label->frame_count; index--;)
        key = hash_in(key, place_of(PLACE_NAMED, label->frames[index]));
    return label_is_needed(label) ? hash_in(key, label_place(label)) : key;
}

uint32_t record_stack(struct thread *thread, uint32_t heap, const struct allocation *allocation)
{
    struct unwinder *unwinder = allocation->caller.pc ? &thread->unwinder : NULL;
    const struct stack_label label = {heap, allocation->type, allocation->frames,
                                      MIN(allocation->frame_count, life.depth)};
    for (;;) {
        uint64_t key = stack_key(unwinder, allocation->caller, &label);
        uint32_t tally = tallies_find(&thread->tallies, key);
        if (likely(tally))
            return tally;
        bool sees_dlclose = hooked_malloc.present && !hooked_malloc.hidden;
        if (!unwinder || sees_dlclose || !forget_replaced_code(thread))
            return record_new_stack(thread, unwinder, &label, key);
    }
}

static bool belongs_in_shadow(uint32_t heap, const struct ledger_entry *entry)
{
    return heap == HEAP_MALLOC && life.uses_shadow && shadow_covers(entry->address) &&
           !entry->is_sample && !(entry->size >> SHADOW_SIZE_BITS);
}

bool record_put(struct thread *thread, uint32_t heap, const struct ledger_entry *entry)
{
    struct ledger_entry stale = {0};
    bool has_room;
    if (belongs_in_shadow(heap, entry)) {
        uint32_t *cell = shadow_cell(entry->address);
        cell = cell ? cell : shadow_add_leaf(entry->address);
        has_room = cell;
        if (has_room) {
            shadow_take(cell, entry->address, &stale);
            shadow_put(cell, entry);
        }
    } else {
        has_room = block_table_put(heap, entry, &stale);
    }
    if (unlikely(stale.address)) {
        count_loss(LOSS_MISSED_FREE);
        account_release(thread, heap, stale.tally, stale.objects, stale.bytes);
    }
    if (unlikely(!has_room))
        count_no_room(heap);
    return has_room;
}

static void weigh_sample(struct thread *thread, uint32_t heap, const struct allocation *allocation,
                         struct ledger_entry *entry)
{
    struct ledger_heap *shared = &LEDGER->heaps[heap];
    struct thread_heap *own = &thread->heaps[heap];
    own->until_sample_at_last = *countdown(thread, heap);
    entry->is_sample = true;
    sampler_weigh(&thread->random, own->interval, entry);
    uint32_t native_depth = allocation->caller.pc ? thread->unwinder.top->depth : 0;
    shared->samples++;
    shared->interval_sum += allocation->presampled ? own->interval : own->gap;
    shared->depth_sum += MIN(native_depth, life.depth) + MIN(allocation->frame_count, life.depth);
}

void record_allocation(struct thread *thread, uint32_t heap, const struct allocation *allocation)
{
    enum pick picked = thread->heaps[heap].picked;
    thread->heaps[heap].picked = NOT_PICKED;
    if (allocation->presampled) {
        if (mode_of(heap) == HEAP_OFF)
            return;
        picked =
            mode_of(heap) == HEAP_SAMPLED && allocation->size ? PICKED_AS_SAMPLE : PICKED_EXACTLY;
    }
    uint32_t tally = record_stack(thread, heap, allocation);
    if (!tally)
        return;
    if (is_offering(thread, LIST_RECENT))
        list_offer(LIST_RECENT, allocation->size, tally_entry(tally)->node, thread->id, NULL);
    if (!picked)
        return;

    struct ledger_entry entry = exact_entry((uintptr_t)allocation->block, allocation->size, tally);
    if (picked == PICKED_AS_SAMPLE)
        weigh_sample(thread, heap, allocation, &entry);
    bool is_mapped = record_put(thread, heap, &entry);
    account_allocation(thread, heap, tally_entry(tally), &entry);
    /* Its free will go unnoticed, so it must not stay on as a leak. */
    if (!is_mapped)
        account_release(thread, heap, tally, entry.objects, entry.bytes);
}

static bool take_from_shadow(uint32_t heap, const void *block, struct ledger_entry *entry)
{
    uintptr_t address = (uintptr_t)block;
    uint32_t *cell = heap == HEAP_MALLOC && life.uses_shadow ? shadow_cell(address) : NULL;
    return cell && shadow_take(cell, address, entry);
}

ALWAYS_INLINE bool take(uint32_t heap, const void *block, struct ledger_entry *entry)
{
    if (take_from_shadow(heap, block, entry) || block_table_take(heap, (uintptr_t)block, entry))
        return true;
    if (!LEDGER->forked && !LEDGER->heaps[heap].has_gaps)
        count_loss(LOSS_UNKNOWN_FREE);
    return false;
}

void record_dead(struct thread *thread, uint32_t heap, const struct ledger_entry *entry)
{
    if (entry->is_sample) {
        LEDGER->heaps[heap].samples_freed++;
        /* Allocations that only counted down have left no other trace. */
        if (*countdown(thread, heap) != thread->heaps[heap].until_sample_at_last)
            thread->heaps[heap].last_block = 0;
    }
    account_free(thread, heap, entry);
    for (enum record_list list = LIST_RECENT_GARBAGE; list < LIST_COUNT; list++)
        if (is_offering(thread, list))
            list_offer(list, entry->size, tally_entry(entry->tally)->node,
                       tally_owner(entry->tally), &thread->random);
}

void record_missed(void)
{
    if (is_tracking())
        count_loss(thread_is_busy() ? LOSS_NESTED_CALL : LOSS_NO_ROOM);
}

void record_malloc(const void *block, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t bp)
{
    struct thread *thread = thread_enter();
    if (!thread) {
        record_missed();
        return;
    }
    if (record_wants(thread, HEAP_MALLOC, size))
        record_allocation(
            thread, HEAP_MALLOC,
            &(struct allocation){.block = block, .size = size, .caller = {pc, sp, bp}});
    thread_leave(thread);
}

/* The address may be reused at once, so its cell is cleared now; only the counting must wait. */
static void defer_free(struct thread *thread, uint32_t heap, const void *block)
{
    struct deferred_free deferred = {heap, {.address = (uintptr_t)block}};
    if (!take_from_shadow(heap, block, &deferred.entry) && block_table_rules_out(heap, block))
        return;
    uint32_t index = thread->deferred_count++;
    if (index < MAX_DEFERRED) {
        thread->deferred[index] = deferred;
        ledger_announce(LEDGER);
    } else {
        count_loss(LOSS_NESTED_CALL);
    }
}

void record_deferred(struct thread *thread, struct thread *owner)
{
    for (uint32_t done = 0, count; (count = owner->deferred_count);) {
        for (; done < MIN(count, MAX_DEFERRED); done++) {
            struct deferred_free next = owner->deferred[done];
            owner->deferred[done].entry.address = 0;
            if (next.entry.address &&
                (next.entry.tally || block_table_take(next.heap, next.entry.address, &next.entry)))
                record_dead(thread, next.heap, &next.entry);
        }
        atomic_compare_exchange_strong(&owner->deferred_count, &count, 0);
    }
}

void record_settle(struct thread *thread)
{
    record_deferred(thread, thread);
    for (uint32_t heap = 0; heap < MIN(LEDGER->heap_count, MAX_HEAPS); heap++)
        if (thread->shared.usage[heap].live_bytes != thread->heaps[heap].published_bytes)
            account_publish(thread, heap);
}

void record_free(uint32_t heap, const void *block)
{
    struct thread *thread = thread_enter();
    if (!thread) {
        if (thread_current())
            defer_free(thread_current(), heap, block);
        return;
    }
    struct ledger_entry entry;
    if (take(heap, block, &entry))
        record_dead(thread, heap, &entry);
    thread_leave(thread);
}

void record_realloc_begins(struct reallocation *reallocation, const void *block)
{
    struct thread *thread = thread_enter();
    *reallocation = (struct reallocation){.ledger_number = life.ledger_number};
    if (!thread) {
        record_free(HEAP_MALLOC, block);
        return;
    }
    if (!this_thread.ending) {
        reallocation->flag = &thread->shared.reallocating;
        store_relaxed(reallocation->flag, true);
    }
    take(HEAP_MALLOC, block, &reallocation->old);
    thread_leave(thread);
}

void record_realloc_ends(const struct reallocation *reallocation, bool freed)
{
    struct thread *thread = reallocation->old.address ? thread_enter() : NULL;
    if (!thread)
        return;
    if (reallocation->ledger_number == life.ledger_number &&
        (freed || !record_put(thread, HEAP_MALLOC, &reallocation->old)))
        record_dead(thread, HEAP_MALLOC, &reallocation->old);
    thread_leave(thread);
}

void record_loader_free(const void *block)
{
    /* The loader holds its lock, so nothing can be loaded in the module's place until we return. */
    const struct ledger_module *module = is_tracking() ? module_unload(block) : NULL;
    if (module)
        forget_code(module->start, module->end);
}
