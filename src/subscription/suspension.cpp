#include "subscription/suspension.hpp"

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "pg/triggers.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "commands/trigger.h"
#include "executor/spi.h"
#include "replication/logicalworker.h"
}

namespace ddlrepl::subscription {
namespace {

using Trigger = ReplayedTriggers::Trigger;

// The values of the column `kind`.
constexpr const char* kTrigger = "trigger";
constexpr const char* kJob = "job";

void put_on_list(const char* kind, Oid table, const std::string& name, bool listed) {
  const store::OwnTablesAccess access;
  pg::query(listed ? "INSERT INTO ddlrepl.suspended VALUES ($1, $2::oid, $3) ON CONFLICT DO NOTHING"
                   : "DELETE FROM ddlrepl.suspended WHERE (kind, relation, name) = ($1, $2::oid, $3)",
            {kind, std::to_string(table), name});
}

bool is_listed(const Trigger& trigger) {
  const pg::OpenRelation list(store::own_relation("suspended"), AccessShareLock);
  return pg::Scan(list, pg::replica_identity_index(list),
                  {{2, F_OIDEQ, ObjectIdGetDatum(trigger.table)}, {3, F_TEXTEQ, pg::to_text(trigger.name)}})
             .next() != nullptr;
}

// A trigger that this node's DBA has enabled or disabled since is no longer suspended, whatever the list says.
bool is_suspended(const std::optional<Trigger>& trigger) {
  return trigger && trigger->enabled == TRIGGER_FIRES_ON_ORIGIN && is_listed(*trigger);
}

std::optional<Trigger> find_trigger(Oid oid) {
  const FormData_pg_trigger* row = pg::trigger_row(oid);
  if (row == nullptr) return std::nullopt;
  return Trigger{
      .table = row->tgrelid, .name = NameStr(row->tgname), .enabled = row->tgenabled, .parent = row->tgparentid};
}

void suspend_trigger(Oid oid, const Trigger& trigger) {
  if (trigger.enabled != TRIGGER_FIRES_ON_ORIGIN) pg::set_trigger_enabled(oid, TRIGGER_FIRES_ON_ORIGIN);
  put_on_list(kTrigger, trigger.table, trigger.name, true);
}

bool needs_suspending(bool created, const std::optional<Trigger>& before, const Trigger& now) {
  if (created && OidIsValid(now.parent)) return is_suspended(find_trigger(now.parent));
  if (now.enabled == TRIGGER_FIRES_ALWAYS) return created || !before || before->enabled != TRIGGER_FIRES_ALWAYS;
  return before && before->name != now.name && is_suspended(before);
}

Oid job_table() {
  const Oid table = pg::find_relation({"cron", "job"});
  const Oid extension = OidIsValid(table) ? PG(get_extension_oid("pg_cron", true)) : InvalidOid;
  return OidIsValid(extension) && PG(getExtensionOfObject(RelationRelationId, table)) == extension ? table : InvalidOid;
}

// The dependency lets DROP EXTENSION ddlrepl take the trigger along.
void watch_jobs(Oid jobs) {
  if (OidIsValid(PG(get_trigger_oid(jobs, "ddlrepl_suspend", true)))) return;
  store::require_current();
  const pg::Role superuser(BOOTSTRAP_SUPERUSERID);
  pg::query(
      "CREATE TRIGGER ddlrepl_suspend BEFORE INSERT OR UPDATE OR DELETE ON cron.job FOR EACH ROW "
      "EXECUTE FUNCTION ddlrepl.suspend_job()");
  pg::query("ALTER TRIGGER ddlrepl_suspend ON cron.job DEPENDS ON EXTENSION ddlrepl");
  pg::query("ALTER TABLE cron.job ENABLE REPLICA TRIGGER ddlrepl_suspend");
}

// pg_cron reads its jobs again when a trigger of its own tells it to, and that one does not fire in a replica's
// session.
std::size_t change_jobs(const std::string& sql) {
  pg::Settings settings;
  settings.force("session_replication_role", "origin");
  return pg::query(sql).size();
}

}  // namespace

// The hook runs before the change is visible.
void ReplayedTriggers::note(ObjectAccessType access, const ObjectAddress& object) {
  if (object.classId == TriggerRelationId && seen_.insert(object.objectId).second)
    touched_.push_back(
        {.oid = object.objectId, .created = access == OAT_POST_CREATE, .before = find_trigger(object.objectId)});
}

void ReplayedTriggers::settle() {
  seen_.clear();
  const std::vector<Touched> touched = std::exchange(touched_, {});
  if (touched.empty()) return;
  const pg::FreshSnapshot snapshot;
  for (const auto& [oid, created, before] : touched) {
    const std::optional<Trigger> now = find_trigger(oid);
    const bool suspend = now && needs_suspending(created, before, *now);
    if (before && is_listed(*before)) put_on_list(kTrigger, before->table, before->name, false);
    if (suspend) suspend_trigger(oid, *now);
  }
}

void suspend_arriving_jobs(Oid subscription) {
  if (const Oid jobs = job_table(); OidIsValid(jobs) && following(subscription, jobs).active()) watch_jobs(jobs);
}

SQL_FUNCTION(ddlrepl_suspend_job) {
  const auto* trigger = CALLED_AS_TRIGGER(fcinfo) ? reinterpret_cast<TriggerData*>(fcinfo->context) : nullptr;
  if (trigger == nullptr || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) || !TRIGGER_FIRED_BEFORE(trigger->tg_event) ||
      RelationGetRelid(trigger->tg_relation) != job_table())
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
              .text = "ddlrepl.suspend_job is for rows that arrive in cron.job"});
  HeapTuple row = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple : trigger->tg_trigtuple;
  if (!IsLogicalWorker()) return PointerGetDatum(row);
  TupleDesc columns = RelationGetDescr(trigger->tg_relation);
  const auto text = [&](const char* column) {
    return pg::str(PG(SPI_getvalue(row, columns, SPI_fnumber(columns, column))));
  };
  const bool active = !TRIGGER_FIRED_BY_DELETE(trigger->tg_event) && text("active") == "t";
  put_on_list(kJob, RelationGetRelid(trigger->tg_relation), text("jobid"), active);
  if (!active) return PointerGetDatum(row);
  int column = SPI_fnumber(columns, "active");
  Datum inactive = BoolGetDatum(false);
  bool null = false;
  return PointerGetDatum(PG(heap_modify_tuple_by_cols(row, columns, 1, &column, &inactive, &null)));
}

