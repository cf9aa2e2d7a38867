#include "core/connection_string.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

namespace ddlrepl::core {
namespace {

constexpr std::string_view kBlanks = " \t\n\r\f\v";

std::string percent_encoded(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const unsigned char letter : text)
    encoded += std::isalnum(letter) != 0 || letter == '-' || letter == '_'
                   ? std::string(1, static_cast<char>(letter))
                   : std::string{'%', kDigits[letter / 16], kDigits[letter % 16]};
  return encoded;
}

std::string with_options_in_uri(std::string uri, std::string_view more) {
  // A password may have a question mark.
  const std::size_t host = uri.find_first_of("@/", uri.find("//") + 2);
  const std::size_t query = uri.find('?', host != std::string::npos && uri[host] == '@' ? host : 0);
  const std::string addition = percent_encoded(more);
  if (query == std::string::npos) return uri + "?options=" + addition;
  std::size_t given = uri.rfind("&options=");
  if (given == std::string::npos || given < query) given = uri.find("?options=", query);
  if (given == std::string::npos)
    return uri + (uri.back() == '?' || uri.back() == '&' ? "" : "&") + "options=" + addition;
  const std::size_t end = std::min(uri.find('&', given + 1), uri.size());
  return uri.substr(0, end).ends_with(addition) ? uri : uri.insert(end, "%20" + addition);
}

struct Parameter {
  std::string name{};
  std::size_t value_begins = 0;
  std::size_t value_ends = 0;  // after its closing quote
  std::string value{};
};

// The server has made sure that the string is well formed.
Parameter read_parameter(const std::string& text, std::size_t at) {
  const std::size_t sign = std::min(text.find('=', at), text.size());
  Parameter parameter{.name = text.substr(at, std::min(text.find_first_of(kBlanks, at), sign) - at)};
  at = parameter.value_begins = std::min(text.find_first_not_of(kBlanks, sign + 1), text.size());
  const bool is_quoted = at < text.size() && text[at] == '\'';
  const std::string_view ends = is_quoted ? "'" : kBlanks;
  for (at += is_quoted ? 1 : 0; at < text.size() && ends.find(text[at]) == std::string_view::npos; at++) {
    if (text[at] == '\\' && ++at == text.size()) break;
    parameter.value += text[at];
  }
  parameter.value_ends = std::min(at + (is_quoted ? 1 : 0), text.size());
  return parameter;
}

std::string in_single_quotes(const std::string& value) {
  std::string quoted = "'";
  for (const char letter : value) quoted.append(letter == '\'' || letter == '\\' ? "\\" : "").push_back(letter);
  return quoted + '\'';
}

std::string with_options_in_list(std::string list, std::string_view more) {
  std::optional<Parameter> given;
  for (std::size_t at = list.find_first_not_of(kBlanks); at != std::string::npos;) {
    const Parameter parameter = read_parameter(list, at);
    // An empty value at the end would swallow whatever is appended.
    if (parameter.value_begins == list.size() && list.find('=', at) != std::string::npos)
      return with_options_in_list(list + "''", more);
    if (parameter.name == "options") given = parameter;
    at = list.find_first_not_of(kBlanks, parameter.value_ends);
  }
  if (!given) return list + (list.empty() ? "" : " ") + "options=" + in_single_quotes(std::string(more));
  if (given->value.ends_with(more)) return list;
  return list.replace(given->value_begins, given->value_ends - given->value_begins,
                      in_single_quotes(given->value.append(" ").append(more)));
}

}  // namespace

std::string with_server_options(std::string connection, std::string_view more) {
  const bool is_uri = connection.starts_with("postgresql://") || connection.starts_with("postgres://");
  return is_uri ? with_options_in_uri(std::move(connection), more) : with_options_in_list(std::move(connection), more);
}

}  // namespace ddlrepl::core
