// The publisher at one moment: a slot that starts there, the schema, and locked tables ready to be read.
#pragma once

#include "cli/clone/archive.hpp"
#include "cli/clone/rows.hpp"
#include "cli/clone/slot.hpp"

namespace ddlrepl::cli::clone {

struct Source {
  Source(const Endpoint& publisher, const Options& options)
      : slot(publisher, slot_name_for(options.subscription)), archive(options.bindir) {}

  Slot slot;
  Archive archive;
  std::optional<Readers> readers;

  bool babelfish = false;
  bool same_major = false;
  bool has_public = true;
  Scope scope;
  Contents contents;
  Strings keys_left_out;
  std::vector<Row> sequences;                         // name, last value, whether it is used
  std::map<std::uint32_t, Row> extensions;            // name, schema, version
  std::map<std::uint32_t, std::string> filled_views;  // materialized views that are populated
  std::vector<Row> row_type_grants;                   // type, SQL
  Strings type_oids;                                  // of the columns to copy
  std::vector<Row> types;
};

// Holds DDL back on the publisher meanwhile, and starts over if some gets through. Writes nothing to the subscriber.
std::unique_ptr<Source> take_source(const Endpoint& publisher, Connection& subscriber, const Options& options,
                                    Progress& progress);

// Values are printed by today's definition of their type, which no table lock protects. Fails if one has changed.
void require_same_types(const Endpoint& publisher, const Source& source);

}  // namespace ddlrepl::cli::clone
