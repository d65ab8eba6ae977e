// Allocates only through the standard library.
#include <map>
#include <string>
#include <vector>

namespace shop
{
std::map<std::string, std::vector<int>> *index;

__attribute__((noinline)) void fill_index()
{
    for (int i = 0; i < 5000; i++)
        (*index)[std::string(40, 'x') + std::to_string(i)].push_back(i);
}
} // namespace shop

int main()
{
    shop::index = new std::map<std::string, std::vector<int>>;
    shop::fill_index();
}
