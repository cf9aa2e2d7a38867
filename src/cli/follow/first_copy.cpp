#include "cli/follow/first_copy.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "cli/follow/checks.hpp"
#include "cli/follow/computed_values.hpp"
#include "cli/follow/extensions.hpp"
#include "cli/follow/roles.hpp"
#include "cli/follow/script_runner.hpp"
#include "cli/follow/slot_check.hpp"
#include "cli/follow/table_upkeep.hpp"
#include "cli/clone/restore.hpp"
#include "cli/clone/source.hpp"
#include "cli/clone/views.hpp"
#include "cli/parallel.hpp"
#include "cli/unreplicated/roles.hpp"

namespace ddlrepl::cli::follow {
namespace {

using clone::ArchiveContents;
using clone::ArchiveEntry;

// Moves the entries that match out of `contents`.
ArchiveContents take(ArchiveContents& contents, const std::function<bool(const ArchiveEntry&)>& matches) {
  const auto rest = std::stable_partition(contents.begin(), contents.end(), matches);
  ArchiveContents taken(contents.begin(), rest);
  contents.erase(contents.begin(), rest);
  return taken;
}

class FirstCopy {
 public:
  FirstCopy(const Follower& follower, const Endpoint& publisher, const Endpoint& subscriber, Session& target,
            const CommandOptions& options)
      : publisher_(publisher),
        subscriber_(subscriber),
        options_(options),
        origin_(publisher.connect()),
        target_(target),
        place_(follower, origin_, target),
        runner_(place_) {}

  std::string run() {
    remove_remains();
    add_roles();
    // The script has to be in the session's encoding, like the names that are put into it.
    setenv("PGCLIENTENCODING", origin_.setting("client_encoding").c_str(), 1);
    source_ = clone::take_source(publisher_, target_.direct(), options_, progress_);
    target_.ask("UPDATE ddlrepl.followers SET position = $2 WHERE id = $1",
                {place_.follower.id, source_->slot.position()});
    progress_.stage("creating the schema");
    const clone::CopiedRows copied = source_->translation ? restore_translation() : restore_archive();
    set_sequences();
    progress_.stage("analyzing");
    clone::analyze(subscriber_, options_.jobs);
    finish();
    progress_.clear();
    for (const Problem& warning : source_->warnings) print_message("warning", warning);
    return "copied " + counted(copied.rows, "row") + " of " + counted(source_->scope.tables.size(), "table");
  }

 private:
  // A slot of the follower's name is an earlier attempt's only if it stands where that attempt has noted.
  void remove_remains() {
    origin_.query(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND database = "
        "current_database() AND confirmed_flush_lsn = $2",
        {place_.follower.slot, to_text(place_.follower.position)});
    drop_copied_objects(place_);
    forget_dropped_objects(place_);
    target_.settle();
  }

  void add_roles() {
    if (translates(origin_, options_.publications)) return;
    NameMappings mappings;
    mappings.add_stored(target_.direct());
    const PublicationScope scope = read_scope(origin_, options_.publications);
    const bool with_logins = origin_.holds(
        "bool_or(roles AND (to_jsonb(p) ->> 'passwords') IS DISTINCT FROM 'false') "
        "FROM ddlrepl.publications p WHERE publication = ANY ($1)",
        {array_of(options_.publications)});
    Strings roles = needed_roles(origin_, scope);
    // Any role may come to run a migration.
    if ((scope.everything || with_logins) &&
        target_.value("SELECT rolcreaterole OR rolsuper FROM pg_roles WHERE rolname = current_user") == "t")
      core::add_all(roles, unmapped_roles(origin_, mappings));
    const MirrorScript script = create_roles(origin_, target_.direct(), mappings, roles, with_logins);
    target_.direct().run_secretly(script.sql);
    for (const Problem& warning : script.warnings) print_message("warning", warning);
  }

  bool is_here(const std::string& name) { return !target_.value("SELECT to_regclass($1)", {name}).empty(); }

  // The table of an extension may belong to a superuser, and need not be touched if it has no rows to copy.
  clone::CopiedRows copy_rows() {
    source_->readers.value().redirect([&](const PublishedTable& table) {
      const SqlWords name(table.name);
      if (place_.ignores({name.name(0), name.name(2)})) return std::string();
      const std::string here = place_.names.identity(table.name);
      const bool is_closed = target_.value("SELECT has_table_privilege(to_regclass($1), 'DELETE')", {here}) == "f";
      return is_closed && !origin_.holds("EXISTS (SELECT FROM ONLY " + table.name + ')') ? "" : here;
    });
    const clone::CopiedRows copied = source_->readers.value().copy_to(subscriber_, progress_, true);
    clone::require_same_types(publisher_, *source_);
    progress_.stage("creating indexes, constraints and triggers");
    return copied;
  }

