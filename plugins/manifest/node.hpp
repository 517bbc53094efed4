#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <loopyard/time.hpp>

#include "manifest/json.hpp"
#include "wording.hpp"

namespace loopyard::host {

/// A value in a manifest, and the way to it. It borrows the document. Each reader throws `Error` for a wrong value,
/// naming the file, the line, the place and what would be right.
class Node {
 public:
  Node(const Json& value, std::string_view source, std::string path = {});

  [[nodiscard]] const Json& json() const noexcept { return *value_; }
  [[nodiscard]] bool is(Json::Type type) const noexcept { return value_->type == type; }

  /// As in `engine.json:4: groups.workers.threads`.
  [[nodiscard]] std::string place() const;

  /// `complaint` continues a sentence that starts with the place.
  [[noreturn]] void fail(std::string_view complaint) const;
  [[noreturn]] void must_be(std::string_view wanted) const;

  /// Requires an object that has no key but these.
  void allow_keys(const Names& keys) const;
  [[nodiscard]] std::optional<Node> find(std::string_view key) const;
  [[nodiscard]] std::vector<Node> members() const;
  [[nodiscard]] std::vector<Node> elements() const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] const std::string& one_of(const Names& words) const;

  /// A string that is not empty. `wanted` says what it stands for.
  [[nodiscard]] const std::string& text(std::string_view wanted) const;

  /// The canonical text of an object.
  [[nodiscard]] std::string object_text() const;

  template <class Integer>
  [[nodiscard]] Integer integer(Integer min, Integer max) const {
    return static_cast<Integer>(whole_number(static_cast<std::int64_t>(min), static_cast<std::int64_t>(max)));
  }

  /// The member `key` of this object, in whole milliseconds, if it has one.
  [[nodiscard]] std::optional<Duration> milliseconds(std::string_view key) const;

  /// Sets `target` if this object has `key`.
  template <class Target>
  void read(std::string_view key, Target& target, std::int64_t min, std::int64_t max) const {
    if (const auto member = find(key)) target = static_cast<Target>(member->whole_number(min, max));
  }

 private:
  [[nodiscard]] std::int64_t whole_number(std::int64_t min, std::int64_t max) const;
  [[nodiscard]] Node member(const Json& child) const;
  void require_object() const;

  const Json* value_;
  std::string_view source_;
  std::string path_;
};

}  // namespace loopyard::host
