#include "cli/clone/unfinished.hpp"

#include <algorithm>

#include "cli/clone/source.hpp"

namespace ddlrepl::cli::clone {
namespace {

const std::string kRecord = "obj_description(to_regnamespace('ddlrepl_clone'), 'pg_namespace')::jsonb";

// Triggers and the like must not be there while rows are copied. An index or a key of a partitioned table would make
// its own on a partition that is attached again. The rule of a view comes and goes with the view.
constexpr const char* kObjects = R"(
  WITH objects (catalog, oid, may_stay, part_of) AS (
    SELECT tableoid, oid, false, NULL FROM pg_event_trigger
    UNION ALL SELECT tableoid, oid, false, NULL FROM pg_trigger
    UNION ALL SELECT tableoid, oid, false, NULL FROM pg_rewrite WHERE ev_type <> '1'
    UNION ALL SELECT tableoid, oid, false, NULL FROM pg_policy
    UNION ALL SELECT tableoid, oid, false, NULL FROM pg_statistic_ext
    UNION ALL SELECT tableoid, oid, relkind NOT IN ('m', 'I'), NULL FROM pg_class WHERE relkind <> 't'
    UNION ALL SELECT k.tableoid, k.oid, contype <> 'f' AND relkind IS DISTINCT FROM 'p', format('ALTER %s DROP CONSTRAINT %I CASCADE',
        coalesce('TABLE ' || c.oid::regclass, 'DOMAIN ' || contypid::regtype), conname)
      FROM pg_constraint k LEFT JOIN pg_class c ON c.oid = conrelid
    UNION ALL SELECT d.tableoid, oid, true, format('ALTER TABLE ONLY %s ALTER %I DROP DEFAULT', adrelid::regclass, attname)
      FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    UNION ALL SELECT *, true, NULL FROM (
      SELECT tableoid, oid FROM pg_type WHERE typtype <> 'c' OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c'))";

constexpr const char* kOtherCatalogs[] = {"pg_am",
                                          "pg_cast",
                                          "pg_collation",
                                          "pg_conversion",
                                          "pg_extension",
                                          "pg_foreign_data_wrapper",
                                          "pg_foreign_server",
                                          "pg_language",
                                          "pg_namespace",
                                          "pg_opclass",
                                          "pg_operator",
                                          "pg_opfamily",
                                          "pg_proc",
                                          "pg_transform",
                                          "pg_ts_config",
                                          "pg_ts_dict",
                                          "pg_ts_parser",
                                          "pg_ts_template"};

// The catalog, the OID, the name, whether it may stay while rows are copied, and the statement that drops it. Event
// triggers come first, and then the newest objects.
std::vector<ResultRow> list_objects(Connection& connection) {
  std::string query = kObjects;
  for (const char* catalog : kOtherCatalogs) query += std::string(" UNION ALL SELECT tableoid, oid FROM ") + catalog;
  return connection.query(query + R"() others)
    SELECT catalog, oid, type || ' ' || identity, may_stay, coalesce(part_of, format('DROP %s %s CASCADE',
      replace(replace(type, 'foreign-data', 'foreign data'), 'statistics object', 'statistics'), identity))
    FROM (SELECT * FROM objects WHERE oid >= 16384 OR catalog = 'pg_namespace'::regclass OFFSET 0) o,
      pg_identify_object(catalog, oid, 0)
    WHERE identity IS NOT NULL ORDER BY type <> 'event trigger', oid DESC)");
}

// Default privileges would apply to the objects that are made again. $1 are those that were there before.
constexpr const char* kResetDefaultPrivileges = R"(
  SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %s%s %s ON %s %s %s', defaclrole::regrole,
                ' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, action,
                CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS'
                                   WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END,
                preposition, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
  FROM pg_default_acl, LATERAL (
    SELECT 'REVOKE ALL', 'FROM', grantee FROM aclexplode(nullif(defaclacl, '{}'))
    UNION SELECT 'GRANT ' || privilege_type, 'TO', grantee
    FROM aclexplode(acldefault(replace(defaclobjtype::text, 'S', 's')::"char", defaclrole)) WHERE defaclnamespace = 0
  ) changes (action, preposition, grantee)
  WHERE 'default privileges ' || oid <> ALL ($1) ORDER BY preposition)";

// The index's own statement makes it the replica identity again, if it still is.
constexpr const char* kResetLostIdentities = R"(
  SELECT format('ALTER TABLE ONLY %s REPLICA IDENTITY DEFAULT', oid::regclass) FROM pg_class c
  WHERE relreplident = 'i' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident))";

// What a comment, a grant or the like belongs to. Attaching a partition belongs to the partition and not to its parent,
// on which that depends in any case.
std::set<int> wholes_of(const ArchiveEntry& part, const std::map<int, const ArchiveEntry*>& named) {
  std::set<int> wholes;
  for (const int id : part.dependencies)
    if (named.contains(id)) wholes.insert(id);
  for (const int id : std::set(wholes))
    for (const int implied : named.at(id)->dependencies)
      if (implied != id) wholes.erase(implied);
  return wholes;
}

}  // namespace

