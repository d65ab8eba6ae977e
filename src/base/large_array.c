#include "base/large_array.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/user.h>

enum {
    WORTH_HUGE_PAGES = 4 << 20
};

void prefer_huge_pages(void *memory, size_t size)
{
    size_t into_page = (uintptr_t)memory % PAGE_SIZE;
    if (memory && size >= WORTH_HUGE_PAGES)
        madvise((char *)memory - into_page, size + into_page, MADV_HUGEPAGE);
}

void *large_array(size_t count, size_t item_size)
{
    void *array = calloc(count + 1, item_size);
    prefer_huge_pages(array, count * item_size);
    return array;
}
