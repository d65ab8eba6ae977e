#include "profile/retainers.h"

#include "base/text.h"
#include "profile/stack.h"

static bool row_matches(const struct profile *profile, const struct profile_retainer *row,
                        const char *text, struct buffer *label)
{
    struct place place = stack_site(profile, row->stack);
    label->size = 0;
    place_put_label(label, profile, &place);
    return strcasestr(text_of(label), text) || strcasestr(profile_text(profile, row->type), text);
}

bool retainers_narrow(const struct profile *profile, struct profile_heap *heap, const char *text)
{
    struct profile_retainer *rows = heap->retainers.items;
    bool *kept_whole = calloc(heap->retainers.count + 1, sizeof *kept_whole); /* by row number */
    if (!kept_whole)
        return false;
    struct buffer label = {0};
    for (size_t i = 0; i < heap->retainers.count; i++) {
        kept_whole[i + 1] = kept_whole[rows[i].parent] ||
                            (rows[i].parent && row_matches(profile, &rows[i], text, &label));
        if (!kept_whole[i + 1])
            rows[i].retained_objects = rows[i].retained_bytes = 0;
    }
    for (size_t i = heap->retainers.count; i--;) {
        if (rows[i].parent && !kept_whole[rows[i].parent]) {
            rows[rows[i].parent - 1].retained_objects += rows[i].retained_objects;
            rows[rows[i].parent - 1].retained_bytes += rows[i].retained_bytes;
        }
    }
    bool done = !label.failed;
    buffer_free(&label);
    free(kept_whole);
    return done && retainers_keep_largest(heap, SIZE_MAX);
}

/* A parent retains no less than its child, so it stays in front. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct profile_retainer *rows = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return ORDER(rows[b].retained_bytes, rows[a].retained_bytes) ?: ORDER(a, b);
}

bool retainers_keep_largest(struct profile_heap *heap, size_t limit)
{
    size_t count = heap->retainers.count, room = MIN(count, limit) + 1;
    uint32_t *order = calloc(2 * count + 1, sizeof *order);
    struct profile_retainer *kept = calloc(room, sizeof *kept);
    if (!order || !kept) {
        free(order);
        free(kept);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_rows, heap->retainers.items);

    uint32_t *new_numbers = order + count; /* by old number */
    size_t kept_count = 0;
    for (size_t i = 0; i < count && kept_count < limit; i++) {
        struct profile_retainer row = heap->retainers.items[order[i]];
        if (!row.retained_objects || (row.parent && !new_numbers[row.parent]))
            continue;
        row.parent = new_numbers[row.parent];
        kept[kept_count++] = row;
        new_numbers[order[i] + 1] = kept_count;
    }
    free(order);
    free(heap->retainers.items);
    heap->retainers.items = kept;
    heap->retainers.count = kept_count;
    heap->retainers.capacity = room;
    return true;
}
