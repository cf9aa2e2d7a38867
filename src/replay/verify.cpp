#include "replay/verify.hpp"

#include "catalog/changes.hpp"
#include "catalog/definition.hpp"
#include "catalog/object_definition.hpp"
#include "catalog/objects.hpp"
#include "core/comparer.hpp"
#include "core/matching.hpp"
#include "core/printed_sql.hpp"
#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/operations.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "catalog/pg_statistic_ext.h"
}

namespace ddlrepl::replay {
namespace {

using core::Action;

std::string label(const core::Object& object) { return object.type + ' ' + object.identity; }

bool is_relation_type(const core::Object& object) {
  return !object.table.empty() &&
         (object.type.find("table") != std::string::npos || object.type == "index" ||
          object.type == "partitioned index" || object.type == "materialized view" || object.type == "sequence") &&
         object.type != "table constraint";
}

Oid relation_of(const core::Object& object) {
  return pg::find_relation({object.schema, object.name.empty() ? object.table : object.name});
}

void rename_to(const ObjectAddress& address, const core::Object& actual, const core::Object& wanted) {
  std::string head = address.classId == StatisticExtRelationId ? "ALTER STATISTICS " + actual.identity + " RENAME"
                                                               : "ALTER TABLE " + actual.identity + " RENAME";
  if (address.classId == ConstraintRelationId) {
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, address.objectId);
    if (wanted.name == NameStr(constraint->conname)) return;  // its index has taken it along
    head = (OidIsValid(constraint->conrelid)
                ? "ALTER TABLE " + pg::qualified({actual.schema, actual.table})
                : "ALTER DOMAIN " + pg::str(PG(format_type_be_qualified(constraint->contypid)))) +
           " RENAME CONSTRAINT " + pg::identifier(NameStr(constraint->conname));
    if (constraint->coninhcount > 0 && !OidIsValid(constraint->conindid)) return;  // it follows its parent's
  } else if (pg::is_relation(address) && wanted.name == PG(get_rel_name(address.objectId))) {
    return;
  }
  const pg::Role owner(subscription::my_subscription().owner);
  try {
    pg::query(head + " TO " + pg::identifier(wanted.name));
  } catch (pg::Error& error) {
    error.set_hint("The publisher chose that name for a new " + wanted.type + ".  Rename what has it here.");
    throw;
  }
}

// An object that replay did not create may be here all the same, or belong to a table that rightly is not.
bool may_be_absent(const core::Context& context, const core::Object& object) {
  if (object.type == "partition constraint") return true;
  if (object.type == "not-null constraint") return pg::compat::kMajor < 18;
  // Before 15, the copies of a trigger on a table's partitions are internal, and so are not among what was created.
  if (object.type == "trigger" && pg::compat::kMajor < 15 && &object != &context.objects().front()) return true;
  if (!object.table.empty() && &object != &context.objects().front() &&
      !OidIsValid(pg::find_relation({object.schema, object.table})))
    return true;
  return false;
}

// ATTACH PARTITION makes an index, unless it finds a like one. The two nodes need not agree on that.
bool is_index_of_attached_partition(const core::Context& context, const core::Object& object) {
  const core::Object& first = context.objects().front();
  return object.type == "index" && first.action == Action::changed && first.shape.empty() &&
         object.table != first.table;
}

void check_shape(const core::Object& object) {
  const Oid relation = relation_of(object);
  const std::string here = OidIsValid(relation) ? catalog::shape_of(relation) : "";
  if (!core::Comparer{pg::compat::kMajor, pg::compat::kMajor}.agree("definition", object.shape, here))
    pg::fail({.sqlstate = ERRCODE_INVALID_TABLE_DEFINITION,
              .text = label(object) + " exists on this subscriber with another definition",
              .hint = "Drop it here, or make it like the publisher's.",
              .detail = "Publisher: " + object.shape + "\nSubscriber: " + here});
}

}  // namespace

void check_schemas(const core::Event& event) {
  const core::Context& context = event.context;
  core::Strings used = std::get<core::SchemaChange>(context.body).needed_schemas;
  if (!context.objects().empty() && context.objects().front().type != "schema")
    used.push_back(context.objects().front().schema);
  for (const std::string& schema : pg::split_identifiers(event.search_path))
    if (core::contains(used, schema) && !OidIsValid(pg::find_schema(schema)))
      pg::fail({.sqlstate = ERRCODE_UNDEFINED_SCHEMA,
                .text = "schema " + pg::quoted(schema) + " does not exist on this subscriber",
                .hint = "Create the schema, with what the statement needs in it."});
}

