#include "cli/clone/rehearsal.hpp"

#include "cli/clone/create.hpp"
#include "cli/clone/generated_values.hpp"
#include "cli/clone/partial.hpp"
#include "cli/clone/source.hpp"
#include "cli/diff/schema.hpp"
#include "cli/index_expressions.hpp"
#include "cli/unreliable_columns.hpp"

namespace ddlrepl::cli::clone {
namespace {

// Those tables whose indexes, checks or generated columns call a function that is not built in.
constexpr const char* kTablesThatCallFunctions = R"(
  SELECT DISTINCT relation FROM (
    SELECT 'pg_class'::regclass::oid, indexrelid, indrelid FROM pg_index
    UNION ALL SELECT tableoid, oid, conrelid FROM pg_constraint
    UNION ALL SELECT tableoid, oid, adrelid FROM pg_attrdef
    UNION ALL SELECT tableoid, oid, oid FROM pg_class) parts (classid, objid, relation)
  JOIN pg_depend USING (classid, objid) WHERE refclassid = 'pg_proc'::regclass AND refobjid >= 16384)";

// Its name ends in the process ID of a session that lasts as long as it does. One that a killed command has left behind
// is known by that, and is removed by the next.
class ScratchDatabase {
 public:
  ScratchDatabase(Connection& model, const Endpoint& subscriber, const CommandOptions& options)
      : subscriber_(subscriber),
        holder_(subscriber.connect_to_server()),
        endpoint_(subscriber.with_missing_database("ddlrepl_scratch_" + std::to_string(holder_.backend_pid()))) {
    const CleaningUp uninterrupted;
    drop_unused(holder_);
    try {
      create_database(model, endpoint_, options);
    } catch (const CommandFailure&) {
      drop_unused(holder_);
      throw;
    }
  }
  ScratchDatabase(const ScratchDatabase&) = delete;
  ScratchDatabase& operator=(const ScratchDatabase&) = delete;

  ~ScratchDatabase() {
    const CleaningUp uninterrupted;
    try {
      Connection server = subscriber_.connect_to_server();
      drop(server, endpoint_.database());
    } catch (const std::exception& error) {
      print_message("warning", Problem{.text = "could not remove database " + in_quotes(endpoint_.database()),
                                       .hint = "Drop it on the subscriber's server, or run this command again.",
                                       .detail = error.what()});
    }
  }

  const Endpoint& endpoint() const { return endpoint_; }

 private:
  static void drop(Connection& server, const std::string& name) {
    server.query("DROP DATABASE IF EXISTS " + server.identifier(name) + " WITH (FORCE)");
  }

  static void drop_unused(Connection& server) {
    for (const std::string& name : server.column(R"(
           SELECT datname FROM pg_database WHERE datname ~ '^ddlrepl_scratch_\d+$' AND datname <> current_database()
             AND datname NOT IN (SELECT 'ddlrepl_scratch_' || pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()))"))
      drop(server, name);
  }

  const Endpoint& subscriber_;
  Connection holder_;
  Endpoint endpoint_;
};

class Rehearsal {
 public:
  Rehearsal(Findings& findings, Connection& publisher, const Endpoint& scratch, SchemaArchive& archive,
            ArchiveContents contents)
      : findings_(findings),
        publisher_(publisher),
        endpoint_(scratch),
        scratch_(scratch.connect()),
        archive_(archive),
        contents_(std::move(contents)),
        version_("PostgreSQL " + std::to_string(scratch_.major())) {}

  void restore_schema() {
    leave_out_what_needs_the_real_database();
    restore("pre-data", [](const ArchiveEntry& entry) { return entry.object.first == kSchemaCatalog; });
    const std::map<std::uint32_t, InstalledExtension> extensions = read_extensions(publisher_);
    for (const ArchiveEntry& entry : contents_)
      if (entry.object.first == kExtensionCatalog && !missing_.contains(entry.id))
        try_extension(entry, extensions.at(entry.object.second));
    restore("pre-data", [](const ArchiveEntry& entry) { return entry.object.first != kSchemaCatalog; });
    NewerServer(publisher_, scratch_.major()).free_constraint_names(scratch_);
    restore("post-data", [](const ArchiveEntry&) { return true; });
  }

  // pg_dump cannot read a table of which the role may see only some columns, so the publisher writes the statements.
  // Those after a failure would mostly repeat it.
  void create_published_schema(const PublicationScope& scope, const NameMappings& mappings) {
    const TranslatedSchema schema = read_published_schema(publisher_, scratch_, scope);
    mappings.use_in(scratch_);
    try {
      create_translated_tables(scratch_, schema);
      finish_translated_schema(scratch_, schema);
    } catch (const CommandFailure& failure) {
      findings_.add(Severity::error, {.text = version_ + " cannot create the published schema: " + failure.first().text,
                                      .hint = kHint,
                                      .detail = failure.first().detail});
    }
  }

