#include "inspect/symbols/range_index.h"

#include "base/search.h"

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
    size_t low = vec_count_up_to(index, start, address);
    return low && address < index->items[low - 1].end ? &index->items[low - 1] : NULL;
}
