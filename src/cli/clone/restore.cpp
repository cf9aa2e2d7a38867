#include "cli/clone/restore.hpp"

#include <algorithm>
#include <atomic>

#include "cli/clone/unfinished.hpp"
#include "cli/interrupt.hpp"
#include "cli/parallel.hpp"

namespace ddlrepl::cli::clone {
namespace {

// Moves the entries that match out of `contents`.
template <class Predicate>
ArchiveContents take(ArchiveContents& contents, Predicate matches) {
  const auto rest = std::stable_partition(contents.begin(), contents.end(), matches);
  ArchiveContents taken(contents.begin(), rest);
  contents.erase(contents.begin(), rest);
  return taken;
}

// The subscriber may have a schema already, for an extension. It then only gets its owner, and later its privileges.
// The entry for the schema public never creates it.
void adopt_present_schemas(const CloneSource& source, Connection& subscriber, ArchiveContents& schemas) {
  const Strings present = subscriber.column("SELECT nspname FROM pg_namespace WHERE nspname <> 'public'");
  std::erase_if(schemas, [&](const ArchiveEntry& entry) {
    const ResultRow& schema = source.schemas.at(entry.object.second);
    if (source.babelfish || !core::contains(present, schema[0])) return false;
    subscriber.query("ALTER SCHEMA " + subscriber.identifier(schema[0]) + " OWNER TO " +
                     subscriber.identifier(schema[1]));
    return true;
  });
}

// No statement stops half way through a detach. Touching pg_class makes other sessions read the partitions again.
void begin_detaches(const CloneSource& source, Connection& subscriber) {
  if (source.pending_detaches.empty()) return;
  subscriber.query(R"(
    WITH pending AS (UPDATE pg_inherits SET inhdetachpending = true
                     WHERE inhrelid IN (SELECT to_regclass(unnest($1::text[]))) RETURNING inhrelid, inhparent)
    UPDATE pg_class SET relname = relname FROM pending WHERE oid IN (inhrelid, inhparent))",
                   {array_of(source.pending_detaches)});
}

}  // namespace

// Each takes a lock, and the server's lock table is finite.
void set_sequences(const CloneSource& source, Connection& subscriber) {
  constexpr std::size_t kSequencesPerTransaction = 50;
  for (std::size_t first = 0; first < source.sequences.size(); first += kSequencesPerTransaction) {
    Strings parameters;
    for (std::size_t field = 0; field < 3; field++) {
      Strings values;
      for (std::size_t i = first; i < std::min(source.sequences.size(), first + kSequencesPerTransaction); i++)
        values.push_back(source.sequences[i][field]);
      parameters.push_back(array_of(values));
    }
    subscriber.query(
        "SELECT count(setval(to_regclass(name), value, used)) FROM unnest($1::text[], $2::bigint[], $3::bool[]) "
        "s (name, value, used)",
        parameters);
  }
}

