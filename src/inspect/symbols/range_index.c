#include "inspect/symbols/range_index.h"

static int compare_ranges(const void *left, const void *right)
{
    const struct address_range *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->end, b->end);
}

void range_index_sort(range_index *index)
{
    vec_sort(index, compare_ranges);
}

const struct address_range *range_index_find(const range_index *index, uint64_t address)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < index->items[low - 1].end ? &index->items[low - 1] : NULL;
}