  // The columns of a function's row are matched by their position, and a child cannot lack its parent's NOT NULL.
  void compare(const PublicationScope& scope) {
    scratch_.query("BEGIN");
    for (const diff::Difference& difference :
         diff::compare_schemas(publisher_, scratch_, scope, diff::IgnorePatterns({}))) {
      for (const core::PropertyDifference& change : difference.changes) {
        if (!core::contains({"type", "not null", "query"}, change.property)) continue;
        findings_.add(change.property == "query" ? Severity::warning : Severity::error,
                      {.text = difference.key.type + ' ' + difference.key.identity + " would differ in its " +
                               in_quotes(change.property) + " on " + version_,
                       .hint = kHint,
                       .detail = "Publisher: " + change.publisher + "\nSubscriber: " + change.subscriber});
      }
    }
    scratch_.roll_back();
  }

  // The body of a function shows only with a row whether it works under the empty search path of replication.
  void try_rows(const PublicationScope& scope, const diff::IgnorePatterns& ignored, const std::string& time_zone) {
    const Strings callers = publisher_.column(kTablesThatCallFunctions);
    for (const PublishedTable& table : scope.tables) {
      if ((!core::contains(callers, table.oid) && table.generated.empty()) || table.columns.empty() ||
          !scratch_.holds("to_regclass($1) IS NOT NULL", {table.name}))
        continue;
      try_rows_of(table, ignored, time_zone);
    }
  }

  // For a publisher that does not have the extension yet.
  void look_at_generated_columns(const PublicationScope& scope, const diff::IgnorePatterns& ignored) {
    if (can_find_unreliable_columns(publisher_) ||
        std::ranges::all_of(scope.tables, [](const PublishedTable& table) { return table.generated.empty(); }))
      return;
    scratch_.query("CREATE EXTENSION IF NOT EXISTS ddlrepl");
    for (Problem& problem : find_unreliable_columns(scratch_, scope.tables, publisher_.major(), ignored))
      findings_.add(Severity::error, std::move(problem));
  }

 private:
  static constexpr const char* kHint =
      "Change it on the publisher so that both versions take it alike, or drop it there until after the switchover.";

  // The roles that a policy names may be yet to be created. An event trigger must not fire for a rehearsal.
  void leave_out_what_needs_the_real_database() {
    const Strings policies = publisher_.column(
        "SELECT oid FROM pg_policy WHERE NOT polroles <@ ARRAY(SELECT oid FROM pg_roles WHERE rolname = ANY ($1) UNION "
        "SELECT 0)",
        {array_of(scratch_.column("SELECT rolname FROM pg_roles"))});
    for (const ArchiveEntry& entry : contents_)
      if (entry.is("EVENT TRIGGER") ||
          (entry.is("POLICY") && core::contains(policies, std::to_string(entry.object.second))))
        missing_.insert(entry.id);
    add_dependents(contents_, missing_);
  }

  // What only follows from another failure is not reported.
  void restore(const std::string& section, bool (*is_wanted)(const ArchiveEntry&)) {
    ArchiveContents part = contents_;
    std::erase_if(part, [&](const ArchiveEntry& entry) { return missing_.contains(entry.id) || !is_wanted(entry); });
    const std::map<int, std::string> failures = archive_.try_to_restore(endpoint_, part, section);
    for (const ArchiveEntry& entry : part)
      if (failures.contains(entry.id) && !missing_.contains(entry.id)) refuse(entry, failures.at(entry.id));
  }

  // A script may insist on a database's name, as that of pg_cron does, or create roles, which would outlast the
  // database. Such an extension is left out, with all that needs it.
  void try_extension(const ArchiveEntry& entry, InstalledExtension extension) {
    const std::string roles = "SELECT count(*) FROM pg_authid";
    extension.owner.clear();
    scratch_.query("BEGIN");
    try {
      const std::string before = scratch_.value(roles);
      create_extension(scratch_, extension, false);
      scratch_.value(roles) == before ? void(scratch_.query("COMMIT")) : leave_out(entry);
    } catch (const CommandFailure& failure) {
      if (failure.first().sqlstate.empty()) throw;
      core::contains({"P0001", "42710"}, failure.first().sqlstate) ? leave_out(entry) : refuse(entry, failure.what());
    }
    scratch_.roll_back();
  }

