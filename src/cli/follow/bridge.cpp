#include "cli/follow/bridge.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/follow/session.hpp"
#include "core/formats.hpp"

namespace ddlrepl::cli::follow {
namespace {

// The parser takes only UTF-8. So each byte of any other text goes through it as the character with that number.
std::string bytes_as_characters(const std::string& text) {
  std::string result;
  for (const unsigned char c : text) {
    if (c >= 0x80) result += static_cast<char>(0xC0 | c >> 6);
    result += static_cast<char>(c >= 0x80 ? 0x80 | (c & 0x3F) : c);
  }
  return result;
}

class TreeBuilder {
 public:
  explicit TreeBuilder(bool is_utf8) : is_utf8_(is_utf8) {}

  core::Json build(const nlohmann::json& value, int depth) {
    using Type = core::Json::Type;
    if (depth > core::kMaxNesting) throw core::Malformed("it is nested too deeply");
    if (value.is_boolean()) return {.type = Type::boolean, .number = value.get<bool>() ? 1 : 0};
    if (value.is_number_integer()) return {.type = Type::integer, .number = value.get<std::int64_t>()};
    if (value.is_string()) return {.type = Type::string, .text = text_of(value.get_ref<const std::string&>())};
    if (!value.is_structured()) return {.type = value.is_null() ? Type::null : Type::other_number};
    core::Json tree{.type = value.is_object() ? Type::object : Type::array};
    for (auto item = value.begin(); item != value.end(); ++item) {
      tree.items.push_back(build(*item, depth + 1));
      if (value.is_object()) tree.items.back().key = text_of(item.key());
    }
    return tree;
  }

 private:
  std::string_view text_of(const std::string& parsed) {
    if (is_utf8_) return parsed;
    std::string& bytes = converted_.emplace_back();
    for (std::size_t i = 0; i < parsed.size(); i++) {
      const char first = parsed[i];
      bytes += (first & 0x80) == 0 ? first : static_cast<char>(first << 6 | (parsed[++i] & 0x3F));
    }
    return bytes;
  }

  bool is_utf8_;
  std::deque<std::string> converted_;  // The tree borrows its strings.
};

}  // namespace

std::string BridgeRow::text(const std::string& column) const {
  const std::size_t at = std::ranges::find(bridge_.columns, column) - bridge_.columns.begin();
  return at < values_.size() && values_[at] != nullptr ? values_[at] : "";
}

core::Event BridgeRow::event() const {
  return {.id = std::strtoll(text("id").c_str(), nullptr, 10),
          .origin = text("origin"),
          .command_tag = text("command_tag"),
          .ddl_text = text("ddl_text"),
          .search_path = text("search_path"),
          .role_name = text("role_name")};
}

core::Context BridgeRow::context(bool is_utf8) const {
  try {
    const std::string written = is_utf8 ? text("context") : bytes_as_characters(text("context"));
    const nlohmann::json parsed = nlohmann::json::parse(written, nullptr, false);
    if (parsed.is_discarded()) throw core::Malformed("its context is not JSON");
    TreeBuilder builder(is_utf8);
    return core::decode(builder.build(parsed, 0), text("command_tag"));
  } catch (const core::Malformed& error) {
    stop({.text = std::string("malformed event: ") + error.what(), .hint = "ddlrepl did not write this row."});
  } catch (const core::UnknownFormat& error) {
    stop({.text = std::string("event has the unknown format ") + error.what(),
          .hint = "The publisher has a later version of ddlrepl.  Install that version of this command, and start it "
                  "again.  No event is lost meanwhile."});
  }
}

}  // namespace ddlrepl::cli::follow
