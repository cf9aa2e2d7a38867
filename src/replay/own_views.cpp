#include "replay/own_views.hpp"

#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::replay {
namespace {

// The views that use column $2 of relation $1, or, if that is zero, any of it or its row type.
const char* const kDependents = R"(
SELECT DISTINCT v.oid, v.oid::regclass, CASE v.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END, v.relowner
FROM pg_depend d
JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND r.rulename = '_RETURN'
JOIN pg_class v ON v.oid = r.ev_class AND v.relpersistence <> 't'
WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1::oid AND $2::int IN (0, d.refobjsubid)
   OR d.refclassid = 'pg_type'::regclass AND $2::int = 0 AND d.refobjid = (SELECT reltype FROM pg_class WHERE oid = $1::oid)
ORDER BY 1)";

// The statements that make view $1 and all that belongs to it.
const char* const kDefinition = R"(
WITH view AS (SELECT oid::regclass AS name, * FROM pg_class WHERE oid = $1::oid),
parts (classid, objid) AS (
  SELECT 'pg_class'::regclass::oid, $1::oid
  UNION SELECT classid, objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::oid AND deptype = 'a'),
notes AS (
  SELECT classoid, objoid, objsubid, 'COMMENT' AS head, description AS note FROM pg_description
  UNION ALL SELECT classoid, objoid, objsubid, format('SECURITY LABEL FOR %L', provider), label FROM pg_seclabel)
SELECT sql FROM (
  SELECT 1, concat('CREATE ', CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, 'VIEW ', name,
      (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')' FROM pg_options_to_table(reloptions)),
      (SELECT format(' TABLESPACE %I', spcname) FROM pg_tablespace t WHERE t.oid = reltablespace),
      ' AS ', rtrim(pg_get_viewdef(oid), ';'), CASE WHEN NOT relispopulated THEN ' WITH NO DATA' END) FROM view
  UNION ALL SELECT 2, format('ALTER VIEW %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname, pg_get_expr(adbin, adrelid))
    FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE adrelid = $1::oid
  UNION ALL SELECT 2, pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = $1::oid
  UNION ALL SELECT 2, pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = $1::oid AND rulename <> '_RETURN'
  UNION ALL SELECT 2, pg_get_statisticsobjdef(oid) FROM pg_statistic_ext WHERE stxrelid = $1::oid
  UNION ALL SELECT 2, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = $1::oid
  UNION ALL SELECT 3, format('ALTER INDEX %s SET TABLESPACE %I', indexrelid::regclass, spcname)
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_tablespace t ON t.oid = i.reltablespace WHERE indrelid = $1::oid
  UNION ALL SELECT 3, format('%s ON %s %s IS %L', head, CASE WHEN objsubid > 0 THEN 'column' ELSE replace(o.type, ' object', '') END, o.identity, note)
    FROM parts JOIN notes ON (classoid, objoid) = (classid, objid), pg_identify_object(classoid, objoid, objsubid) o
) AS statements (phase, sql) ORDER BY phase)";

// The grants on view $1, in an order in which each grantor has its grant option.
const char* const kGrants = R"(
SELECT a.grantor, format('GRANT %s%s ON %s TO %s%s', a.privilege_type, columns, $1::oid::regclass,
    CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END, CASE WHEN a.is_grantable THEN ' WITH GRANT OPTION' END)
FROM (SELECT 0, '', coalesce(relacl, acldefault('r', relowner)) FROM pg_class WHERE oid = $1::oid
      UNION ALL SELECT attnum, format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = $1::oid) AS lists (number, columns, acl),
     aclexplode(acl) WITH ORDINALITY AS a
ORDER BY number, ordinality)";

// Those to whom the owner's default privileges have given something on the new view $1.
const char* const kHolders = R"(
SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) a WHERE oid = $1::regclass)";

constexpr int kConfined = SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION;

