#include "cli/clone/views.hpp"

#include <algorithm>

#include "cli/unvalidated.hpp"
#include "core/harmless_functions.hpp"

namespace ddlrepl::cli::clone {
namespace {

// Whether the view reads a foreign table: by name, as a partition or child, or through other views and SQL functions.
constexpr const char* kReadsForeignTable = R"(
  WITH RECURSIVE uses (catalog, oid) AS (
    SELECT 'pg_class'::regclass::oid, $1::regclass::oid
    UNION
    SELECT used.* FROM uses, LATERAL (
      SELECT refclassid, refobjid FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
      WHERE catalog = 'pg_class'::regclass AND ev_class = uses.oid AND ev_type = '1'
      UNION ALL SELECT refclassid, refobjid FROM pg_depend
      WHERE catalog = 'pg_proc'::regclass AND (classid, objid) = (catalog, uses.oid)
      UNION ALL SELECT catalog, inhrelid FROM pg_inherits WHERE catalog = 'pg_class'::regclass AND inhparent = uses.oid
    ) used)
  SELECT count(*) > 0 FROM uses JOIN pg_foreign_table ON catalog = 'pg_class'::regclass AND ftrelid = uses.oid)";

// The tables that a view reads, also through other views, and the functions that it calls and that are not built in and
// immutable. pg_depend would leave out those that the server comes with.
constexpr const char* kSources = R"sql(
  WITH RECURSIVE queries AS NOT MATERIALIZED (SELECT ev_class, ev_action::text FROM pg_rewrite WHERE ev_type = '1'),
  used (oid) AS (
    SELECT $1::oid
    UNION
    SELECT next.* FROM used, LATERAL (
      SELECT found[1]::oid FROM queries, regexp_matches(ev_action, ':relid (\d+)', 'g') found WHERE ev_class = used.oid
      UNION ALL SELECT inhrelid FROM pg_inherits WHERE inhparent = used.oid) next)
  SELECT 'table', oid::text FROM used JOIN pg_class USING (oid) WHERE relkind NOT IN ('v', 'm', 'p')
  UNION
  SELECT CASE WHEN p.oid < 16384 THEN 'built-in function' ELSE 'function' END, proname::text
  FROM used JOIN queries ON ev_class = used.oid,
       regexp_matches(ev_action, ':(?:funcid|opfuncid|aggfnoid|winfnoid) (\d+)', 'g') found, pg_proc p
  WHERE p.oid = found[1]::oid AND (p.oid >= 16384 OR provolatile <> 'i'))sql";

bool reveals_nothing_hidden(Connection& publisher, const PublicationScope& scope, const PublishedTable& view) {
  const auto is_published = [&](const ResultRow& source) {
    if (source[0] != "table") return source[0] == "built-in function" && core::is_harmless(source[1]);
    const auto table = std::ranges::find(scope.tables, source[1], &PublishedTable::oid);
    return table != scope.tables.end() && table->filter.empty() && table->left_out.empty();
  };
  return scope.everything || std::ranges::all_of(publisher.query(kSources, {view.oid}), is_published);
}

std::vector<ResultRow> checksum_of(Connection& connection, const std::string& view) {
  const std::string encoding = connection.setting("server_encoding") == "SQL_ASCII" ? "'SQL_ASCII'" : "'UTF8'";
  return connection.query("SELECT count(*), sum(('x' || left(md5(convert_to(ROW(v.*)::text, " + encoding +
                          ")), 16))::bit(64)::bigint) FROM " + view + " v");
}

// A materialized view is stored as a table is, and only its relkind makes COPY refuse it. The relkind is put back in
// the same transaction, so no other session sees the change.
void fill_in_transaction(Connection& subscriber, const std::string& view, const std::function<void()>& copy) {
  subscriber.query("REFRESH MATERIALIZED VIEW " + view + " WITH NO DATA");
  subscriber.query("UPDATE pg_class SET relkind = 'r', relispopulated = true WHERE oid = $1::regclass", {view});
  copy();
  subscriber.query("UPDATE pg_class SET relkind = 'm' WHERE oid = $1::regclass", {view});
}

void copy_view(Connection& publisher, const std::string& there, Connection& subscriber, const std::string& here) {
  const std::string format = " (ENCODING " + publisher.literal(publisher.setting("server_encoding")) + ")";
  fill_in_transaction(subscriber, here, [&] {
    without_unvalidated_constraints(subscriber, here, [&] {
      publisher.copy("COPY (TABLE " + there + ") TO STDOUT" + format, subscriber,
                     "COPY " + here + " FROM STDIN" + format, [](std::size_t) {});
    });
  });
}

// The functions that the view calls may rely on the usual settings.
void refresh_view(Connection& subscriber, const std::string& view) {
  subscriber.query("RESET search_path; RESET row_security; RESET TimeZone; REFRESH MATERIALIZED VIEW " + view +
                   "; SET search_path = pg_catalog, pg_temp; SET TimeZone = 'UTC'");
}

}  // namespace

void fill_view(Connection& subscriber, const std::string& view, const std::function<void()>& copy) {
  subscriber.query("BEGIN");
  fill_in_transaction(subscriber, view, copy);
  subscriber.query("COMMIT");
}

// The archive lists the views in the order of their dependencies. The publisher's are read as they are now: if one has
// changed since the snapshot, the subscription brings that statement too.
std::vector<Problem> fill_remaining_views(Connection& publisher, Connection& subscriber, const PublicationScope& scope,
                                          const ArchiveContents& contents, const std::vector<PublishedTable>& views) {
  std::map<ObjectId, const PublishedTable*> by_id;
  for (const PublishedTable& view : views) by_id[{kRelationCatalog, std::stoul(view.oid)}] = &view;
  std::vector<Problem> warnings;
  Strings differing;
  const bool may_copy = subscriber.setting("is_superuser") == "on";
  for (const ArchiveEntry& entry : contents) {
    if (!by_id.contains(entry.object)) continue;
    const PublishedTable& view = *by_id.at(entry.object);
    if (!subscriber.holds("relkind = 'm' AND NOT relispopulated FROM pg_class WHERE oid = to_regclass($1)",
                          {view.name}))
      continue;
    const Strings there =
        publisher.column("SELECT oid::regclass FROM pg_class WHERE oid = $1 AND relispopulated", {view.oid});
    if (!there.empty() && may_copy && reveals_nothing_hidden(publisher, scope, view)) {
      copy_view(publisher, there[0], subscriber, view.name);
    } else if (subscriber.value(kReadsForeignTable, {view.name}) == "t") {
      warnings.push_back(
          {.text = "materialized view " + view.name + " is not populated, because it reads a foreign table",
           .hint = "Create the user mapping on the subscriber, and refresh the view there."});
    } else {
      refresh_view(subscriber, view.name);
      if (!there.empty() && checksum_of(publisher, there[0]) != checksum_of(subscriber, view.name))
        differing.push_back(view.name);
    }
  }
  for (const std::string& view : differing) {
    subscriber.query("REFRESH MATERIALIZED VIEW " + view + " WITH NO DATA");
    warnings.push_back(
        {.text =
             "materialized view " + view + " is not populated, because it would have other rows than the publisher's",
         .hint = "Refresh it on the publisher, or on the subscriber to fill it from the rows there.",
         .detail = may_copy ? "Its rows are not copied, since they might show what the publication hides."
                            : "Only a superuser can copy rows into a materialized view."});
  }
  return warnings;
}

}  // namespace ddlrepl::cli::clone