  void try_rows_of(PublishedTable table, const diff::IgnorePatterns& ignored, const std::string& time_zone) {
    const std::string columns = publisher_.identifiers(table.columns);
    const std::string format = " (ENCODING " + publisher_.literal(publisher_.setting("server_encoding")) + ')';
    publisher_.query("SAVEPOINT unlocked");
    load_index_expressions(publisher_, table.name);
    const std::string sample = " FROM ONLY " + table.name + table.where() + " LIMIT 1000";
    if (!table.generated.empty())  // The comparison has to read the same rows again.
      table.filter =
          "ctid = ANY (" + publisher_.literal(publisher_.value("SELECT ARRAY(SELECT ctid" + sample + ')')) + ')';
    scratch_.query("BEGIN; ALTER TABLE ONLY " + table.name + " DISABLE TRIGGER ALL");
    try {
      scratch_.query("SELECT set_config('TimeZone', $1, true)", {time_zone});
      publisher_.copy(
          "COPY (SELECT " + columns + " FROM ONLY " + table.name + table.where() + " LIMIT 1000) TO STDOUT" + format,
          scratch_, "COPY " + table.name + " (" + columns + ") FROM STDIN" + format, [](std::size_t) {});
      scratch_.query("SELECT set_config('TimeZone', $1, true)", {publisher_.value("SHOW TimeZone")});
      if (const auto problem = find_other_generated_values(publisher_, scratch_, table, ignored))
        findings_.add(Severity::error, *problem);
    } catch (const CommandFailure& failure) {
      if (failure.first().sqlstate.empty()) throw;
      if (core::contains({"42883", "42P01", "42704"}, failure.first().sqlstate))
        findings_.add(Severity::error,
                      {.text = "table " + table.name + " could take no rows on " + version_,
                       .hint = "The function of an index, a check or a generated column runs with an empty search_path "
                               "there.  Give it one on the publisher, with ALTER FUNCTION ... SET search_path.",
                       .detail = failure.what()});
    }
    scratch_.roll_back();
    publisher_.query("ROLLBACK TO unlocked; RELEASE unlocked");
  }

  void leave_out(const ArchiveEntry& entry) {
    missing_.insert(entry.id);
    add_dependents(contents_, missing_);
  }

  void refuse(const ArchiveEntry& entry, const std::string& error) {
    // The label ends in the owner.
    findings_.add(
        Severity::error,
        {.text = version_ + " cannot create " + entry.label.substr(0, entry.label.rfind(' ')),
         .hint = std::string(kHint) + "  A function that an index calls may need ALTER FUNCTION ... SET search_path.",
         .detail = error});
    leave_out(entry);
  }

  Findings& findings_;
  Connection& publisher_;
  const Endpoint& endpoint_;
  Connection scratch_;
  SchemaArchive& archive_;
  ArchiveContents contents_;
  std::string version_;
  std::set<int> missing_;  // the entries that are left out or have failed
};

}  // namespace

// DDL on the publisher can spoil a rehearsal, as it cannot spoil the clone, so that is only a warning.
void rehearse(Findings& findings, const CommandOptions& options, const Endpoint& publisher, const Endpoint& subscriber,
              const PublicationScope& scope) {
  try {
    Connection snapshot = publisher.with_lock_timeout(options.lock_timeout).connect();
    snapshot.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    SchemaArchive archive(options.bindir);
    const bool is_dumped = can_be_dumped(snapshot, scope);
    ArchiveContents contents;
    if (is_dumped)
      contents = dump_scope(archive, publisher, snapshot, snapshot.value("SELECT pg_export_snapshot()"), scope,
                            options.lock_timeout);
    Connection target = subscriber.connect();
    Connection& model = subscriber.database_exists() ? target : snapshot;
    const ScratchDatabase scratch(model, subscriber, options);
    Rehearsal rehearsal(findings, snapshot, scratch.endpoint(), archive, std::move(contents));
    if (is_dumped) {
      rehearsal.restore_schema();
    } else {
      NameMappings mappings;
      mappings.add_stored(target);
      mappings.add_given(target, options);
      rehearsal.create_published_schema(scope, mappings);
    }
    rehearsal.compare(scope);
    rehearsal.try_rows(scope, diff::IgnorePatterns(options.ignore),
                       model.value("SELECT reset_val FROM pg_settings WHERE name = 'TimeZone'"));
    rehearsal.look_at_generated_columns(scope, diff::IgnorePatterns(options.ignore));
  } catch (const CommandFailure& failure) {
    findings.add(Severity::warning,
                 {.text = "could not try the schema on the subscriber's version: " + failure.first().text,
                  .hint = "Check again when no migration is running.",
                  .detail = failure.first().detail});
  }
}

}  // namespace ddlrepl::cli::clone