SQL_FUNCTION(ddlrepl_suspend) {
  store::require_superuser("suspend");
  const store::OwnTablesAccess access;
  const pg::Value tables = PG_ARGISNULL(0) ? pg::Value() : [&] {
    const pg::OwnSettings qualified_names;
    return pg::text_of(PG_GETARG_DATUM(0), REGCLASSARRAYOID);
  }();
  const std::string chosen =
      "(SELECT c.oid FROM pg_class c WHERE relnamespace <> 'ddlrepl'::regnamespace AND ($1 IS NULL OR "
      "ARRAY(SELECT c.oid::regclass UNION SELECT pg_partition_ancestors(c.oid)) && $1::regclass[]))";
  std::size_t count = 0;
  for (const std::string& digits :
       pg::query_column("SELECT oid FROM pg_trigger WHERE tgenabled = 'A' AND tgrelid IN " + chosen, {tables})) {
    const Trigger trigger = find_trigger(pg::to_oid(digits)).value();
    PG(LockRelationOid(trigger.table, ShareRowExclusiveLock));
    suspend_trigger(pg::to_oid(digits), trigger);
    count++;
  }
  if (const Oid jobs = job_table();
      OidIsValid(jobs) && !pg::query("SELECT WHERE 'cron.job'::regclass IN " + chosen, {tables}).empty()) {
    watch_jobs(jobs);
    count += change_jobs(
        "WITH stopped AS (UPDATE cron.job SET active = false WHERE active RETURNING jobid), "
        "listed AS (INSERT INTO ddlrepl.suspended SELECT 'job', 'cron.job', jobid FROM stopped ON CONFLICT DO NOTHING) "
        "TABLE stopped");
  }
  PG_RETURN_INT64(static_cast<int64>(count));
}

SQL_FUNCTION(ddlrepl_resume) {
  store::require_superuser("resume");
  const store::OwnTablesAccess access;
  std::size_t count = 0;
  for (const core::Strings& row : pg::query(
           "SELECT t.oid, tgrelid FROM ddlrepl.suspended JOIN pg_trigger t ON tgrelid = relation AND tgname = name "
           "WHERE kind = 'trigger' AND tgenabled = 'O'")) {
    PG(LockRelationOid(pg::to_oid(row[1]), ShareRowExclusiveLock));
    pg::set_trigger_enabled(pg::to_oid(row[0]), TRIGGER_FIRES_ALWAYS);
    count++;
  }
  if (OidIsValid(job_table())) {
    count += change_jobs(
        "UPDATE cron.job SET active = true FROM ddlrepl.suspended WHERE kind = 'job' AND name = jobid::text RETURNING "
        "jobid");
    if (OidIsValid(PG(get_trigger_oid(job_table(), "ddlrepl_suspend", true))))
      pg::query("DROP TRIGGER ddlrepl_suspend ON cron.job");
  }
  pg::query("DELETE FROM ddlrepl.suspended");
  PG_RETURN_INT64(static_cast<int64>(count));
}

}  // namespace ddlrepl::subscription
