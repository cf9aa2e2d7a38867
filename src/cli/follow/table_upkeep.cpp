#include "cli/follow/table_upkeep.hpp"

#include "cli/follow/relaxations.hpp"

namespace ddlrepl::cli::follow {
namespace {

// "d", "f", "n", "i", or "lost" for an index that has been dropped.
std::string identity_of(Workplace& place, const LocalTable& table) {
  return place.target.value(R"(
    SELECT CASE WHEN relreplident = 'i' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident)
                THEN 'lost' ELSE relreplident::text END
    FROM pg_class c WHERE oid = $1::oid)",
                            {table.oid});
}

void set_identity(Workplace& place, const LocalTable& table, const std::string& identity) {
  place.target.queue("ALTER TABLE ONLY " + table.name + " REPLICA IDENTITY " + identity);
}

}  // namespace

void apply_identity(Workplace& place, const LocalTable& table, const core::TableChange& change) {
  using core::Identity;
  if (change.identity == Identity::unchanged || change.identity == Identity::chosen) return;
  const std::string present = identity_of(place, table);
  if (change.identity == Identity::full && (present == "d" || present == "lost")) set_identity(place, table, "FULL");
  if (change.identity == Identity::key && (present == "f" || present == "lost")) set_identity(place, table, "DEFAULT");
  // The DBA may have skipped the index.
  if (change.identity == Identity::index &&
      !place.target
           .ask("SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = $1::oid AND relname = $2",
                {table.oid, change.identity_index})
           .empty())
    set_identity(place, table, "USING INDEX " + quoted_name(change.identity_index));
}

void release_identity_index(Workplace& place, const LocalTable& table) {
  if (core::contains({"i", "lost"}, identity_of(place, table))) set_identity(place, table, "DEFAULT");
}

// A field of a null row is a null that no domain objects to.
void clear_columns(Workplace& place, const LocalTable& table, const Strings& columns) {
  if (columns.empty() || table.is_partitioned) return;
  Strings assignments;
  for (const std::string& column : columns)
    assignments.push_back(quoted_name(column) + " = (NULL::" + table.name + ")." + quoted_name(column));
  Relaxations meanwhile(place.target);
  meanwhile.open(table.oid);
  meanwhile.silence_triggers(table.oid);
  place.authors.run(table.owner, "UPDATE ONLY " + table.name + " SET " + core::join(assignments, ", "));
  place.target.queue("SET search_path = pg_catalog, pg_temp");
  meanwhile.restore();
}

void empty_stale_unlogged_tables(Workplace& place) {
  for (const std::string& oid : place.target.column(
           "SELECT oid FROM ddlrepl.followed_tables JOIN pg_class ON oid = relation WHERE follower = $1 AND state = "
           "'stale' AND relpersistence = 'u' AND relkind = 'r'",
           {place.follower.id})) {
    const LocalTable table = table_with_oid(place, oid);
    if (!has_rows(place, table) || may_have_own_rows(place, table)) continue;
    Relaxations meanwhile(place.target);
    meanwhile.open(oid);
    meanwhile.silence_triggers(oid);
    empty_tables(place.target, {oid});
    meanwhile.restore();
  }
}

// A partition whose detach is pending on the publisher is detached here already, and has to go with its parent.
void forget_dropped_objects(Workplace& place) {
  for (const std::string& table : place.target.column(R"(
         SELECT relation FROM ddlrepl.followed_tables JOIN pg_class ON oid = relation
         WHERE follower = $1 AND pending_parent IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid = pending_parent))",
                                                      {place.follower.id}))
    place.target.queue("DROP TABLE " + table);
  place.target.tell(R"(
    WITH triggers AS (DELETE FROM ddlrepl.suspended_triggers
                      WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = name::name)),
    differing AS (DELETE FROM ddlrepl.differing_relations WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relation))
    DELETE FROM ddlrepl.followed_tables WHERE follower = $1 AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relation))",
                    {place.follower.id});
}

Strings describe_parts(Workplace& place, const LocalTable& table, bool with_access) {
  return place.target.column(R"(
    SELECT concat_ws(' ', 'column', quote_ident(attname), format_type(atttypid, atttypmod),
                     'COLLATE ' || nullif(attcollation, 0)::regcollation, CASE WHEN attnotnull THEN 'NOT NULL' END,
                     CASE attgenerated WHEN '' THEN 'DEFAULT ' ELSE 'AS ' END || pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT format('constraint %I %s', conname, pg_get_constraintdef(oid, true)) FROM pg_constraint
    WHERE conrelid = $1::oid AND (contype <> 'f' OR confrelid = conrelid OR EXISTS (
      SELECT FROM ddlrepl.followed_tables WHERE relation = confrelid AND state IN ('following', 'uncopied')))
    UNION ALL
    SELECT pg_get_indexdef(indexrelid, 0, true) FROM pg_index WHERE indrelid = $1::oid
    UNION ALL
    SELECT pg_get_triggerdef(oid, true) FROM pg_trigger WHERE tgrelid = $1::oid AND NOT tgisinternal
    UNION ALL
    SELECT pg_get_ruledef(oid, true) FROM pg_rewrite WHERE ev_class = $1::oid
    UNION ALL
    SELECT concat_ws(' ', 'policy', quote_ident(polname), polcmd, polpermissive, polroles::regrole[],
                     pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
    FROM pg_policy WHERE polrelid = $1::oid
    UNION ALL
    SELECT 'row security' FROM pg_class WHERE oid = $1::oid AND relrowsecurity
    UNION ALL
    SELECT 'owner ' || relowner::regrole FROM pg_class WHERE oid = $1::oid AND $2
    UNION ALL
    SELECT concat_ws(' ', 'privilege', privilege_type, 'of', grantee::regrole, name) FROM pg_class c, LATERAL (
      SELECT NULL, relacl UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped
    ) lists (name, list), aclexplode(list) WHERE c.oid = $1::oid AND grantee <> relowner AND $2)",
                             {table.oid, with_access ? "true" : "false"});
}

}  // namespace ddlrepl::cli::follow
