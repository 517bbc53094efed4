#include "wording.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace loopyard::host {
namespace {

constexpr std::size_t longest_quoted = 60;

/// Levenshtein's distance, ignoring case.
std::size_t edits_between(std::string_view from, std::string_view to) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string quote(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, longest_quoted), text.size() > longest_quoted ? "..." : "");
}

std::string listed(const Names& names, std::string_view last_joint) {
  if (names.empty()) return "none";
  if (names.size() == 1) return names.front();
  return fmt::format("{} {} {}", fmt::join(names.begin(), names.end() - 1, ", "), last_joint, names.back());
}

std::string did_you_mean(std::string_view wrong, const Names& known) {
  wrong = wrong.substr(0, longest_quoted);
  const auto distance = [&](const std::string& name) { return edits_between(wrong, name); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || 2 * distance(*nearest) > std::max(wrong.size(), nearest->size())) return {};
  return fmt::format(" (did you mean {}?)", quote(*nearest));
}

}  // namespace loopyard::host
