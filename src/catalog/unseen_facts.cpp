#include "catalog/unseen_facts.hpp"

#include "catalog/definition.hpp"
#include "catalog/outbox.hpp"
#include "catalog/subjects.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_description.h"
#include "catalog/pg_event_trigger.h"
#include "commands/comment.h"
#include "commands/tablespace.h"
}

namespace ddlrepl::catalog {
namespace {

using Kind = UnseenFact::Kind;

bool is_users_index(const FormData_pg_class* index) {
  return index != nullptr && index->relkind == RELKIND_INDEX && index->oid >= FirstNormalObjectId &&
         index->relpersistence != RELPERSISTENCE_TEMP && index->relnamespace != PG_TOAST_NAMESPACE;
}

bool is_bare(const FormData_pg_class* relation) {
  return relation != nullptr && (relation->relkind == RELKIND_RELATION || relation->relkind == RELKIND_MATVIEW) &&
         relation->oid >= FirstNormalObjectId && relation->relpersistence != RELPERSISTENCE_TEMP &&
         relation->relreplident == REPLICA_IDENTITY_DEFAULT && !relation->relhasindex && !relation->relispartition &&
         !store::is_own_schema(relation->relnamespace);
}

void add_fact(UnseenFacts& facts, Kind kind, Oid index) {
  const auto* row = pg::cached<Form_pg_class>(RELOID, index);
  if (!is_users_index(row)) return;
  facts[{kind, PG(IndexGetRelation(index, true)), NameStr(row->relname)}] = {
      kind == Kind::tablespace ? std::to_string(row->reltablespace) : "yes"};
}

bool has_own_row(Oid catalog, Oid index, const std::vector<pg::Key>& keys) {
  const pg::OpenRelation open(catalog, AccessShareLock);
  pg::Scan scan(open, index, keys, nullptr);
  HeapTuple row = scan.next();
  return row != nullptr && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
}

// Making it anew is right whatever a subscriber has of it.
constexpr const char* kEventTriggerSteps = R"(
  SELECT unnest(ARRAY[
    format('DROP EVENT TRIGGER IF EXISTS %I', evtname),
    format('CREATE EVENT TRIGGER %I ON %I%s EXECUTE FUNCTION %s', evtname, evtevent,
           (SELECT ' WHEN TAG IN (' || string_agg(quote_literal(tag), ', ') || ')' FROM unnest(evttags) tag),
           evtfoid::regprocedure),
    format('ALTER EVENT TRIGGER %I %s', evtname, CASE evtenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA'
                                                                 WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE' END),
    format('ALTER EVENT TRIGGER %I OWNER TO %s', evtname, evtowner::regrole),
    format('COMMENT ON EVENT TRIGGER %I IS %L', evtname, obj_description(oid, 'pg_event_trigger'))])
  FROM pg_event_trigger WHERE oid = $1::oid)";

void send_steps(const char* tag, const core::Strings& steps, Oid author, const core::PublicationNames& audience,
                const Publications& publications) {
  core::Event event = start_event(tag, core::join(steps, "; "));
  event.role_name = pg::role_name(author);
  event.context.publications = audience;
  event.context.body = core::SchemaChange{.steps = qualified_steps(steps)};
  send(event, publications);
}

bool send_event_trigger(Oid trigger, const core::Strings& before, const core::Strings& now,
                        const Publications& publications) {
  core::Strings steps;
  if (!before.empty()) steps.push_back("DROP EVENT TRIGGER IF EXISTS " + pg::identifier(before.front()));
  if (!now.empty()) core::add_all(steps, pg::query_column(kEventTriggerSteps, {std::to_string(trigger)}));
  core::PublicationNames audience;
  for (const Publication& publication : publications)
    if (publication.captures && publication.in_scope({})) audience.push_back(publication.name);
  const auto* row = pg::cached<Form_pg_event_trigger>(EVENTTRIGGEROID, trigger);
  send_steps(now.empty() ? "DROP EVENT TRIGGER" : "CREATE EVENT TRIGGER", steps,
             row == nullptr ? store::extension_owner() : row->evtowner, audience, publications);
  return true;
}

// Its rows have gone by already, so a statement is sent that changes nothing, and stops a subscriber that lacks it.
// A relation also becomes bare when a vacuum finds its last index gone, and subscribers have that one.
bool require_on_subscribers(Oid relation, const Publications& publications) {
  if (!PG(ConditionalLockRelationOid(relation, AccessShareLock))) return false;
  const auto* row = pg::cached<Form_pg_class>(RELOID, relation);
  if (row == nullptr) return true;
  send_steps("ALTER TABLE",
             {"/* EXPLAIN ANALYZE has made this relation in a session without ddlrepl. */ ALTER TABLE " +
              pg::qualified(pg::name_of(relation)) + " SET WITHOUT CLUSTER"},
             row->relowner, subject_for(pg::relation_address(relation), core::Action::changed, publications).audience,
             publications);
  return true;
}

}  // namespace

UnseenFacts read_relation_facts() {
  UnseenFacts facts;
  const pg::OpenRelation indexes(IndexRelationId, AccessShareLock);
  for (pg::Scan scan(indexes, InvalidOid, {{Anum_pg_index_indisvalid, F_BOOLEQ, BoolGetDatum(false)}}, nullptr);
       HeapTuple row = scan.next();)
    add_fact(facts, Kind::invalid, pg::form<Form_pg_index>(row)->indexrelid);
  for (pg::Scan scan(indexes, InvalidOid, {{Anum_pg_index_indisclustered, F_BOOLEQ, BoolGetDatum(true)}}, nullptr);
       HeapTuple row = scan.next();)
    add_fact(facts, Kind::clustered, pg::form<Form_pg_index>(row)->indexrelid);
  const pg::OpenRelation classes(RelationRelationId, AccessShareLock);
  for (pg::Scan scan(classes, InvalidOid, {}, nullptr); HeapTuple row = scan.next();) {
    const auto* relation = pg::form<Form_pg_class>(row);
    if (OidIsValid(relation->reltablespace) && is_users_index(relation))
      add_fact(facts, Kind::tablespace, relation->oid);
    if (is_bare(relation)) facts[{Kind::bare, relation->oid}] = {"yes"};
  }
  return facts;
}

UnseenFacts read_event_trigger_facts() {
  UnseenFacts facts;
  const pg::OpenRelation catalog(EventTriggerRelationId, AccessShareLock);
  for (pg::Scan scan(catalog, InvalidOid, {}, nullptr); HeapTuple row = scan.next();) {
    const auto* trigger = pg::form<Form_pg_event_trigger>(row);
    if (store::is_own_schema(PG(get_func_namespace(trigger->evtfoid)))) continue;
    facts[{Kind::event_trigger, trigger->oid}] = {NameStr(trigger->evtname), std::string(1, trigger->evtenabled),
                                                  std::to_string(trigger->evtowner),
                                                  pg::str(PG(GetComment(trigger->oid, EventTriggerRelationId, 0)))};
  }
  return facts;
}

bool has_relation_fact(Oid relation) {
  const auto* row = pg::cached<Form_pg_class>(RELOID, relation);
  if (!is_users_index(row)) return is_bare(row);
  const auto* index = pg::cached<Form_pg_index>(INDEXRELID, relation);
  return index != nullptr && (!index->indisvalid || index->indisclustered || OidIsValid(row->reltablespace));
}

Oid relation_of(const UnseenFact& fact) {
  if (fact.kind == Kind::bare)
    return is_bare(pg::cached<Form_pg_class>(RELOID, fact.object)) ? fact.object : InvalidOid;
  const Oid index = PG(get_relname_relid(fact.index.c_str(), get_rel_namespace(fact.object)));
  return OidIsValid(index) && PG(IndexGetRelation(index, true)) == fact.object ? index : InvalidOid;
}

bool is_own_change(const UnseenFact& fact) {
  if (fact.kind == Kind::event_trigger)
    return has_own_row(EventTriggerRelationId, EventTriggerOidIndexId,
                       {{Anum_pg_event_trigger_oid, F_OIDEQ, fact.object}}) ||
           has_own_row(DescriptionRelationId, DescriptionObjIndexId,
                       {{Anum_pg_description_objoid, F_OIDEQ, fact.object},
                        {Anum_pg_description_classoid, F_OIDEQ, EventTriggerRelationId}});
  const Oid relation = relation_of(fact);
  return has_own_row(IndexRelationId, IndexRelidIndexId, {{Anum_pg_index_indexrelid, F_OIDEQ, relation}}) ||
         has_own_row(RelationRelationId, ClassOidIndexId, {{Anum_pg_class_oid, F_OIDEQ, relation}});
}

bool send_fact(const UnseenFact& fact, const core::Strings& before, const core::Strings& now,
               const Publications& publications) {
  if (fact.kind == Kind::event_trigger) return send_event_trigger(fact.object, before, now, publications);
  if (fact.kind == Kind::bare) return require_on_subscribers(fact.object, publications);
  // Subscribers never get an invalid index, and marking one index takes the mark from the table's others.
  if (fact.kind == (now.empty() ? Kind::clustered : Kind::invalid)) return true;
  const Oid index = relation_of(fact);
  if (!OidIsValid(index)) return true;
  // These locks keep the event ahead of one that drops or renames either.
  if (!PG(ConditionalLockRelationOid(fact.object, AccessShareLock)) ||
      !PG(ConditionalLockRelationOid(index, ShareUpdateExclusiveLock)) || relation_of(fact) != index)
    return false;
  const auto* row = pg::cached<Form_pg_class>(RELOID, index);
  const core::PublicationNames audience =
      subject_for(pg::relation_address(index), core::Action::changed, publications).audience;
  if (fact.kind == Kind::invalid) {
    send_steps("CREATE INDEX", {index_if_missing(index)}, row->relowner, audience, publications);
  } else if (fact.kind == Kind::clustered) {
    send_steps("ALTER TABLE",
               {"ALTER TABLE " + pg::qualified(pg::name_of(fact.object)) + " CLUSTER ON " + pg::identifier(fact.index)},
               row->relowner, audience, publications);
  } else {
    const Oid tablespace = OidIsValid(row->reltablespace) ? row->reltablespace : MyDatabaseTableSpace;
    send_steps("ALTER INDEX",
               {"ALTER INDEX " + pg::qualified(pg::name_of(index)) + " SET TABLESPACE " +
                pg::identifier(PG(get_tablespace_name(tablespace)))},
               row->relowner, audience, publications);
  }
  return true;
}

std::string index_if_missing(Oid index) {
  const std::string definition = shape_of(index);
  const core::Tokens tokens = pg::scan(definition);
  const std::size_t at = tokens.at(core::find_word(tokens, "index")).span.end;
  return core::edited(definition, {{{at, at}, " IF NOT EXISTS"}});
}

}  // namespace ddlrepl::catalog
