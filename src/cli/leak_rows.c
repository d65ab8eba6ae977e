#include "cli/leak_rows.h"

#include "base/map.h"
#include "cli/print.h"
#include "cli/scanned.h"

enum {
    FRAMES_SHOWN = 24,
    STACK_INDENT = 4,
};

static void leak_add(struct profile_leak *sum, const struct profile_leak *leak)
{
    sum->direct_objects += leak->direct_objects;
    sum->direct_bytes += leak->direct_bytes;
    sum->indirect_objects += leak->indirect_objects;
    sum->indirect_bytes += leak->indirect_bytes;
}

struct profile_leak leaks_summed(const struct profile_heap *heap)
{
    struct profile_leak sum = {0};
    VEC_EACH (leak, &heap->leaks)
        leak_add(&sum, leak);
    return sum;
}

static void merge_rows(const struct profile_heap *heap, leak_rows *rows)
{
    struct map numbers = {0}, owners = {0};
    rows->capacity = heap->leaks.count + 1;
    must(rows->items = calloc(rows->capacity, sizeof *rows->items));
    VEC_EACH (leak, &heap->leaks) {
        uint32_t *number = map_slot(&numbers, map_pair(leak->stack, leak->type));
        uint32_t *owner = map_slot(&owners, leak->stack);
        must(number && owner);
        if (!*number) {
            rows->items[rows->count++].leak =
                (struct profile_leak){leak->stack, .type = leak->type};
            *number = rows->count;
        }
        leak_add(&rows->items[*number - 1].leak, leak);
        if (leak->direct_objects)
            *owner = *number;
    }
    VEC_EACH (leak, &heap->leaks) {
        uint32_t owner = map_get(&owners, leak->owner);
        if (owner)
            rows->items[owner - 1].held_bytes += leak->indirect_bytes;
    }
    map_free(&numbers);
    map_free(&owners);
}

static uint64_t weight_of(const struct leak_row *row)
{
    return row->leak.direct_objects ? row->leak.direct_bytes + row->held_bytes
                                    : row->leak.indirect_bytes;
}

/* Direct leaks come first: fixing them usually fixes the others. */
static int compare_rows(const void *left, const void *right)
{
    const struct leak_row *a = left, *b = right;
    return ORDER(!a->leak.direct_objects, !b->leak.direct_objects)
               ?: ORDER(weight_of(b), weight_of(a)) ?: ORDER(a->leak.stack, b->leak.stack);
}

leak_rows leak_rows_of(const struct profile_heap *heap)
{
    leak_rows rows = {0};
    merge_rows(heap, &rows);
    vec_sort(&rows, compare_rows);
    return rows;
}

static void print_row(FILE *out, const struct profile *profile, const struct leak_row *row)
{
    const struct profile_leak *leak = &row->leak;
    fputc('\n', out);
    if (leak->direct_objects) {
        print_text(out, STYLE_RED, "Direct leak of %s",
                   format_amount(leak->direct_bytes, leak->direct_objects).text);
        if (row->held_bytes)
            print_text(out, STYLE_PLAIN, ", holding %s more", format_size(row->held_bytes).text);
    }
    if (leak->indirect_objects)
        print_text(out, STYLE_YELLOW, "%s leak of %s",
                   leak->direct_objects ? "; indirect" : "Indirect",
                   format_amount(leak->indirect_bytes, leak->indirect_objects).text);
    print_line(out, STYLE_PLAIN, "%s%s", leak->type ? ", of type " : "",
               profile_text(profile, leak->type));
    print_stack(out, profile, leak->stack, STACK_INDENT, FRAMES_SHOWN);
}

size_t print_leaks(FILE *out, const struct profile *profile, const struct profile_heap *heap,
                   size_t limit)
{
    leak_rows rows = leak_rows_of(heap);
    size_t count = rows.count;
    for (size_t i = 0; i < MIN(count, limit); i++)
        print_row(out, profile, &rows.items[i]);
    vec_free(&rows);
    return count;
}
