// The rows of a table that are sent again, as they travel in TableRows events.
//
// They are in COPY's text format, with its default options: `COPY table (columns) FROM STDIN` takes a batch as it is,
// under kReadingSettings. A batch is about a megabyte of whole rows that pass the row filters of the same publications.
// It is sent once for each table name and list of columns that those publications use, the topmost table first.
#pragma once

#include <array>
#include <string_view>

#include "core/event.hpp"

namespace ddlrepl::core {

// Rows for the output plugin are addressed to this name, which no publication can have.
constexpr const char* kPluginAudience = "";

// The settings that change what the text of a value means.
constexpr std::array<std::pair<const char*, const char*>, 3> kReadingSettings{
    {{"lc_monetary", "C"}, {"xmloption", "content"}, {"array_nulls", "on"}}};

// Appends a value, or a null, without the tab or the newline that follows it.
void append_copy_value(std::string& text, std::optional<std::string_view> value);

// Takes a batch apart where it lies, and returns the values of one row after another. A null is a null pointer.
// Throws Malformed unless each row has that many columns.
struct CopyValues {
  std::size_t rows = 0;
  std::vector<char*> values{};
};
CopyValues split_copy_text(std::string& text, std::size_t columns);

// Puts the events of one transaction together, so that a subscription of several publications takes each row once.
class RowBatches {
 public:
  // Returns the whole batch if this event completes it, and nothing if more is to come or the batch has been returned
  // before. Throws Malformed if a piece is missing, or if the publications differ in their column lists.
  std::optional<std::string> take(const TableRows& rows);

  bool is_inside_batch() const { return next_piece_ > 0; }

 private:
  std::optional<std::int64_t> batch_;
  Strings columns_;
  int next_piece_ = 0;
  std::string text_;
};

}  // namespace ddlrepl::core