std::string check_targets(Node* tree, const core::Context& context) {
  std::map<std::string, const core::Object*> expected;
  for (const core::Object& object : context.objects())
    if (object.action != Action::created) expected[object.identity] = &object;
  if (expected.empty()) return "";
  const std::string first = label(*expected.begin()->second);
  std::set<std::string> found;
  const auto named = statements::named_objects(tree);
  for (const ObjectAddress& address : named) {
    if (!OidIsValid(address.objectId)) continue;
    const core::Object here = catalog::describe(address, {}, Action::changed);
    if (expected.count(here.identity) == 0)
      pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
                .text = "the statement names " + label(here) + " here, but " + first + " on the publisher",
                .hint = "Create the missing object, or rename the one that hides it."});
    found.insert(here.identity);
  }
  for (const auto& [identity, object] : expected)
    if (!named.empty() && object->action == Action::changed && found.count(identity) == 0) return label(*object);
  return "";
}

void check_created(const core::Context& context, const std::vector<ObjectAddress>& created) {
  std::vector<ObjectAddress> addresses;
  std::vector<core::Object> actual;
  std::set<std::pair<Oid, Oid>> seen;
  const bool script = !context.extensions().by_name.empty();
  for (const ObjectAddress& address : created) {
    if (script || address.objectSubId != 0 || !seen.emplace(address.classId, address.objectId).second) continue;
    if (const auto place = catalog::place_of(address)) {
      addresses.push_back(address);
      actual.push_back(catalog::describe(address, *place, Action::created));
    }
  }
  for (const core::Mismatch& mismatch :
       script ? std::vector<core::Mismatch>() : core::mismatches(context.objects(), actual)) {
    const core::Object& wanted = context.objects()[mismatch.expected];
    if (mismatch.actual && wanted.type != "partition constraint") {
      rename_to(addresses[*mismatch.actual], actual[*mismatch.actual], wanted);
    } else if (actual.empty() && !is_index_of_attached_partition(context, wanted) &&
               (!is_relation_type(context.objects().front()) || OidIsValid(relation_of(context.objects().front())))) {
      continue;  // IF NOT EXISTS found it here; its shape is compared below
    } else if (!may_be_absent(context, wanted) &&
               !(is_relation_type(wanted) && OidIsValid(relation_of(wanted)) && wanted.name.empty())) {
      pg::fail({.sqlstate = ERRCODE_INVALID_OBJECT_DEFINITION,
                .text = "replay did not create " + label(wanted),
                .hint = "Compare the two sides with ddlrepl diff.",
                .detail = actual.empty() ? "" : "It created " + label(actual.front()) + "."});
    }
  }
  for (const core::Object& object : context.objects())
    if (!object.shape.empty() && seen.count({RelationRelationId, relation_of(object)}) == 0 && actual.empty())
      check_shape(object);
}

bool is_already_defined(const core::TableUpdate& update) {
  const core::ObjectOutcome& wanted = update.defines.value();
  const std::optional<ObjectAddress> object = catalog::find_object(wanted);
  if (!object || !OidIsValid(object->objectId)) {
    if (!update.steps.empty()) return false;
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = wanted.label() + " is entering the subscription, and does not exist on this subscriber",
              .hint = "Create it as the publisher has it.  ddlrepl cannot write the definition of such an object."});
  }
  const core::Strings here = catalog::define_object(*object);
  if (update.steps.empty() || (!here.empty() && core::same_sql(update.steps.front().sql, here.front()))) return true;
  pg::fail({.sqlstate = ERRCODE_DUPLICATE_OBJECT,
            .text = wanted.label() + " is entering the subscription, and differs from the publisher's",
            .hint = "Drop it here, and it will be created.  To keep it as it is, skip the event.",
            .detail = "The publisher has: " + update.steps.front().sql});
}

// Another major version of the server comes with other versions of its extensions.
void check_extensions(const core::Context& context) {
  if (context.extensions().server_major != pg::compat::kMajor) return;
  for (const auto& [name, version] : context.extensions().by_name) {
    const auto here = pg::query_column("SELECT extversion FROM pg_extension WHERE extname = $1::name", {name});
    if (here != core::Strings{version})
      pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                .text = "extension " + pg::quoted(name) + " has version " + pg::quoted(version) +
                        " on the publisher, but " + (here.empty() ? "none" : pg::quoted(here[0])) + " here",
                .hint = "Install the same version of its files."});
  }
}

}  // namespace ddlrepl::replay
