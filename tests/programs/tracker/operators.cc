// Every form of new and delete. With OWN_OPERATORS, the program replaces the two plain ones.
#include "scenario.h"

#include <cstdint>
#include <new>

static int own_news, own_deletes;

#ifdef OWN_OPERATORS
SITE void *operator new(size_t size)
{
    own_news++;
    return malloc(size);
}

SITE void operator delete(void *block) noexcept
{
    own_deletes++;
    free(block);
}
#endif

extern "C" SITE void every_operator()
{
    const std::align_val_t wide{128};
    const auto &quiet = std::nothrow;
    operator delete(keep(operator new(10)));
    operator delete(keep(operator new(10)), 10);
    operator delete(keep(operator new(10, quiet)), quiet);
    operator delete[](keep(operator new[](10)));
    operator delete[](keep(operator new[](10)), 10);
    operator delete[](keep(operator new[](10, quiet)), quiet);
    operator delete(keep(operator new(1000, wide)), wide);
    operator delete(keep(operator new(1000, wide)), 1000, wide);
    operator delete(keep(operator new(1000, wide, quiet)), wide, quiet);
    operator delete[](keep(operator new[](1000, wide)), wide);
    operator delete[](keep(operator new[](1000, wide)), 1000, wide);
    operator delete[](keep(operator new[](1000, wide, quiet)), wide, quiet);
    CHECK(reinterpret_cast<uintptr_t>(keep(operator new(128, wide))) % 128 == 0);
    printf("%d %d\n", own_news, own_deletes);
}

static void *reserve;

extern "C" SITE void make_reserve()
{
    reserve = operator new(4321);
}

extern "C" SITE void carry_on()
{
    keep(operator new(77));
}

static void give_up_reserve()
{
    operator delete(reserve);
    reserve = nullptr;
    throw std::bad_alloc();
}

static void exhaustion()
{
    static volatile size_t too_much = SIZE_MAX / 4;
    make_reserve();
    CHECK(!operator new(too_much, std::nothrow));
    std::set_new_handler(give_up_reserve);
    try {
        keep(operator new(too_much));
    } catch (const std::bad_alloc &) {
        CHECK(!reserve);
        carry_on();
    }
}

SCENARIOS(NAMED(every_operator), NAMED(exhaustion))
