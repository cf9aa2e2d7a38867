// Rows as one stream of text that can be cut anywhere, and converted to another encoding on its way.
//
// A tab ends each field and a newline each row. \N is null, and \t, \n and \\ stand for those characters in a value.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ddlrepl::core {

void append_field(std::string& text, const char* value);  // nullptr for null
void end_row(std::string& text);

class RowReader {
 public:
  using Row = std::vector<std::optional<std::string>>;

  // Takes the next piece of the stream, and returns the rows that it completes.
  std::vector<Row> read(std::string_view piece);

  bool is_inside_row() const { return is_escaped_ || !row_.empty() || field_ != ""; }

 private:
  Row row_;
  std::optional<std::string> field_ = "";
  bool is_escaped_ = false;
};

}  // namespace ddlrepl::core
