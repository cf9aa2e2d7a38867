// The publisher at one moment: a slot that starts there, the schema, and locked tables ready to be read.
#pragma once

#include "cli/clone/archive.hpp"
#include "cli/clone/babelfish.hpp"
#include "cli/clone/column_order.hpp"
#include "cli/clone/extensions.hpp"
#include "cli/clone/newer_server.hpp"
#include "cli/clone/rows.hpp"
#include "cli/clone/slot.hpp"
#include "cli/clone/translation.hpp"
#include "cli/mappings.hpp"

namespace ddlrepl::cli::clone {

struct CloneSource {
  // The script, made to run under the mappings. The session must have loaded the library.
  std::string with_mappings(const std::string& script) const;

  CloneSource(const Endpoint& publisher, const CommandOptions& options)
      : slot(publisher, slot_name_for(options.subscription)),
        archive(options.bindir),
        is_for_follower(options.follow) {}

  // Babelfish keeps catalogs of its own, which dropping an object would not clear.
  bool can_be_resumed() const { return !babelfish && !translation; }

  CloneSlot slot;
  SchemaArchive archive;
  bool is_for_follower;  // Its role cannot copy rows into a materialized view.
  std::optional<TableReaders> readers;

  std::optional<TranslatedSchema> translation;  // If it is set, it takes the place of the archive.
  bool babelfish = false;                       // on both sides
  BabelfishNeeds babelfish_needs;
  bool same_major = false;
  NewerServer newer_server;
  std::map<std::uint32_t, ResultRow> schemas;  // name and owner
  bool has_public = true;
  PublicationScope scope;
  NameMappings mappings;
  ArchiveContents contents;
  std::string bare_columns_script;
  std::string not_null_names_script;
  std::map<int, std::string> entry_names;
  std::vector<Problem> warnings;

  // For --create. Read from the snapshot, because later changes to roles arrive through the subscription.
  Strings roles;  // those that keep their names
  std::string roles_script;
  std::string settings_script;

  std::vector<ResultRow> sequences;  // name, last value, whether it is used
  std::map<std::uint32_t, InstalledExtension> extensions;
  std::map<std::uint32_t, MisorderedChild> misordered_children;
  std::set<ObjectId> unvalidated_checks;
  std::set<ObjectId> referenced_indexes;     // those that a foreign key uses, although another would do
  Strings pending_detaches;                  // partitions that the dump attaches like any other
  std::vector<PublishedTable> filled_views;  // materialized views that are populated
  std::vector<ResultRow> row_type_grants;    // type, SQL
  std::vector<ResultRow> suspended;  // table, and SQL that gives a trigger or job the state that it has upstream
  Strings type_oids;                 // of the columns to copy
  std::vector<ResultRow> types;
};

// Dumps the schema as `snapshot` sees it, which has the exported name `snapshot_name`. Returns what the scope needs.
ArchiveContents dump_scope(SchemaArchive& archive, const Endpoint& publisher, Connection& snapshot,
                           const std::string& snapshot_name, const PublicationScope& scope, int lock_timeout);

// Holds DDL back on the publisher meanwhile, and starts over if some gets through. Writes nothing to the subscriber.
std::unique_ptr<CloneSource> take_source(const Endpoint& publisher, Connection& subscriber,
                                         const CommandOptions& options, ProgressLine& progress);

// Values are printed by today's definition of their type, which no table lock protects. Fails if one has changed.
void require_same_types(const Endpoint& publisher, const CloneSource& source);

}  // namespace ddlrepl::cli::clone
