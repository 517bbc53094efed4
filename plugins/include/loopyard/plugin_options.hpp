#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <nlohmann/json.hpp>

namespace loopyard {

/// Reads a plugin's options, inside the plugin. Every call throws `std::invalid_argument` with what would be right,
/// and a constructor that lets it pass refuses with that message.
class PluginOptions {
 public:
  /// `json` is the setup's `options`. A key that is not in `known` is refused.
  PluginOptions(std::string_view json, std::initializer_list<std::string_view> known)
      : values_(nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false)) {
    if (!values_.is_object()) throw std::invalid_argument("its options must be a JSON object");
    for (const auto& option : values_.items()) {
      if (std::find(known.begin(), known.end(), option.key()) != known.end()) continue;
      std::string names;
      for (const std::string_view name : known) names.append(names.empty() ? "" : ", ").append(name);
      throw std::invalid_argument("it has no option \"" + option.key() + "\"; it takes " +
                                  (names.empty() ? "none" : names));
    }
  }

  [[nodiscard]] bool has(std::string_view key) const { return values_.contains(key); }

  /// The result has the type of `fallback`.
  template <std::integral Integer>
  [[nodiscard]] Integer integer(std::string_view key, Integer fallback,
                                std::type_identity_t<Integer> min = std::numeric_limits<Integer>::min(),
                                std::type_identity_t<Integer> max = std::numeric_limits<Integer>::max()) const {
    if (!has(key)) return fallback;
    const nlohmann::json& value = values_[key];
    const auto fits = [&](auto whole) { return std::cmp_less_equal(min, whole) && std::cmp_less_equal(whole, max); };
    if (value.is_number_unsigned() ? fits(value.get<std::uint64_t>())
                                   : value.is_number_integer() && fits(value.get<std::int64_t>())) {
      return value.get<Integer>();
    }
    refuse(key, "a whole number from " + std::to_string(min) + " to " + std::to_string(max));
  }

  [[nodiscard]] double number(std::string_view key, double fallback, double min = std::numeric_limits<double>::lowest(),
                              double max = std::numeric_limits<double>::max()) const {
    if (!has(key)) return fallback;
    const nlohmann::json& value = values_[key];
    if (value.is_number() && min <= value.get<double>() && value.get<double>() <= max) return value.get<double>();
    refuse(key, "a number from " + nlohmann::json(min).dump() + " to " + nlohmann::json(max).dump());
  }

  [[nodiscard]] bool boolean(std::string_view key, bool fallback) const {
    if (!has(key)) return fallback;
    if (!values_[key].is_boolean()) refuse(key, "true or false");
    return values_[key].get<bool>();
  }

  [[nodiscard]] std::string text(std::string_view key, std::string_view fallback) const {
    if (!has(key)) return std::string(fallback);
    if (!values_[key].is_string()) refuse(key, "a string");
    return values_[key].get<std::string>();
  }

  /// The whole object, for lists and nested values.
  [[nodiscard]] const nlohmann::json& json() const noexcept { return values_; }

 private:
  [[noreturn]] void refuse(std::string_view key, const std::string& wanted) const {
    throw std::invalid_argument("its option \"" + std::string(key) + "\" must be " + wanted + ", not " +
                                values_[key].dump());
  }

  nlohmann::json values_;
};

}  // namespace loopyard
