#include "core/json_text.hpp"

#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>

namespace ddlrepl::core {
namespace {

bool is_plain(unsigned char c) { return c >= 0x20 && c != '"' && c != '\\'; }

// Whether all of eight bytes are plain. Subtracting n from a byte below n borrows, which sets its top bit.
bool are_plain(const char* bytes) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  const auto below = [](std::uint64_t w, unsigned n) { return (w - kOnes * n) & ~w & (kOnes * 0x80); };
  return (below(word, 0x20) | below(word ^ (kOnes * '"'), 1) | below(word ^ (kOnes * '\\'), 1)) == 0;
}

void append_escape(std::string& out, char c) {
  constexpr std::string_view kShort = "\"\\\b\f\n\r\t";
  if (const auto i = kShort.find(c); i != std::string_view::npos)
    out += {'\\', "\"\\bfnrt"[i]};
  else
    out += {'\\', 'u', '0', '0', "01"[c >> 4], "0123456789abcdef"[c & 15]};
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size();) {
    if (text.size() - at >= 8 && are_plain(text.data() + at)) {
      at += 8;
    } else if (is_plain(text[at])) {
      at++;
    } else {
      out.append(text, copied, at - copied);
      append_escape(out, text[at]);
      copied = ++at;
    }
  }
  out.append(text, copied);
  out += '"';
}

void append_ascii_json_string(std::string& out, std::string_view text) {
  out += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

void append_json(std::string& out, const Json& tree, const JsonStyle& style) {
  using Type = Json::Type;
  if (tree.type == Type::string) return style.append_string(out, tree.text);
  if (tree.type == Type::array || tree.type == Type::object) {
    out += tree.type == Type::array ? '[' : '{';
    for (const Json& item : tree.items) {
      if (&item != &tree.items.front()) out.append(",").append(style.space);
      if (tree.type == Type::object) {
        style.append_string(out, item.key);
        out.append(":").append(style.space);
      }
      append_json(out, item, style);
    }
    out += tree.type == Type::array ? ']' : '}';
  } else if (tree.type == Type::boolean) {
    out += tree.number != 0 ? "true" : "false";
  } else {
    out += tree.type == Type::integer ? std::to_string(tree.number) : "null";
  }
}

}  // namespace ddlrepl::core
