#include <loopyard/plugin.hpp>

class Last final : public loopyard::Chooser {
 public:
  std::size_t choose(const loopyard::Loops& loops, const loopyard::Hint&) noexcept override { return loops.size() - 1; }
};
LOOPYARD_CHOOSER_PLUGIN("last", Last)