[[noreturn]] void stop_for(const std::string& view, const std::string& why, const std::string& more_advice = "") {
  pg::fail(
      {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
       .text = "this subscriber's own view " + view + " is in the way of a change of type, and cannot be made again",
       .hint = "Drop the view, and create it again afterwards." + more_advice,
       .detail = why});
}

// A lock that is not to be had, or an interruption, is no fault of the view's.
bool is_passing(const pg::Error& error) {
  const int code = error.data().sqlerrcode;
  const int category = ERRCODE_TO_CATEGORY(code);
  return code == ERRCODE_LOCK_NOT_AVAILABLE || category == ERRCODE_TRANSACTION_ROLLBACK ||
         category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_INSUFFICIENT_RESOURCES;
}

std::string reason_of(const pg::Error& error) {
  return error.what() + (error.data().detail == nullptr ? "" : ": " + pg::str(error.data().detail));
}

}  // namespace

void OwnViews::collect(Oid relation, AttrNumber column, std::set<Oid>& seen) {
  for (const core::Strings& row : pg::query(kDependents, {std::to_string(relation), std::to_string(column)})) {
    if (!seen.insert(pg::to_oid(row[0])).second) continue;
    collect(pg::to_oid(row[0]), 0, seen);
    views_.push_back({.name = row[1],
                      .words = row[2],
                      .owner = pg::to_oid(row[3]),
                      .definition = pg::query_column(kDefinition, {row[0]}),
                      .grants = pg::query(kGrants, {row[0]})});
  }
}

OwnViews::OwnViews(Node* tree, bool rows_follow) {
  if (!pg::has_subcommand(tree, {AT_AlterColumnType})) return;
  const auto* alter = AS(AlterTableStmt, tree);
  const Oid table = pg::find_relation(alter->relation);
  if (!OidIsValid(table)) return;
  std::set<Oid> seen;
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds))
    if (command->subtype == AT_AlterColumnType)
      for (Oid member : pg::with_descendants(table))
        if (const AttrNumber column = PG(get_attnum(member, command->name)); column > 0) collect(member, column, seen);

  const Oid mine = subscription::my_subscription().owner;
  for (const View& view : views_) {
    if (!PG(pg::compat::can_become(mine, view.owner)))
      stop_for(view.name,
               "The subscription's owner cannot become its owner " + pg::quoted(pg::role_name(view.owner)) + '.');
    if (rows_follow && view.words != "VIEW")
      stop_for(view.name, "It is materialized, and the table's rows are sent again.");
    try {
      const pg::Role owner(view.owner, kConfined);
      pg::query("DROP " + view.words + ' ' + view.name);
    } catch (const pg::Error& error) {
      if (is_passing(error)) throw;
      stop_for(view.name, reason_of(error));
    }
  }
}

// pg::query leaves only the system's schema in the search path.
void OwnViews::create(const View& view) {
  pg::Settings settings;
  settings.force("default_tablespace", "");
  {
    const pg::Role owner(view.owner, kConfined);
    for (const std::string& sql : view.definition) pg::query(sql);
    if (const core::Strings holders = pg::query_column(kHolders, {view.name}); !holders.empty())
      pg::query("REVOKE ALL ON " + view.name + " FROM " + core::join(holders, ", "));
  }
  for (const core::Strings& grant : view.grants) {
    const pg::Role grantor(pg::to_oid(grant[0]), kConfined);  // A grant runs none of anyone's code.
    pg::query(grant[1]);
  }
}

void OwnViews::make_again(bool may_lose) const {
  for (auto view = views_.rbegin(); view != views_.rend(); ++view) {
    try {
      pg::in_subtransaction([&] { create(*view); });
    } catch (const pg::Error& error) {
      if (is_passing(error)) throw;
      if (!may_lose) stop_for(view->name, reason_of(error), "  With ddlrepl.approve, replay drops it.");
      pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                           .text = "dropped view " + view->name + ", as approved",
                           .detail = "It was: " + view->definition.at(0)});
    }
  }
}

}  // namespace ddlrepl::replay
