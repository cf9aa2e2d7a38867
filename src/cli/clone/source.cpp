#include "cli/clone/source.hpp"

#include "cli/clone/needs.hpp"
#include "cli/clone/not_null_names.hpp"
#include "cli/clone/partial.hpp"
#include "cli/clone/unfinished.hpp"
#include "cli/interrupt.hpp"
#include "cli/unreliable_columns.hpp"
#include "cli/unreplicated/database.hpp"
#include "cli/unreplicated/roles.hpp"
#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli::clone {
namespace {

constexpr int kAttempts = 10;

constexpr const char* kUsedTypes = R"(
  WITH RECURSIVE used (oid) AS (
    SELECT atttypid FROM pg_attribute WHERE attrelid = ANY ($1)
    UNION
    SELECT part FROM used JOIN pg_type t USING (oid), LATERAL (
      VALUES (typelem), (typbasetype)
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
      UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) parts (part))
  SELECT oid FROM used WHERE oid >= 16384)";

constexpr const char* kTypeShapes = R"(
  SELECT oid, enumlabel::text, enumtypid::regtype FROM pg_enum WHERE enumtypid = ANY ($1)
  UNION ALL
  SELECT t.oid, array_agg(attnum ORDER BY attnum)::text, t.oid::regtype FROM pg_type t JOIN pg_attribute ON attrelid = typrelid
  WHERE t.oid = ANY ($1) AND NOT attisdropped GROUP BY t.oid)";

// pg_dump leaves out the privileges on a table's row type, which is what a T-SQL table type is.
constexpr const char* kRowTypeGrants = R"(
  SELECT t.oid::regtype, format('REVOKE ALL ON TYPE %s FROM PUBLIC, %s;', t.oid::regtype, typowner::regrole) || coalesce((
    SELECT string_agg(format('GRANT USAGE ON TYPE %s TO %s%s;', t.oid::regtype,
                             CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                             CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), '')
    FROM aclexplode(nullif(typacl, '{}'))), '')
  FROM pg_type t JOIN pg_class c ON c.oid = typrelid
  WHERE typacl IS NOT NULL AND relkind <> 'c' AND relpersistence <> 't' AND t.oid >= 16384
    AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e')))";

constexpr const char* kReferencedIndexes = R"(
  SELECT conindid FROM pg_constraint JOIN pg_index ON indrelid = confrelid
  WHERE contype = 'f' AND indisunique AND indexrelid <> conindid AND indkey::int2[] @> confkey)";

// A publisher that is itself a subscriber has suspended these, and a switchover to the clone must bring them back.
constexpr const char* kSuspended = R"(
  SELECT relation, CASE kind WHEN 'job' THEN format('UPDATE %s SET active = true WHERE jobid = %L', relation, name)
                             ELSE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I', relation, name) END
  FROM ddlrepl.suspended
  WHERE kind = 'job' OR EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname::text, tgenabled) = (relation, name, 'O')))";

struct SchemaChanged : CommandFailure {
  SchemaChanged() : CommandFailure({Problem{.text = "the publisher's schema changed while it was being read"}}) {}
};

std::string table_oids(const std::vector<PublishedTable>& tables) {
  Strings oids;
  for (const PublishedTable& table : tables) oids.push_back(table.oid);
  return array_of(oids);
}

// In a partial scope a materialized view may hold rows that the publication hides, so the subscriber fills it itself.
std::vector<PublishedTable> relations_to_copy(const CloneSource& source) {
  std::vector<PublishedTable> relations = source.scope.tables;
  if (source.scope.everything && !source.is_for_follower)
    relations.insert(relations.end(), source.filled_views.begin(), source.filled_views.end());
  return relations;
}

void warn_of_outward_keys(Connection& snapshot, CloneSource& source) {
  if (source.scope.everything) return;
  for (const ResultRow& row : outward_keys(snapshot, source.scope)) {
    source.warnings.push_back({.text = "left out foreign key " + row[1] + ", a table that is not published"});
  }
}

