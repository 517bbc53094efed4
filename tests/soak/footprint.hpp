#pragma once

#include <string>
#include <vector>

namespace soak {

/// What this process holds.
class Footprint {
 public:
  /// Call it before starting the process that will be measured.
  static void prepare_environment();

  [[nodiscard]] static Footprint measure();

  /// Says which figures are further above `baseline` than caches explain. No allowance grows with the length of a run,
  /// so a longer one finds a smaller leak.
  [[nodiscard]] std::vector<std::string> growth_since(const Footprint& baseline) const;

  [[nodiscard]] std::string headings() const;
  [[nodiscard]] std::string row() const;

 private:
  struct Figure {
    const char* name;
    long value;
    long allowance;
  };

  std::vector<Figure> figures_;
};

}  // namespace soak
