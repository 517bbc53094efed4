#include "manifest/json.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <loopyard/error.hpp>

#include "wording.hpp"

namespace loopyard::host {
namespace {

/// Builds a `Json` from the parser's events, noting how far the parser has read at each.
class Builder final : public nlohmann::json::json_sax_t {
 public:
  Builder(std::string_view text, std::string_view source) : text_(text), source_(source), input_(std::string(text)) {}

  Json build() {
    if (const auto nul = text_.find('\0'); nul != std::string_view::npos) {
      fail(line_at(nul), "there is a NUL byte here; the file is damaged, or is not text");
    }
    nlohmann::json::sax_parse(input_, this, nlohmann::json::input_format_t::json, /*strict=*/true,
                              /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() override { return scalar(Json::Type::null, "null"); }
  bool boolean(bool value) override { return scalar(Json::Type::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return number(value, std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return number(value, std::to_string(value)); }
  bool number_float(double value, const std::string&) override { return number(value, nlohmann::json(value).dump()); }
  bool string(std::string& value) override { return scalar(Json::Type::string, std::move(value)); }
  bool binary(nlohmann::json::binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(Json::Type::object); }
  bool start_array(std::size_t) override { return open(Json::Type::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    const std::size_t line = line_of_token();
    const auto [first, is_new] = open_.back().key_lines.emplace(name, line);
    if (!is_new) {
      fail(line, fmt::format("the key {} is repeated; it is also on line {}. Keep one", quote(name), first->second));
    }
    open_.back().value->children.push_back({.line = line, .key = std::move(name)});
    return true;
  }

  bool parse_error(std::size_t position, const std::string& token, const nlohmann::json::exception& error) override {
    // What follows " - " is the cause. The rest is the library's number for it, a position, and any amount of input.
    std::string cause = error.what();
    const auto dash = cause.find(" - ");
    cause.erase(0, dash != std::string::npos ? dash + 3 : cause.find("] ") + 2);
    cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));

    const std::size_t at = std::min(position - 1, text_.size());
    const std::size_t line_start = text_.substr(0, at).rfind('\n') + 1;
    const std::string_view rest = text_.substr(at, text_.find_first_of("\r\n", at) - at);
    throw Error(fmt::format("{}:{}:{}: not valid JSON: {}{}", source_,
                            1 + std::ranges::count(text_.substr(0, at), '\n'), at - line_start + 1, cause,
                            advice(cause, text_.substr(0, at), token, rest)));
  }

 private:
  struct Open {
    Json* value;
    std::map<std::string, std::size_t> key_lines{};
  };

  static std::string advice(std::string_view cause, std::string_view before, std::string_view token,
                            std::string_view rest) {
    if (cause.ends_with("UTF-8 byte")) return ". Save the file as UTF-8";
    if (cause.ends_with("after backslash") || cause.ends_with("4 hex digits")) {
      return R"(. Write / in a path, and \\ for a backslash)";
    }
    before = before.substr(0, before.find_last_not_of(" \t\r\n") + 1);
    if (before.ends_with(',') && (token.ends_with('}') || token.ends_with(']'))) return ". Remove the last comma";
    if (rest.starts_with('\'') || rest.starts_with("“")) return ". Strings take plain double quotes";
    if (rest.starts_with('#')) return ". Comments start with //";
    return rest.empty() ? "" : ", at " + quote(rest);
  }

  [[noreturn]] void fail(std::size_t line, std::string_view why) const {
    throw Error(fmt::format("{}:{}: {}", source_, line, why));
  }

  /// `offset` never goes back, so a whole document is counted once.
  std::size_t line_at(std::size_t offset) {
    for (; counted_ < offset; ++counted_) line_ += text_[counted_] == '\n' ? 1U : 0U;
    return line_;
  }

  /// The last character read is left out, since the parser reads one past a number.
  std::size_t line_of_token() {
    return line_at(static_cast<std::size_t>(input_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in)) - 1);
  }

  Json& add(Json::Type type) {
    Json* const parent = open_.empty() ? nullptr : open_.back().value;
    if (parent != nullptr && parent->type == Json::Type::array) parent->children.push_back({.line = line_of_token()});
    Json& value = parent != nullptr ? parent->children.back() : root_;
    value.type = type;
    return value;
  }

  bool scalar(Json::Type type, std::string text, double value = 0) {
    Json& added = add(type);
    added.text = std::move(text);
    added.number = value;
    return true;
  }

  template <class Number>
  bool number(Number value, std::string text) {
    return scalar(Json::Type::number, std::move(text), static_cast<double>(value));
  }

  bool open(Json::Type type) {
    if (open_.size() == deepest_json) {
      fail(line_of_token(), fmt::format("this is nested more than {} deep, which is the limit", deepest_json));
    }
    open_.push_back({&add(type)});
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::string_view source_;
  std::istringstream input_;
  std::size_t counted_ = 0;
  std::size_t line_ = 1;
  Json root_;
  std::vector<Open> open_;
};

nlohmann::json converted(const Json& value) {
  if (value.type == Json::Type::string) return value.text;
  if (value.type < Json::Type::array) return nlohmann::json::parse(value.text);
  nlohmann::json result = value.type == Json::Type::array ? nlohmann::json::array() : nlohmann::json::object();
  for (const Json& child : value.children) {
    (result.is_array() ? result.emplace_back() : result[child.key]) = converted(child);
  }
  return result;
}

}  // namespace

Json Json::parse(std::string_view text, std::string_view source) {
  if (text.size() > largest_json) throw Error(fmt::format("{} is over 1 MiB, which is the limit", source));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw Error(fmt::format("{} is saved as UTF-16; save it as UTF-8", source));
  }
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    throw Error(fmt::format("{} is empty; it needs at least {{}}", source));
  }
  return Builder(text, source).build();
}

std::string Json::canonical() const { return converted(*this).dump(); }

std::string canonical_options(const PluginChoice& choice) {
  if (choice.options.empty() || choice.options == "{}") return "{}";
  const std::string source = fmt::format("the options of {}", quote(choice.name));
  const Json options = Json::parse(choice.options, source);
  if (options.type != Json::Type::object) {
    throw Error(fmt::format("{} must be a JSON object, not {}", source, quote(choice.options)));
  }
  return options.canonical();
}

}  // namespace loopyard::host
