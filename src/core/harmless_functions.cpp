#include "core/harmless_functions.hpp"

#include <algorithm>

namespace ddlrepl::core {

bool is_harmless(std::string_view name) {
  constexpr std::string_view kStarts[] = {"now",
                                          "random",
                                          "gen_random_uuid",
                                          "uuidv",
                                          "clock_timestamp",
                                          "statement_timestamp",
                                          "transaction_timestamp",
                                          "age",
                                          "date",
                                          "time",
                                          "interval",
                                          "extract",
                                          "make_",
                                          "to_char",
                                          "to_date",
                                          "to_number",
                                          "to_timestamp",
                                          "to_json",
                                          "to_ts",
                                          "json",
                                          "row_to_json",
                                          "array_",
                                          "concat",
                                          "format",
                                          "textanycat",
                                          "anytextcat",
                                          "generate_series",
                                          "money",
                                          "numeric"};
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace ddlrepl::core