// Each lock is released at once, since there may be more sequences than the lock table holds.
void read_sequences(Connection& snapshot, CloneSource& source) {
  const std::set<ObjectId> in_scope =
      source.scope.everything ? std::set<ObjectId>() : objects_in(snapshot, source.scope);
  snapshot.query("SAVEPOINT unlocked");
  for (const ResultRow& row : snapshot.query(R"(
         SELECT oid::regclass, oid FROM pg_class
         WHERE relkind = 'S' AND relpersistence <> 't' AND relnamespace <> 'ddlrepl'::regnamespace
           AND has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'))")) {
    if (!source.scope.everything && !in_scope.contains({kRelationCatalog, std::stoul(row[1])})) continue;
    const std::string& name = row[0];
    source.sequences.push_back(
        snapshot
            .query("ROLLBACK TO unlocked; SELECT " + snapshot.literal(name) + ", last_value, is_called FROM " + name)
            .at(0));
  }
  snapshot.query("RELEASE unlocked");
}

void read_what_the_dump_omits(Connection& snapshot, CloneSource& source) {
  source.has_public = snapshot.holds("count(*) > 0 FROM pg_namespace WHERE nspname = 'public'");
  for (const ResultRow& row : snapshot.query("SELECT oid, nspname, pg_get_userbyid(nspowner) FROM pg_namespace"))
    source.schemas[std::stoul(row[0])] = {row[1], source.mappings.role(row[2])};
  source.extensions = read_extensions(snapshot);
  for (auto& [oid, extension] : source.extensions)
    extension.owner = source.mappings.here(NameMappings::Kind::role, extension.owner);
  source.not_null_names_script = script_for_not_null_names(snapshot);
  source.misordered_children = find_misordered_children(snapshot);
  for (const std::string& oid :
       snapshot.column("SELECT oid FROM pg_constraint WHERE contype IN ('c', 'n') AND NOT convalidated")) {
    source.unvalidated_checks.emplace(kConstraintCatalog, std::stoul(oid));
  }
  for (const std::string& oid : snapshot.column(kReferencedIndexes))
    source.referenced_indexes.emplace(kRelationCatalog, std::stoul(oid));
  read_sequences(snapshot, source);
  if (tracks_suspended(snapshot)) source.suspended = snapshot.query(kSuspended);
  source.row_type_grants = snapshot.query(kRowTypeGrants);
  source.type_oids = snapshot.column(kUsedTypes, {table_oids(relations_to_copy(source))});
  source.types = snapshot.query(kTypeShapes, {array_of(source.type_oids)});
}

// A table that was truncated or rewritten after the snapshot looks empty in it.
bool tables_are_intact(Connection& snapshot, const std::vector<PublishedTable>& tables) {
  return snapshot.holds(R"(count(*) = 0 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = ANY ($1) AND (relfilenode, c.oid) IS DISTINCT FROM
      (pg_relation_filenode(c.oid), to_regclass(format('%I.%I', nspname, relname))::oid))",
                        {table_oids(tables)});
}

// A role may be on its way through the subscription of another database, which would stop if it found the role there.
// One that is itself waiting for a role of this database does not arrive. Returns whether there is any such
// subscription.
bool await_other_databases(Connection& publisher, Connection& subscriber, const std::string& position, int seconds) {
  const std::string slots =
      array_of(publisher.column("SELECT slot_name FROM pg_replication_slots WHERE database <> current_database()"));
  const Clock::time_point start = Clock::now();
  for (;; sleep_in_proportion(Clock::now() - start)) {
    const std::string have_arrived = subscriber.value(R"(
      SELECT bool_and((latest_end_lsn >= $2) IS TRUE) FROM pg_subscription s LEFT JOIN pg_stat_subscription ON subid = s.oid AND relid IS NULL
      WHERE subenabled AND subslotname = ANY ($1))",
                                                      {slots, position});
    if (have_arrived != "f" || Clock::now() - start > std::chrono::seconds(seconds)) return !have_arrived.empty();
  }
}