  clone::CopiedRows restore_translation() {
    const clone::TranslatedSchema& schema = source_->translation.value();
    runner_.run(core::join(schema.before_rows, "\n;"));
    const clone::CopiedRows copied = copy_rows();
    runner_.run(core::join(schema.after_rows, "\n;"));
    return copied;
  }

  // The subscriber has its own catalogs and extensions, with their comments and privileges.
  void leave_out_entries(ArchiveContents& contents) {
    std::vector<Address> addresses;
    for (const ArchiveEntry& entry : contents)
      if (entry.object.first != 0)
        addresses.push_back({std::to_string(entry.object.first), std::to_string(entry.object.second)});
    std::set<clone::ObjectId> ignored;
    if (!place_.follower.ignored.empty())
      for (const ResultRow& row : origin_.query(
               "SELECT classid, objid, type, identity, coalesce(schema, CASE type WHEN 'schema' THEN identity END) "
               "FROM unnest($1::oid[], $2::oid[]) a (classid, objid), pg_identify_object(classid, objid, 0)",
               as_parameters(addresses)))
        if (place_.ignored.matches(row[2], row[3], row[4], "")) ignored.emplace(std::stoul(row[0]), std::stoul(row[1]));
    std::set<int> unwanted;
    for (const ArchiveEntry& entry : contents)
      if (ignored.contains(entry.object) || entry.is("ACL pg_catalog") || entry.is("COMMENT - EXTENSION"))
        unwanted.insert(entry.id);
    clone::add_dependents(contents, unwanted);
    std::erase_if(contents, [&](const ArchiveEntry& entry) { return unwanted.contains(entry.id); });
  }

  void create_schemas_and_extensions(ArchiveContents& contents) {
    const std::string standard = place_.names.schema("public");
    if (source_->has_public)
      provide_schema(target_, standard);
    else if (source_->scope.everything && !place_.names.maps_schemas())
      target_.queue("DROP SCHEMA IF EXISTS public");
    runner_.run(source_->archive.script(
        take(contents, [](const ArchiveEntry& entry) { return entry.object.first == clone::kSchemaCatalog; })));
    for (const ArchiveEntry& entry :
         take(contents, [](const ArchiveEntry& one) { return one.object.first == clone::kExtensionCatalog; })) {
      clone::InstalledExtension extension = source_->extensions.at(entry.object.second);
      extension.owner.clear();
      provide_schema(target_, SqlWords(extension.schema).name(0));
      clone::create_extension(target_.direct(), extension, source_->same_major);
    }
    place_.names = place_.read_names();
  }

  // An index goes with its table if the copy is cut short, so it needs no record.
  void build_indexes(ArchiveContents& contents) {
    std::set<int> later;
    const auto is_index = [](const ArchiveEntry& entry) { return entry.is("INDEX") || entry.is("CONSTRAINT"); };
    for (const ArchiveEntry& entry : contents)
      if (is_index(entry)) later.insert(entry.id);
    std::set<int> dependents;
    for (const ArchiveEntry& entry : contents)
      if (std::ranges::any_of(entry.dependencies, [&](int id) { return later.contains(id); }))
        dependents.insert(entry.id);
    clone::add_dependents(contents, dependents);
    const ArchiveContents indexes = take(contents, [&](const ArchiveEntry& entry) {
      return is_index(entry) && !entry.is("INDEX ATTACH") && !dependents.contains(entry.id);
    });
    // The statements about one table stay together. The settings among them are for every session.
    std::vector<Strings> shares(options_.jobs);
    std::size_t turn = 0;
    for (const std::string& sql : statements_of(source_->archive.script(indexes), place_.names)) {
      const SqlWords words(sql);
      if (words.are(0, "create") || words.has("add constraint")) turn++;
      for (std::size_t i = 0; i < shares.size(); i++)
        if (words.are(0, "set") || i == turn % shares.size()) shares[i].push_back(sql);
    }
    run_in_parallel(shares.size(), [&](std::size_t i) {
      Connection builder = subscriber_.connect();
      builder.query("SET session_replication_role = replica; SET synchronous_commit = off");
      for (const std::string& sql : shares[i]) builder.query(sql);
    });
  }