bool holds_unfinished_clone(Connection& subscriber) { return subscriber.holds(kRecord + " IS NOT NULL"); }

// The catalog's OID is only a number that no application would choose for an advisory lock.
void lock_out_other_clones(Connection& subscriber, int seconds) {
  const Clock::time_point start = Clock::now();
  while (
      !subscriber.holds("pg_try_advisory_lock('pg_class'::regclass::integer, 'pg_subscription'::regclass::integer)")) {
    if (Clock::now() - start > std::chrono::seconds(seconds))
      fail({.text = "another clone into the subscriber's database is at work", .hint = "Wait for it, or end it."});
    wait_briefly();
  }
}

// pg_restore outlives the command that has started it. A slot of the same name at another position is someone else's.
void clear_away_remains(Connection& publisher, Connection subscriber, int seconds) {
  if (!holds_unfinished_clone(subscriber)) return;
  lock_out_other_clones(subscriber, seconds);
  if (!holds_unfinished_clone(subscriber)) return;
  subscriber.query(R"(SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
      AND application_name IN ('pg_restore', current_setting('application_name')))");
  publisher.query(
      R"(SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
    WHERE slot_name = $1 AND confirmed_flush_lsn = $2 AND database = current_database() AND NOT active)",
      subscriber.query("SELECT r ->> 'slot', r ->> 'position' FROM (SELECT " + kRecord + ") record (r)").at(0));
}

std::map<int, std::string> name_entries(Connection& snapshot, const ArchiveContents& contents) {
  std::map<ObjectId, std::string> by_object;
  for (const ResultRow& row : list_objects(snapshot)) by_object[{std::stoul(row[0]), std::stoul(row[1])}] = row[2];
  std::map<int, std::string> names;
  for (const ArchiveEntry& entry : contents)
    if (by_object.contains(entry.object)) names[entry.id] = by_object.at(entry.object);
  return names;
}

std::set<std::string> names_of_objects(Connection& connection, const std::optional<std::set<ObjectId>>& some) {
  std::set<std::string> names;
  for (const ResultRow& row : list_objects(connection))
    if (!some || some->contains({std::stoul(row[0]), std::stoul(row[1])})) names.insert(row[2]);
  return names;
}

CloneRecord::CloneRecord(Connection& subscriber, CloneSource& source) : subscriber_(subscriber), source_(source) {
  compute_digests(source.archive.statements(source.contents));
  if (holds_unfinished_clone(subscriber)) {
    for (const ResultRow& row : subscriber.query("SELECT * FROM jsonb_each_text(" + kRecord + " -> 'objects')"))
      recorded_[row[0]] = row[1];
    for (const std::string& name : subscriber.column("SELECT jsonb_array_elements_text(" + kRecord + " -> 'found')"))
      found_.insert(name);
    drop_the_rest();
  } else {
    for (const auto& [name, object] : read_present()) found_.insert(name);
    for (const std::string& name : subscriber.column("SELECT 'default privileges ' || oid FROM pg_default_acl"))
      found_.insert(name);
  }
  for (const auto& [id, name] : source.entry_names)
    if (!kept_.contains(id) && !found_.contains(name)) recorded_[name].clear();
  write();
}

// An entry without a name counts as a part of others, or else of all.
void CloneRecord::compute_digests(const std::map<int, std::string>& statements) {
  const std::map<int, std::string>& names = source_.entry_names;
  std::string common;
  for (const auto kind : {NameMappings::Kind::role, NameMappings::Kind::tablespace})
    common += array_of(source_.mappings.names(kind).first) + array_of(source_.mappings.names(kind).second);
  std::set<ObjectId> with_rows;
  for (const PublishedTable& table : source_.scope.tables) with_rows.emplace(kRelationCatalog, std::stoul(table.oid));
  std::map<int, const ArchiveEntry*> named;
  for (const ArchiveEntry& entry : source_.contents)
    if (names.contains(entry.id)) named[entry.id] = &entry;
  std::map<int, std::string> texts;
  for (const ArchiveEntry& entry : source_.contents) {
    const std::string text = statements.contains(entry.id) ? statements.at(entry.id) : "";
    const std::set<int> wholes = names.contains(entry.id) ? std::set{entry.id} : wholes_of(entry, named);
    for (const int whole : wholes) texts[whole] += text;
    if (wholes.empty()) common += text;
    if (with_rows.contains(entry.object)) texts[entry.id] += "with rows";
    if (entry.object.first == kExtensionCatalog) texts[entry.id] += source_.extensions.at(entry.object.second).version;
  }
  common = std::to_string(std::hash<std::string>()(common));
  for (const auto& [id, name] : names) digests_[name] = std::to_string(std::hash<std::string>()(common + texts[id]));
}

