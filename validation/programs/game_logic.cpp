// A plugin that sleeps in a function which the compiler inlines into one that it clones.
//
// Compile it with -O2, and with -DLOGIC=NAME for the name of the latter.

#include <map>
#include <string>
#include <unistd.h>
#include <vector>

using Paths = std::map<std::string, std::vector<int>>;

static volatile size_t result;

__attribute__((always_inline)) inline void wait_for_assets(unsigned us) { result = usleep(us); }

// The compiler makes a copy without the unused parameter.
__attribute__((noinline)) static void LOGIC(const Paths &paths, unsigned us, int) {
    wait_for_assets(us);
    result = paths.size();
}

extern "C" void update(unsigned us) {
    LOGIC(Paths(), us, 0);
    result = 0;
}
