// Functions that C++ names in different ways: mangled, file-local, in a lambda, in a template.
#include <cstdlib>

#define INLINED inline __attribute__((always_inline))

void *volatile kept;

namespace
{
struct Local {
    INLINED void fill()
    {
        kept = std::malloc(123456); // line: fill
    }
};
} // namespace

namespace shop
{
template <typename Action> INLINED void apply(Action action)
{
    action();
}

template <typename Item> struct Shelf {
    __attribute__((noinline)) Item stock(int, const char *);
    INLINED void operator+=(int)
    {
        apply([]() __attribute__((always_inline)) { Local().fill(); });
    }
};

template <typename Item> Item Shelf<Item>::stock(int count, const char *)
{
    *this += count;
    return Item();
}
} // namespace shop

int main(int count, char **words)
{
    shop::Shelf<long> shelf;
    long result = shelf.stock(count, *words);
    kept = kept;
    return static_cast<int>(result);
}
