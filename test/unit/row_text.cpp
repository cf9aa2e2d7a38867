#include "core/row_text.hpp"

#include <catch2/catch.hpp>

using namespace ddlrepl::core;

TEST_CASE("rows come back as they were written, wherever the text is cut") {
  const std::vector<RowReader::Row> rows{
      {"plain", "", std::nullopt}, {}, {"tab\there", "line\nbreak", "\\N", "ends in \\"}, {std::nullopt}};
  std::string text;
  for (const RowReader::Row& row : rows) {
    for (const auto& field : row) append_field(text, field ? field->c_str() : nullptr);
    end_row(text);
  }
  for (std::size_t cut = 0; cut <= text.size(); cut++) {
    RowReader reader;
    std::vector<RowReader::Row> found = reader.read(text.substr(0, cut));
    CHECK(reader.is_inside_row() == (cut > 0 && text[cut - 1] != '\n'));
    for (RowReader::Row& row : reader.read(text.substr(cut))) found.push_back(row);
    CHECK(found == rows);
  }
}
