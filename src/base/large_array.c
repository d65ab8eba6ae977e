#include "base/large_array.h"

#include "base/parallel.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/user.h>

static void *populate(void *share)
{
    const struct iovec *pages = share;
    madvise(pages->iov_base, pages->iov_len, MADV_POPULATE_WRITE);
    return NULL;
}

void prefault(void *memory, size_t size)
{
    struct iovec shares[MAX_SHARES];
    size_t count = count_shares(size), share_size = size / count & PAGE_MASK;
    char *first_page = (char *)memory - (uintptr_t)memory % PAGE_SIZE;
    for (size_t i = 0; i < count; i++)
        shares[i] = (struct iovec){first_page + i * share_size, share_size};
    work_in_parallel(populate, shares, count, sizeof *shares);
}

void *large_array(size_t count, size_t item_size)
{
    void *array = calloc(count + 1, item_size);
    if (array)
        prefault(array, count * item_size);
    return array;
}
