// Finds the columns that ALTER TABLE adds or converts in its text.
#pragma once

#include <optional>

#include "cli/follow/sql_words.hpp"

namespace ddlrepl::cli::follow {

struct AddedColumn {
  std::string name;
  WordRange subcommand;
  std::optional<WordRange> default_value{};
};

std::vector<AddedColumn> added_columns(const SqlWords& words, const AlterTable& alter);

// The expressions after USING.
std::vector<WordRange> conversions(const SqlWords& words, const AlterTable& alter);

}  // namespace ddlrepl::cli::follow
