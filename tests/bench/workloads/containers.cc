// Heavy on templates, as an input for the compiler; run, it is a typical user of the C++ library.
#include <algorithm>
#include <iostream>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <unordered_map>

struct Entry {
    std::string text;
    std::vector<int> positions;
};

int main()
{
    const std::regex number("[0-9]+5");
    size_t matches = 0;
    for (int round = 0; round < 12; round++) {
        std::map<std::string, std::shared_ptr<Entry>> sorted;
        std::unordered_map<int, std::vector<std::string>> grouped;
        for (int index = 0; index < 30000; index++) {
            std::ostringstream key;
            key << "a key long enough for the heap " << index * 7919 % 20011;
            auto &entry = sorted[key.str()];
            if (!entry)
                entry = std::make_shared<Entry>(Entry{key.str(), {}});
            entry->positions.push_back(index);
            grouped[index % 997].push_back(entry->text);
        }
        for (const auto &group : grouped)
            matches += std::regex_search(group.second.front(), number);
    }
    std::cout << matches << '\n';
}