CopiedRows restore(CloneSource& source, const Endpoint& publisher, const Endpoint& subscriber, int jobs,
                   ProgressLine& progress) {
  progress.stage("creating the schema");
  Connection connection = subscriber.connect();
  source.mappings.store(connection);
  if (source.translation) {
    if (!source.scope.is_translated) source.mappings.use_in(connection);
    create_translated_tables(connection, *source.translation);
    const CopiedRows rows = source.readers.value().copy_to(subscriber, progress);
    progress.stage("creating indexes, constraints and views");
    finish_translated_schema(connection, *source.translation);
    set_sequences(source, connection);
    return rows;
  }
  std::optional<CloneRecord> record;
  if (source.can_be_resumed()) record.emplace(connection, source);
  const Endpoint mapped = source.mappings.empty()
                              ? subscriber
                              : subscriber.with_options("-c session_preload_libraries=ddlrepl -c ddlrepl.map_names=on");
  ArchiveContents contents = record ? record->remaining() : source.contents;
  // Babelfish's settings open every run, and would not reach pg_restore's workers.
  const ArchiveContents opening = take(contents, [](const ArchiveEntry& entry) { return entry.is("BABELFISHGUCS"); });
  const auto run = [&](const ArchiveContents& part, const Strings& arguments) {
    ArchiveContents all = opening;
    all.insert(all.end(), part.begin(), part.end());
    source.archive.restore(mapped, all, arguments);
  };
  const Strings post_data = {"--section=post-data", "--jobs=" + std::to_string(source.babelfish ? 1 : jobs)};

  connection.run_secretly(source.roles_script);
  if (source.babelfish) {
    source.archive.restore_babelfish_roles(subscriber);
    restore_grantors(connection, source.babelfish_needs);
  }
  if (source.scope.everything && !source.has_public) connection.query("DROP SCHEMA IF EXISTS public");
  ArchiveContents schemas =
      take(contents, [](const ArchiveEntry& entry) { return entry.object.first == kSchemaCatalog; });
  adopt_present_schemas(source, connection, schemas);
  run(schemas, {});
  for (const ArchiveEntry& entry : contents) {
    if (entry.object.first == kExtensionCatalog)
      create_extension(connection, source.extensions.at(entry.object.second), source.same_major);
  }
  // A child's columns are put in order before anything that uses the child is created.
  ArchiveContents rest = contents;
  const auto run_up_to = [&](ArchiveContents::iterator end) {
    run({rest.begin(), end}, {});
    rest.erase(rest.begin(), end);
  };
  for (const ArchiveEntry& entry : contents) {
    const auto child = source.misordered_children.find(entry.object.second);
    if (entry.object.first != kRelationCatalog || child == source.misordered_children.end()) continue;
    run_up_to(std::find_if(rest.begin(), rest.end(), [&](const ArchiveEntry& other) { return other.id == entry.id; }) +
              1);
    restore_column_order(connection, child->second);
    // pg_restore gives comments and grants the section of the entry before them, so --section would lose these.
    run_up_to(std::find_if(rest.begin(), rest.end(), [](const ArchiveEntry& other) {
      return !other.is("COMMENT") && !other.is("ACL") && !other.is("SECURITY LABEL");
    }));
  }
  run(rest, {"--section=pre-data"});
  connection.query("SET client_min_messages = warning;" + source.not_null_names_script + source.bare_columns_script);
  source.newer_server.free_constraint_names(connection);
  // The archive's only data is Babelfish's catalogs.
  // With --section, pg_restore would leave out the settings under which Babelfish reads its own dump.
  if (source.babelfish) {
    run(take(contents, [](const ArchiveEntry& entry) { return entry.is("TABLE DATA") || entry.is("SEQUENCE SET"); }),
        {});
    map_grantees(connection, source.mappings);
    run(take(contents,
             [&](const ArchiveEntry& entry) { return source.babelfish_needs.early_indexes.contains(entry.object); }),
        {});
  }
  // A foreign key takes the oldest unique index on its columns, and with it that index's notion of equality.
  const auto create_referenced_indexes = [&] {
    const ArchiveContents indexes = take(contents, [&](const ArchiveEntry& entry) {
      return entry.is("INDEX") && source.referenced_indexes.contains(entry.object);
    });
    if (!indexes.empty()) run(indexes, post_data);
  };
  if (source.scope.has_partial_tables()) {
    create_referenced_indexes();
    // Replication does not check foreign keys, and filtered rows need not satisfy them. On empty tables they hold.
    // A check that is NOT VALID has to wait, because it would reject the old rows that violate it.
    run(take(contents,
             [&](const ArchiveEntry& entry) {
               return (entry.object.first == kConstraintCatalog || entry.is("INDEX")) &&
                      !source.unvalidated_checks.contains(entry.object);
             }),
        post_data);
  }

  for (const ResultRow& grants : source.row_type_grants) {
    if (connection.holds("to_regtype($1) IS NOT NULL", {grants[0]})) connection.query(source.with_mappings(grants[1]));
  }

  if (record) record->note_schema_created();

  CopiedRows rows;
  try {
    rows = source.readers.value().copy_to(subscriber, progress, record && record->keeps_any());
  } catch (const CommandFailure&) {
    const CleaningUp cleaning_up;
    require_same_types(publisher, source);  // A changed type explains the failure better than the failed COPY does.
    throw;
  }
  require_same_types(publisher, source);

  progress.stage("creating indexes, constraints and triggers");
  create_referenced_indexes();
  run(contents, post_data);
  source.newer_server.give_maintain_to_owners(connection);
  begin_detaches(source, connection);
  set_sequences(source, connection);
  return rows;
}

void analyze(const Endpoint& subscriber, int jobs) {
  // ANALYZE of a partitioned table covers its partitions. A foreign table among them would need its server.
  const Strings tables = subscriber.connect().column(R"(
    WITH RECURSIVE foreign_ancestors (oid) AS (
      SELECT ftrelid FROM pg_foreign_table
      UNION SELECT inhparent FROM foreign_ancestors JOIN pg_inherits ON inhrelid = oid)
    SELECT oid::regclass FROM pg_class c
    WHERE oid >= 16384 AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't' AND oid NOT IN (TABLE foreign_ancestors)
      AND (NOT relispartition OR EXISTS (SELECT FROM pg_inherits
                                         WHERE inhrelid = c.oid AND inhparent IN (TABLE foreign_ancestors)))
    ORDER BY relpages DESC)");
  std::atomic<std::size_t> next = 0;
  run_in_parallel(std::min<std::size_t>(jobs, tables.size()), [&](std::size_t) {
    Connection connection = subscriber.connect();
    for (std::size_t i = 0; (i = next++) < tables.size();) connection.query("ANALYZE " + tables[i]);
  });
}

}  // namespace ddlrepl::cli::clone