std::map<std::string, CloneRecord::PresentObject> CloneRecord::read_present() {
  std::map<std::string, PresentObject> present;
  for (const ResultRow& row : list_objects(subscriber_))
    present.emplace(row[2], PresentObject{.may_stay = row[3] == "t", .drop = row[4], .turn = present.size()});
  return present;
}

void CloneRecord::choose_kept(const std::map<std::string, PresentObject>& present) {
  std::set<int> stale;
  for (const auto& [id, name] : source_.entry_names) {
    const bool is_the_same = recorded_.contains(name) && recorded_.at(name) == digests_.at(name);
    if (!found_.contains(name) && !(is_the_same && present.contains(name) && present.at(name).may_stay))
      stale.insert(id);
  }
  add_dependents(source_.contents, stale);
  kept_.clear();
  for (const auto& [id, name] : source_.entry_names)
    if (!stale.contains(id) && !found_.contains(name)) kept_.insert(id);
}

// An object may take others with it, or go only with another. So this looks again after each round, and keeps nothing
// if it gets no further.
void CloneRecord::drop_the_rest() {
  for (;;) {
    std::map<std::string, PresentObject> present = read_present();
    choose_kept(present);
    for (const int id : kept_) present.erase(source_.entry_names.at(id));
    std::map<std::size_t, std::string> statements;
    for (const auto& [name, object] : present)
      if (recorded_.contains(name)) statements[object.turn] = object.drop;
    if (statements.empty()) break;
    bool has_dropped = false;
    std::string refusal;
    for (const auto& [turn, statement] : statements) {
      try {
        subscriber_.query(statement);
        has_dropped = true;
      } catch (const CommandFailure& failure) {
        if (failure.first().sqlstate.empty()) throw;
        refusal = failure.what();
      }
    }
    if (has_dropped) continue;
    if (kept_.empty())
      fail({.text = "could not remove what an earlier clone has left",
            .hint = "Drop the subscriber's database, and start again.",
            .detail = refusal});
    for (auto& [name, digest] : recorded_) digest.clear();
  }
  std::erase_if(recorded_, [&](const auto& object) { return !digests_.contains(object.first); });
  Strings resets = subscriber_.column(kResetDefaultPrivileges, {array_of({found_.begin(), found_.end()})});
  core::add_all(resets, subscriber_.column(kResetLostIdentities));
  if (!resets.empty()) subscriber_.query(core::join(resets, ";"));
}

// Comments, grants and the like can be run again. An earlier run may not have come to them.
ArchiveContents CloneRecord::remaining() const {
  // A database that takes a part of the publisher may already have some of what that part needs.
  std::set<ObjectId> shared;
  for (const ArchiveEntry& entry : source_.contents)
    if (const auto name = source_.entry_names.find(entry.id);
        !source_.scope.everything && name != source_.entry_names.end() && found_.contains(name->second) &&
        entry.object.first != kSchemaCatalog)
      shared.insert(entry.object);
  ArchiveContents contents = without_local(source_.contents, shared);
  std::erase_if(contents, [&](const ArchiveEntry& entry) {
    if (entry.is("SHELL TYPE")) return keeps_any();  // The type's first function makes one if need be.
    if (!entry.is("TABLE ATTACH") || entry.object.first != 0) return kept_.contains(entry.id);
    return std::ranges::all_of(entry.dependencies,
                               [&](int id) { return kept_.contains(id) || !source_.entry_names.contains(id); });
  });
  return contents;
}

void CloneRecord::note_schema_created() {
  for (auto& [name, digest] : recorded_) digest = digests_.at(name);
  write();
}

void CloneRecord::write() {
  Strings names;
  Strings digests;
  for (const auto& [name, digest] : recorded_) {
    names.push_back(name);
    digests.push_back(digest);
  }
  const std::string record = subscriber_.value(
      "SELECT jsonb_build_object('slot', $1::text, 'position', $2::text, 'found', $3::text[], 'objects', "
      "jsonb_object($4::text[], $5::text[]))",
      {source_.slot.name(), source_.slot.position(), array_of({found_.begin(), found_.end()}), array_of(names),
       array_of(digests)});
  subscriber_.query("CREATE SCHEMA IF NOT EXISTS ddlrepl_clone; COMMENT ON SCHEMA ddlrepl_clone IS " +
                    subscriber_.literal(record));
}

void CloneRecord::remove(Connection& subscriber) {
  if (holds_unfinished_clone(subscriber)) subscriber.query("DROP SCHEMA ddlrepl_clone");
}

}  // namespace ddlrepl::cli::clone