void fill(CloneSource& source, const Endpoint& publisher, Connection& subscriber, const CommandOptions& options,
          ProgressLine& progress) {
  progress.stage("waiting for running transactions on the publisher");
  Connection hold = publisher.connect();
  hold.query("BEGIN; SET lock_timeout = " + std::to_string(options.lock_timeout * 1000) +
             "; SELECT ddlrepl.hold_ddl()");
  const std::string name = source.slot.create(options.lock_timeout);
  Connection snapshot = join_snapshot(publisher, name, options.lock_timeout);
  const std::string summary = has_ddlrepl_table(snapshot, "listings")
                                  ? "SELECT ddlrepl.event_summary()"
                                  : "SELECT count(*), sum(id) FROM ddlrepl.ddl_events";
  const std::vector<ResultRow> events = snapshot.query(summary);
  const auto require_no_new_events = [&] {
    if (hold.query(summary) != events) throw SchemaChanged();
  };
  require_no_new_events();

  progress.stage("reading the schema");
  source.mappings.add_stored(subscriber);
  source.mappings.add_given(subscriber, options);
  source.same_major = snapshot.major() == subscriber.major();
  source.scope = read_scope(snapshot, options.publications);
  if (auto problems = find_unreliable_columns(snapshot, source.scope.tables, subscriber.major(),
                                              diff::IgnorePatterns(options.ignore));
      !problems.empty())
    throw CommandFailure(std::move(problems));
  source.babelfish = is_babelfish(snapshot) && !source.scope.is_translated;
  if (!source.scope.is_translated) source.filled_views = read_filled_views(snapshot);
  source.readers.emplace(publisher, name, relations_to_copy(source), options);
  if (!tables_are_intact(snapshot, relations_to_copy(source))) throw SchemaChanged();
  if (source.scope.is_translated || !can_be_dumped(snapshot, source.scope)) {
    source.translation = source.scope.is_translated ? read_translated_schema(snapshot)
                                                    : read_published_schema(snapshot, subscriber, source.scope);
    warn_of_outward_keys(snapshot, source);
    read_sequences(snapshot, source);
    require_no_new_events();
    return source.slot.end_snapshot();
  }
  try {
    source.contents = dump_scope(source.archive, publisher, snapshot, name, source.scope, options.lock_timeout);
  } catch (const CommandFailure& failure) {
    require_no_new_events();
    if (failure.first().detail.find("LOCK TABLE") == std::string::npos) throw;
    fail({.text = "pg_dump could not lock a table", .detail = failure.first().detail, .sqlstate = "55P03"});
  }
  if (source.babelfish) {
    source.archive.dump_babelfish_roles(publisher);
    source.babelfish_needs = read_babelfish_needs(snapshot);
  }
  warn_of_outward_keys(snapshot, source);
  source.bare_columns_script = withhold(snapshot, source.scope, source.contents);
  source.newer_server = NewerServer(snapshot, subscriber.major());
  read_what_the_dump_omits(snapshot, source);
  if (source.can_be_resumed()) source.entry_names = name_entries(snapshot, source.contents);
  source.pending_detaches = snapshot.column("SELECT inhrelid::regclass FROM pg_inherits WHERE inhdetachpending");
  // Their rows come under their own names by now, although a publication by the root does not list them.
  if (source.scope.everything) core::add_all(source.scope.published, source.pending_detaches);
  // A Babelfish server gets its database from its initialization, and its roles from its own pg_dumpall.
  if (options.create && !source.babelfish) {
    MirrorScript roles = add_roles(snapshot, subscriber, source.mappings);
    if (!roles.changed.empty() && await_other_databases(hold, subscriber, source.slot.position(), options.lock_timeout))
      roles = add_roles(snapshot, subscriber, source.mappings);
    roles.append(mirror_database(snapshot, subscriber, source.mappings));
    source.roles_script = roles.sql;
    source.roles = unmapped_roles(snapshot, source.mappings);
    const MirrorScript settings = mirror_settings(snapshot, subscriber, source.mappings);
    source.settings_script = settings.sql;
    for (const auto& warnings : {roles.warnings, settings.warnings})
      source.warnings.insert(source.warnings.end(), warnings.begin(), warnings.end());
  }

  // Only now is it known what a partial scope depends on.
  std::set<ObjectId> objects;
  for (const ArchiveEntry& entry : source.contents) objects.insert(entry.object);
  const diff::IgnorePatterns ignored(options.ignore);
  std::vector<Problem> problems =
      unmet_needs(snapshot, subscriber, source.scope.everything ? std::nullopt : std::optional(objects),
                  options.create ? Roles::are_created : Roles::must_exist, source.mappings, &ignored);
  require_no_new_events();
  if (!problems.empty()) throw CommandFailure(std::move(problems));
  source.slot.end_snapshot();
}

