#include "core/json_text.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <random>

#include "core/json_fields.hpp"

using namespace ddlrepl::core;

namespace {

std::string written(void (*append)(std::string&, std::string_view), const std::string& text) {
  std::string out;
  append(out, text);
  return out;
}

}  // namespace

TEST_CASE("any UTF-8 text reads back from its JSON string") {
  const std::vector<std::string> pieces = {"plain text", "a",    "\"", "\\", "\n", "\x01",
                                           "\x1f",       "\x7f", "/",  "é",  "€",  "😀"};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; round++) {
    std::string text;
    for (auto n = random() % 20; n > 0; n--) text += pieces[random() % pieces.size()];
    REQUIRE(nlohmann::json::parse(written(append_json_string, text)) == text);
    REQUIRE(nlohmann::json::parse(written(append_ascii_json_string, text)) == text);
  }
}

TEST_CASE("a tree is written with the spacing of its style") {
  const std::map<std::string, std::vector<std::optional<int>>> lists{{"a\"", {-1, std::nullopt}}, {"b", {}}};
  std::string out;
  append_json(out, json::write(lists), {.append_string = append_json_string});
  append_json(out, json::write(std::map<std::string, bool>{{"é", true}, {"z", false}}),
              {.append_string = append_ascii_json_string, .space = " "});
  CHECK(out == R"({"a\"":[-1,null],"b":[]}{"z": false, "\u00e9": true})");
}

TEST_CASE("any bytes give a valid JSON string in ASCII") {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; round++) {
    std::string bytes;
    for (auto n = random() % 12; n > 0; n--) bytes += static_cast<char>(random());
    const std::string json = written(append_ascii_json_string, bytes);
    REQUIRE(std::none_of(json.begin(), json.end(), [](unsigned char c) { return c >= 0x80; }));
    REQUIRE(nlohmann::json::accept(json));
  }
}

TEST_CASE("truncated, overlong and surrogate sequences are replaced") {
  CHECK(written(append_ascii_json_string, "a\xE2\x82") == R"("a\ufffd")");
  CHECK(written(append_ascii_json_string, "\xE0\x80\xAF") == R"("\ufffd\ufffd\ufffd")");
  CHECK(written(append_ascii_json_string, "\xED\xA0\x80") == R"("\ufffd\ufffd\ufffd")");
}
