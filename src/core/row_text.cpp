#include "core/row_text.hpp"

#include <utility>

namespace ddlrepl::core {

void append_field(std::string& text, const char* value) {
  if (value == nullptr) text += "\\N";
  for (std::string_view rest = value == nullptr ? "" : value; !rest.empty();) {
    const std::size_t special = rest.find_first_of("\t\n\\");
    text += rest.substr(0, special);
    if (special == std::string_view::npos) break;
    text += rest[special] == '\t' ? "\\t" : rest[special] == '\n' ? "\\n" : "\\\\";
    rest.remove_prefix(special + 1);
  }
  text += '\t';
}

void end_row(std::string& text) { text += '\n'; }

std::vector<RowReader::Row> RowReader::read(std::string_view piece) {
  std::vector<Row> rows;
  for (const char character : piece) {
    if (std::exchange(is_escaped_, false)) {
      if (character == 'N') field_.reset();
      if (field_) *field_ += character == 't' ? '\t' : character == 'n' ? '\n' : character;
    } else if (character == '\\') {
      is_escaped_ = true;
    } else if (character == '\t') {
      row_.push_back(std::exchange(field_, ""));
    } else if (character == '\n') {
      rows.push_back(std::exchange(row_, {}));
    } else if (field_) {
      *field_ += character;
    }
  }
  return rows;
}

}  // namespace ddlrepl::core
