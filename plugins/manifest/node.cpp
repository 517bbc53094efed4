#include "manifest/node.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include <loopyard/error.hpp>

#include "loader/plugin.hpp"

namespace loopyard::host {
namespace {

std::string shown(const Json& value) {
  switch (value.type) {
    case Json::Type::string:
      return quote(value.text);
    case Json::Type::array:
      return value.children.empty() ? "an empty list" : "a list";
    case Json::Type::object:
      return "an object";
    default:
      return value.text;
  }
}

}  // namespace

Node::Node(const Json& value, std::string_view source, std::string path)
    : value_(&value), source_(source), path_(std::move(path)) {}

std::string Node::place() const {
  return fmt::format("{}:{}: {}", source_, value_->line, path_.empty() ? "the manifest" : path_);
}

void Node::fail(std::string_view complaint) const { throw Error(fmt::format("{} {}", place(), complaint)); }

void Node::must_be(std::string_view wanted) const { fail(fmt::format("must be {}, not {}", wanted, shown(*value_))); }

void Node::require_object() const {
  if (!is(Json::Type::object)) must_be("an object");
}

Node Node::member(const Json& child) const {
  const std::string key = is_plugin_name(child.key) ? child.key : quote(child.key);
  return {child, source_, path_.empty() ? key : fmt::format("{}.{}", path_, key)};
}

void Node::allow_keys(const Names& keys) const {
  require_object();
  for (const Json& child : value_->children) {
    if (std::ranges::find(keys, child.key) != keys.end()) continue;
    Node(child, source_, path_)
        .fail(fmt::format("has an unknown key {}{}. It takes {}", quote(child.key), did_you_mean(child.key, keys),
                          listed(keys)));
  }
}

std::optional<Node> Node::find(std::string_view key) const {
  const auto child = std::ranges::find(value_->children, key, &Json::key);
  return child == value_->children.end() ? std::nullopt : std::optional(member(*child));
}

std::vector<Node> Node::members() const {
  require_object();
  std::vector<Node> nodes;
  nodes.reserve(value_->children.size());
  for (const Json& child : value_->children) nodes.push_back(member(child));
  return nodes;
}

std::vector<Node> Node::elements() const {
  if (!is(Json::Type::array)) must_be("a list in [ ]");
  std::vector<Node> nodes;
  nodes.reserve(value_->children.size());
  for (const Json& child : value_->children) {
    nodes.emplace_back(child, source_, fmt::format("{}[{}]", path_, nodes.size()));
  }
  return nodes;
}

bool Node::boolean() const {
  if (!is(Json::Type::boolean)) must_be("true or false");
  return value_->text == "true";
}

const std::string& Node::one_of(const Names& words) const {
  if (is(Json::Type::string) && std::ranges::find(words, value_->text) != words.end()) return value_->text;
  Names quoted(words.size());
  std::ranges::transform(words, quoted.begin(), quote);
  fail(fmt::format("must be {}, not {}{}", listed(quoted, "or"), shown(*value_), did_you_mean(value_->text, words)));
}

const std::string& Node::text(std::string_view wanted) const {
  const std::string& text = value_->text;
  if (!is(Json::Type::string) || text.empty() || text.find('\0') != std::string::npos) must_be(wanted);
  return text;
}

std::string Node::object_text() const {
  require_object();
  return value_->canonical();
}

std::optional<Duration> Node::milliseconds(std::string_view key) const {
  const auto value = find(key);
  if (!value) return std::nullopt;
  return std::chrono::milliseconds(value->integer(0, std::numeric_limits<int>::max()));
}

std::int64_t Node::whole_number(std::int64_t min, std::int64_t max) const {
  const double value = value_->number;
  if (!is(Json::Type::number) || value != std::floor(value) || value < static_cast<double>(min) ||
      value > static_cast<double>(max)) {
    must_be(fmt::format("a whole number from {} to {}", min, max));
  }
  return static_cast<std::int64_t>(value);
}

}  // namespace loopyard::host
