// The options that a consumer passes to the output plugin.
#pragma once

#include "core/table_patterns.hpp"
#include "pg/error.hpp"

namespace ddlrepl::plugin {

struct Options {
  bool statements = true;
  bool rows = true;
  bool include_xids = false;
  bool include_timestamp = false;
  bool include_lsn = false;
  bool partition_root = false;
  bool skip_empty_xacts = false;
  bool only_local = false;
  bool numbers_as_strings = false;
  std::optional<core::TablePatterns> add_tables;
  std::optional<core::TablePatterns> filter_tables;

  bool wants(const std::string& schema, const std::string& table) const;
};

// Fails on an unknown option or value.
Options parse_options(const List* given);

}  // namespace ddlrepl::plugin