  clone::CopiedRows restore_archive() {
    ArchiveContents contents = source_->contents;
    leave_out_entries(contents);
    create_schemas_and_extensions(contents);
    // An owner may have revoked privileges from itself that the copy needs, so they come last.
    const ArchiveContents privileges =
        take(contents, [](const ArchiveEntry& entry) { return entry.is("ACL") || entry.is("DEFAULT ACL"); });
    runner_.run(source_->archive.script(contents, "pre-data"));
    runner_.run(source_->bare_columns_script);
    // Filtered rows need not satisfy a foreign key, but on empty tables it holds.
    if (source_->scope.has_partial_tables())
      runner_.run(source_->archive.script(take(contents,
                                               [&](const ArchiveEntry& entry) {
                                                 return (entry.object.first == clone::kConstraintCatalog ||
                                                         entry.is("INDEX")) &&
                                                        !source_->unvalidated_checks.contains(entry.object);
                                               }),
                                          "post-data"));
    const clone::CopiedRows copied = copy_rows();
    if (options_.jobs > 1) build_indexes(contents);
    runner_.run(source_->archive.script(contents, "post-data"));
    fill_views();
    runner_.run(source_->archive.script(privileges));
    for (const ResultRow& grants : source_->row_type_grants)
      if (!target_.value("SELECT to_regtype($1)", {place_.names.identity(grants[0])}).empty()) runner_.run(grants[1]);
    for (const ResultRow& suspended : source_->suspended)
      if (suspended[1].starts_with("ALTER") && is_here(place_.names.identity(suspended[0]))) runner_.run(suspended[1]);
    source_->newer_server.give_maintain_to_owners(target_.direct());
    for (const auto& [oid, child] : source_->misordered_children)
      source_->warnings.push_back(
          {.text = "table " + child.name + " has its inherited columns first, unlike the publisher's",
           .detail = "Only a superuser could give them the same order."});
    return copied;
  }

  void fill_views() {
    std::vector<PublishedTable> views = source_->filled_views;
    for (PublishedTable& view : views) view.name = place_.names.identity(view.name);
    Connection filler = subscriber_.connect();
    filler.query("BEGIN");
    for (Problem& warning : clone::fill_remaining_views(origin_, filler, source_->scope, source_->contents, views))
      source_->warnings.push_back(std::move(warning));
    filler.query("COMMIT");
  }

  // A sequence that the copy has not created is outside the scope, whatever its name.
  void set_sequences() {
    const Strings copied = target_.column(
        "SELECT oid::regclass FROM ddlrepl.copied_objects JOIN pg_class c ON (c.tableoid, oid) = "
        "(classid, objid) WHERE follower = $1 AND relkind = 'S'",
        {place_.follower.id});
    const std::set<std::string> names(copied.begin(), copied.end());
    for (ResultRow& sequence : source_->sequences)
      sequence[0] = target_.value("SELECT to_regclass($1)", {place_.names.identity(sequence[0])});
    std::erase_if(source_->sequences, [&](const ResultRow& sequence) { return !names.contains(sequence[0]); });
    clone::set_sequences(*source_, target_.direct());
  }

  void follow_tables() {
    Strings names;
    for (const std::string& name : source_->scope.published) names.push_back(place_.names.identity(name));
    for (const PublishedTable& table : source_->scope.tables) names.push_back(place_.names.identity(table.name));
    const Strings tables = target_.column(
        "SELECT DISTINCT oid::oid FROM unnest($1::text[]) name, to_regclass(name) oid WHERE oid IS NOT NULL",
        {array_of(names)});
    for (const std::string& oid : tables)
      set_rows(place_, {.oid = oid, .name = "with OID " + oid, .owner = ""}, Rows::publishers);
    if (!source_->scope.is_translated) require_same_locales(place_, tables);
    for (const std::string& partition : source_->pending_detaches) {
      const std::string name = place_.names.identity(partition);
      for (const std::string& parent :
           target_.column("UPDATE ddlrepl.followed_tables SET pending_parent = inhparent FROM pg_inherits "
                          "WHERE inhrelid = relation AND relation = to_regclass($1) RETURNING pending_parent",
                          {name}))
        target_.queue("ALTER TABLE " + parent + " DETACH PARTITION " + name);
    }
  }

  void finish() {
    const std::string& id = place_.follower.id;
    target_.queue("BEGIN");
    follow_tables();
    if (source_->translation)
      for (const ResultRow& object : source_->translation->untranslated)
        target_.tell("INSERT INTO ddlrepl.follower_untranslated VALUES ($1, $2, $3, $4, $5)",
                     {id, object[0], object[1], object[2], object[3]});
    target_.ask("DELETE FROM ddlrepl.copied_objects WHERE follower = $1", {id});
    source_->slot.make_permanent();
    target_.ask("UPDATE ddlrepl.followers SET phase = 'following', slot_token = $2 WHERE id = $1",
                {id, token_of_slot(origin_, place_.follower.slot)});
    // If the answer to the commit is lost, the slot has to be there. If the commit is, the next attempt drops it.
    source_->slot.keep();
    target_.direct().query("SET LOCAL synchronous_commit = on; COMMIT");
  }

  const Endpoint& publisher_;
  const Endpoint& subscriber_;
  const CommandOptions& options_;
  Connection origin_;
  Session& target_;
  Workplace place_;
  ScriptRunner runner_;
  ProgressLine progress_;
  std::unique_ptr<clone::CloneSource> source_;
};

}  // namespace

std::string make_first_copy(const Follower& follower, const Endpoint& publisher, const Endpoint& subscriber,
                            Session& target, CommandOptions options) {
  options.subscription = follower.name;
  return FirstCopy(follower, publisher, subscriber, target, options).run();
}

}  // namespace ddlrepl::cli::follow
