#include <string>
#include <vector>

#include <loopyard/http/request.hpp>

namespace loopyard::http {
namespace {

bool list_has(std::string_view list, std::string_view token) {
  constexpr std::string_view blanks = " \t";
  while (!list.empty()) {
    std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    item.remove_prefix(std::min(item.find_first_not_of(blanks), item.size()));
    if (same_token(item.substr(0, item.find_last_not_of(blanks) + 1), token)) return true;
  }
  return false;
}

}  // namespace

std::string_view Headers::operator[](std::string_view name) const noexcept {
  const auto found = std::ranges::find_if(fields_, [&](const Header& field) { return same_token(field.name, name); });
  return found != fields_.end() ? found->value : std::string_view();
}

std::size_t Headers::count(std::string_view name) const noexcept {
  return static_cast<std::size_t>(
      std::ranges::count_if(fields_, [&](const Header& field) { return same_token(field.name, name); }));
}

bool Headers::has_token(std::string_view name, std::string_view token) const noexcept {
  return std::ranges::any_of(
      fields_, [&](const Header& field) { return same_token(field.name, name) && list_has(field.value, token); });
}

std::string_view Request::path() const noexcept {
  const std::string_view before_query(target.begin(), std::ranges::find(target, '?'));
  if (before_query.starts_with('/')) return before_query;
  const std::size_t scheme_end = before_query.find("://");
  if (scheme_end == std::string_view::npos) return before_query;
  const std::size_t start = before_query.find('/', scheme_end + 3);
  return start != std::string_view::npos ? before_query.substr(start) : "/";
}

std::string_view Request::query() const noexcept {
  const std::size_t mark = target.find('?');
  return mark != std::string_view::npos ? target.substr(mark + 1) : std::string_view();
}

OwnedRequest::OwnedRequest(const Request& request) {
  struct Copy : Request {
    std::string text;
    std::vector<Header> fields;
  };
  const auto copy = std::make_shared<Copy>(Copy{request, {}, {request.headers.begin(), request.headers.end()}});
  copy->fields.insert(copy->fields.end(), request.trailers.begin(), request.trailers.end());
  copy->headers = Headers(std::span(copy->fields).first(request.headers.size()));
  copy->trailers = Headers(std::span(copy->fields).last(request.trailers.size()));

  std::string_view body = request.body.text();
  const auto for_each_text = [&](const auto& visit) {
    for (std::string_view* text : {&copy->method, &copy->target, &body}) visit(*text);
    for (Header& field : copy->fields) {
      visit(field.name);
      visit(field.value);
    }
  };
  std::size_t size = 0;
  for_each_text([&](std::string_view text) { size += text.size(); });
  copy->text.reserve(size);
  for_each_text([&](std::string_view& text) {
    const std::size_t start = copy->text.size();
    text = std::string_view(copy->text.append(text)).substr(start);
  });
  copy->body = body;
  request_ = copy;
}

}  // namespace loopyard::http
