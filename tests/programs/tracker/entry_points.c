/* Calls of the malloc family whose figures are known. */
#include "scenario.h"

#include <errno.h>
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile size_t too_much = SIZE_MAX, nothing;

static void *aligned(void *block, size_t alignment)
{
    CHECK(block && (uintptr_t)block % alignment == 0);
    return keep(block);
}

static SITE void family(void)
{
    void *block;
    keep(malloc(1));
    keep(calloc(2, 5));
    keep(realloc(NULL, 100));
    keep(reallocarray(NULL, 10, 100));
    CHECK(posix_memalign(&block, 256, 10000) == 0);
    aligned(block, 256);
    aligned(aligned_alloc(32, 100000), 32);
    aligned(memalign(4096, 1000000), 4096);
    aligned(valloc(10000000), 4096);
}

static SITE void through_libc(void)
{
    char *text = NULL;
    size_t size = 0;
    keep(strdup("123456"));
    aligned(pvalloc(70), 4096);
    CHECK(asprintf(&text, "%0799d", 1) == 799);
    keep(text);
    text = NULL;
    FILE *file = fmemopen("line\n", 5, "r");
    CHECK(getline(&text, &size, file) == 5);
    fclose(file);
    keep(text);
    printf("%zu %zu\n", size, malloc_usable_size(text));
}

static SITE void *first_home(size_t size)
{
    return malloc(size);
}

static SITE void *failed_move(void *block)
{
    return realloc(block, too_much);
}

static SITE void *second_home(void *block, size_t size)
{
    return realloc(block, size);
}

static void reallocs(void)
{
    CHECK(!failed_move(keep(first_home(111))));
    CHECK(!keep(second_home(first_home(5), nothing)));
    keep(second_home(first_home(1000), 10));
    keep(second_home(first_home(1 << 20), 2 << 20));
}

#define SHOW(call) (errno = 1234, result = (uintptr_t)(call), printf("%d %d\n", result != 0, errno))

static SITE void *odd_calls(void *unused)
{
    uintptr_t result;
    void *untouched = &result;
    SHOW((free(keep(NULL)), 0));
    SHOW(keep(malloc(nothing)));
    SHOW(keep(calloc(too_much, 2)));
    SHOW(keep(malloc(too_much)));
    SHOW(keep(reallocarray(NULL, too_much, 2)));
    SHOW(posix_memalign(&untouched, 3, 8));
    SHOW(keep(aligned_alloc(64, too_much)));
    SHOW((free(first_home(1 << 22)), 0));
    SHOW(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    SHOW(munmap((void *)1, 1));
    CHECK(untouched == &result && !fetestexcept(FE_ALL_EXCEPT));
    return unused;
}

static void errors(void)
{
    pthread_t thread;
    odd_calls(NULL);
    pthread_create(&thread, NULL, odd_calls, NULL);
    pthread_join(thread, NULL);
}

static SITE void steady(void)
{
    for (int index = 0; index < 1000; index++)
        keep(malloc(100));
}

static SITE void temporaries(void)
{
    for (int index = 0; index < 5000; index++)
        free(keep(malloc(8 + index % 2 * 92)));
}

static SITE void spike(void)
{
    void *first = keep(malloc(60 << 20)), *second = keep(malloc(40 << 20));
    free(first);
    free(second);
}

static SITE void afterwards(void)
{
    keep(malloc(7 << 20));
}

static void measures(void)
{
    steady();
    temporaries();
    spike();
    afterwards();
}

static SITE void enormous(void)
{
    for (int round = 0; round < 2; round++)
        free(keep(malloc((size_t)5 << 30)));
    CHECK(keep(malloc(((size_t)5 << 30) + 3)));
}

static SITE char *map_pages(char *address, size_t pages)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    return mmap(address, pages * 4096 - 1, PROT_READ | PROT_WRITE, flags, -1, 0);
}

static SITE void regrow(char *address)
{
    CHECK(mremap(address, 4096, 50 * 4096, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void mappings(void)
{
    char *pages = map_pages(NULL, 100);
    munmap(pages, 10 * 4096);
    munmap(pages + 40 * 4096, 20 * 4096);
    map_pages(pages + 35 * 4096, 10);
    regrow(pages + 99 * 4096);
    for (int round = 0; round < 100; round++)
        munmap(map_pages(NULL, 1), 4096);
    keep(malloc(64 << 20));
}

static void repeated(void)
{
    for (long rounds = strtol(scenario_arguments[0], NULL, 10); rounds > 0; rounds--)
        temporaries();
    puts("done");
    fflush(stdout);
    getchar();
}

static void overrun(void)
{
    char *block = keep(malloc(10));
    block[10] = (char)~block[10];
    free(block);
}

SCENARIOS(NAMED(overrun), NAMED(family), NAMED(through_libc), NAMED(reallocs), NAMED(errors),
          NAMED(measures), NAMED(enormous), NAMED(mappings), NAMED(repeated))
