// What the C++ runtime does around the allocator.
#include "scenario.h"

#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

constexpr size_t large = 64 << 10;

extern "C" void __register_frame(const void *frames); // NOLINT(bugprone-reserved-identifier)
extern "C" size_t own_malloc_calls() __attribute__((weak));

extern "C" SITE void throw_from(int depth)
{
    const std::unique_ptr<void, void (*)(void *)> held(malloc(large), free);
    if (depth == 0)
        throw std::runtime_error("thrown");
    throw_from(depth - 1);
}

extern "C" SITE void after_catch()
{
    free(keep(malloc(large)));
}

extern "C" SITE void catcher()
{
    for (int round = 0; round < 200; round++) {
        try {
            throw_from(9);
        } catch (const std::runtime_error &) {
            after_catch();
        }
    }
}

// Once a frame is registered, libgcc's unwinder takes a lock, and allocates under it.
static void exceptions()
{
    alignas(8) static const uint32_t frames[] = {12, 0, 0x78010001, 0x10, 20, 20, 16, 0, 1, 0, 0};
    __register_frame(frames);
    std::vector<std::thread> threads(4);
    for (auto &thread : threads)
        thread = std::thread(catcher);
    for (auto &thread : threads)
        thread.join();
}

extern "C" SITE void *per_thread()
{
    return malloc(large);
}

class Holder
{
    void *block = per_thread();

  public:
    ~Holder()
    {
        free(block);
        free(per_thread());
    }
};

extern "C" void thread_locals()
{
    for (int round = 0; round < 500; round++)
        std::thread([] {
            static thread_local Holder holder;
            keep(&holder);
        }).join();
}

static void built_in_malloc()
{
    const size_t before = own_malloc_calls();
    delete[] static_cast<char *>(keep(new char[10]));
    free(keep(reallocarray(keep(malloc(10)), 10, 10)));
    printf("%zu\n", own_malloc_calls() - before);
}

SCENARIOS(NAMED(exceptions), NAMED(thread_locals), NAMED(built_in_malloc))
