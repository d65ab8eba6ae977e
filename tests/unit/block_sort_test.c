#include "inspect/block_sort.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Each block's size is its first place, which shows that none is lost or torn. */
static void test_blocks_come_out_whole_and_in_order(void **state)
{
    (void)state;
    static struct ledger_block blocks[20000];
    static uint64_t addresses[COUNT_OF(blocks)];
    for (unsigned round = 0; round < 200; round++) {
        unsigned seed = round;
        size_t count = (size_t)rand_r(&seed) % (round % 2 ? 100 : COUNT_OF(blocks));
        for (size_t i = 0; i < count; i++) {
            uint64_t bits = (uint64_t)rand_r(&seed) << 33 | (uint64_t)rand_r(&seed);
            addresses[i] = bits >> (round % 3 ? round % 64 : (unsigned)rand_r(&seed) % 64) | 1;
            blocks[i] = (struct ledger_block){.address = addresses[i], .size = i};
        }
        blocks_sort(blocks, count);
        for (size_t i = 0; i < count; i++) {
            assert_true(i == 0 || blocks[i - 1].address <= blocks[i].address);
            assert_int_equal(blocks[i].address, addresses[blocks[i].size]);
            addresses[blocks[i].size] = 0;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_blocks_come_out_whole_and_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