// A lock that took too long, a deadlock, or an object that has gone.
bool is_transient(const CommandFailure& failure) {
  return dynamic_cast<const SchemaChanged*>(&failure) != nullptr ||
         core::contains({"55P03", "40P01", "42P01", "3F000", "XX000"}, failure.first().sqlstate);
}

}  // namespace

ArchiveContents dump_scope(SchemaArchive& archive, const Endpoint& publisher, Connection& snapshot,
                           const std::string& snapshot_name, const PublicationScope& scope, int lock_timeout) {
  ArchiveContents contents = archive.dump(publisher, snapshot_name, lock_timeout,
                                          scope.everything ? Strings() : tables_closed_to_dump(snapshot));
  archive.remove_version_stamps(snapshot.column(R"(
    SELECT DISTINCT array_to_string(attoptions, ', ') FROM pg_attribute WHERE attoptions::text ~ '[{,]pg_attver=')"));
  std::set<ObjectId> own;
  for (const ResultRow& row : snapshot.query("SELECT tableoid, oid FROM pg_extension WHERE extname = 'ddlrepl'"))
    own.emplace(std::stoul(row[0]), std::stoul(row[1]));
  contents = without_local(contents, own);
  return scope.everything ? contents : narrow(contents, objects_in(snapshot, scope));
}

std::string CloneSource::with_mappings(const std::string& script) const {
  return mappings.empty() ? script : "SET ddlrepl.map_names = on;" + script + ";RESET ddlrepl.map_names;";
}

std::unique_ptr<CloneSource> take_source(const Endpoint& publisher, Connection& subscriber,
                                         const CommandOptions& options, ProgressLine& progress) {
  for (int attempt = 1;; attempt++) {
    try {
      auto source = std::make_unique<CloneSource>(publisher, options);
      fill(*source, publisher, subscriber, options, progress);
      return source;
    } catch (const CommandFailure& failure) {
      if (!is_transient(failure)) throw;
      if (attempt == kAttempts) {
        fail({.text = "could not get a steady view of the publisher in " + counted(kAttempts, "attempt"),
              .hint = "End long transactions there, or raise --lock-timeout.",
              .detail = failure.what()});
      }
      progress.clear();
      print_message("warning", std::string(failure.what()) + "; trying again");
    }
    for (int i = 0; i < attempt; i++) wait_briefly();  // The DDL that was held back runs meanwhile.
  }
}

void require_same_types(const Endpoint& publisher, const CloneSource& source) {
  if (source.types.empty()) return;
  std::map<std::string, std::string> now;
  for (const ResultRow& row : publisher.connect().query(kTypeShapes, {array_of(source.type_oids)}))
    now[row[0]] = row[1];
  for (const ResultRow& row : source.types) {
    if (now.count(row[0]) != 0 && now[row[0]] != row[1]) {
      fail({.text = "type " + row[2] + " changed on the publisher while rows that hold it were being copied"});
    }
  }
}

}  // namespace ddlrepl::cli::clone
