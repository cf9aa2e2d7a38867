#include "cli/clone/views.hpp"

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

}  // namespace

// A materialized view is stored as a table is, and only its relkind makes COPY refuse it. The relkind is put back in
// the same transaction, so no other session sees the change.
void fill_view(Connection& subscriber, const std::string& view, const std::function<void()>& copy) {
  subscriber.query("BEGIN; REFRESH MATERIALIZED VIEW " + view + " WITH NO DATA");
  subscriber.query("UPDATE pg_class SET relkind = 'r', relispopulated = true WHERE oid = $1::regclass", {view});
  copy();
  subscriber.query("UPDATE pg_class SET relkind = 'm' WHERE oid = $1::regclass", {view});
  subscriber.query("COMMIT");
}

// The archive lists the views in the order of their dependencies. The functions that they call may rely on the usual
// search path.
std::vector<Problem> refresh_remaining_views(Connection& subscriber, const ArchiveContents& contents,
                                             const std::vector<PublishedTable>& views) {
  std::map<ObjectId, std::string> names;
  for (const PublishedTable& view : views) names[{kRelationCatalog, std::stoul(view.oid)}] = view.name;
  std::vector<Problem> warnings;
  for (const ArchiveEntry& entry : contents) {
    if (!names.contains(entry.object)) continue;
    const std::string& view = names.at(entry.object);
    if (!subscriber.holds("relkind = 'm' AND NOT relispopulated FROM pg_class WHERE oid = to_regclass($1)", {view}))
      continue;
    if (subscriber.value(kReadsForeignTable, {view}) == "t") {
      warnings.push_back({.text = "materialized view " + view + " is not populated, because it reads a foreign table",
                          .hint = "Create the user mapping on the subscriber, and refresh the view there."});
      continue;
    }
    subscriber.query("RESET search_path; RESET row_security; RESET TimeZone; REFRESH MATERIALIZED VIEW " + view +
                     "; SET search_path = pg_catalog, pg_temp");
  }
  return warnings;
}

}  // namespace ddlrepl::cli::clone
