// The rules with which a subscriber's DBA has statements skipped, or has replay stop before them.
#pragma once

#include <span>

#include "core/event.hpp"

namespace ddlrepl::core {

// "orders", "public.*" or "*.idx_*". Names are written as in SQL, and * stands for any text.
class ObjectPattern {
 public:
  static std::optional<ObjectPattern> parse(std::string_view text);

  // An object goes by its own name, and by that of the table to which it belongs.
  bool matches(const Object& object) const;

 private:
  // The pieces of text between the stars.
  Strings schema_{"", ""};
  Strings name_{};
};

struct Rule {
  std::int64_t id = 0;
  bool skips = false;         // If not, it stops.
  std::string command_tag{};  // empty for any
  std::optional<ObjectPattern> object{};
};

struct Verdict {
  enum class Kind {
    run,
    skip,
    stop,
    stop_for_part,  // A rule would skip only some of the statement's objects.
    stop_for_rows,  // A rule would skip a statement that the table's rows depend on.
  };
  Kind kind = Kind::run;
  std::int64_t rule = 0;
};

// A rule that stops goes before one that skips. This never gives stop_for_rows, which takes more to know.
Verdict judge(const Event& event, std::span<const Rule> rules);

// In upper case, with single spaces.
std::string normal_words(std::string_view text);

// Its name without schema, table, arguments or quotes.
std::string own_name(const Object& object);

}  // namespace ddlrepl::core
