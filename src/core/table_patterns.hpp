// A list of tables as the output plugin's options give it: "public.orders, audit.*, *.log".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ddlrepl::core {

class TablePatterns {
 public:
  // A backslash makes the next character literal. Nothing comes back unless every item is schema.table.
  static std::optional<TablePatterns> parse(std::string_view text);

  bool contains(const std::string& schema, const std::string& table) const;

 private:
  struct Pattern {
    std::optional<std::string> schema;  // unset: any
    std::optional<std::string> table;
  };
  std::vector<Pattern> patterns_;
};

}  // namespace ddlrepl::core
