#include "replay/outcome.hpp"

#include "core/outcome_text.hpp"
#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "statements/watch.hpp"
#include "subscription/publisher.hpp"

namespace ddlrepl::replay {
namespace {

class ThisSubscriber : public core::Subscriber {
 public:
  explicit ThisSubscriber(const Mappings& mappings) : mappings_(mappings) {}

  std::optional<core::ObjectOutcome> look_up(const core::ObjectOutcome& wanted) const override {
    return catalog::present_state(wanted);
  }

  std::string role_for(const std::string& role) const override { return mappings_.role(role); }

  core::Strings publishers_roles() const override {
    core::Strings roles;
    for (const core::Strings& row :
         subscription::Publisher(subscription::my_subscription()).query("SELECT rolname::text FROM pg_roles", 1))
      roles.push_back(row[0]);
    return roles;
  }

 private:
  const Mappings& mappings_;
};

using Differences = std::vector<core::OutcomeDifference>;

// Whether a column of this name may be one that the DBA has added to a table.
bool may_be_own_column(const std::string& name) {
  return !pg::query(R"(
    SELECT FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE attname = $1::name AND c.oid >= 16384 AND relkind IN ('r', 'p', 'f')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e')))",
                    {name})
              .empty();
}

// A * that the publisher could not spell out may take in more columns of a catalog here.
void add_surplus_columns(const core::ObjectOutcome& there, const core::Outcome& here, Differences& differences) {
  const auto view = std::ranges::find(here.objects, there.label(), &core::ObjectOutcome::label);
  if (view == here.objects.end()) return;
  for (const auto& [name, state] : view->columns)
    if (!there.columns.contains(name) && state.changed.contains("type") && !may_be_own_column(name))
      differences.push_back(
          {.object = there.label(), .property = "column " + pg::quoted(name), .here = state.changed.at("type")});
}

void allow_for_versions(const core::Outcome& there, const core::Outcome& here, Differences& differences) {
  for (const core::ObjectOutcome& object : there.objects) {
    if (object.type.ends_with("view")) add_surplus_columns(object, here, differences);
    if (object.type != "table" || object.names.size() != 2 || differences.empty()) continue;
    // It means nothing that a partitioned table is unlogged, and from PostgreSQL 18 on it cannot be.
    const Oid table = pg::find_relation({object.names[0], object.names[1]});
    if (PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE)
      std::erase_if(differences,
                    [&](const auto& one) { return one.object == object.label() && one.property == "persistence"; });
  }
}

}  // namespace

bool is_like_new_relation(Oid model, const core::Event& event, const Mappings& mappings) {
  core::Outcome expected = event.context.as<core::SchemaChange>()->outcome.value_or(core::Outcome());
  const core::QualifiedName name = pg::name_of(model);
  for (core::ObjectOutcome& object : expected.objects)
    if (object.created) object.names = {name.schema, name.name};
  return core::compare(expected, {.server_major = pg::compat::kMajor}, ThisSubscriber(mappings)).empty();
}

void OutcomeCheck::before_command(Node* tree) { statements::watch_changes(tree, changes_); }

void OutcomeCheck::note(ObjectAccessType access, const ObjectAddress& object) {
  if (access == OAT_POST_CREATE) catalog::add_created(created_, object);
  changes_.note(access, object);
}

void OutcomeCheck::check(const core::Event& event, const Mappings& mappings) const {
  const auto* change = event.context.as<core::SchemaChange>();
  if (change == nullptr || !change->outcome) return;
  core::Outcome here = changes_.to_compare(catalog::subjects_for(created_, core::Action::created, {}), [](Oid table) {
    return subscription::following(subscription::my_subscription().oid, table).active();
  });
  std::optional<core::Outcome> aligned;
  if (const auto align = dialect::current().align_outcomes; align != nullptr && event.dialect == core::Dialect::tds)
    align(event, aligned.emplace(*change->outcome), here);
  Differences differences = core::compare(aligned ? *aligned : *change->outcome, here, ThisSubscriber(mappings));
  if (change->outcome->server_major != here.server_major) allow_for_versions(*change->outcome, here, differences);
  if (differences.empty()) return;

  const core::OutcomeReport report = core::report_on(differences, event.id);
  const bool destroys = differences.front().kind == core::OutcomeDifference::Kind::destroyed;
  pg::fail({.sqlstate = destroys ? ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST : ERRCODE_INVALID_OBJECT_DEFINITION,
            .text = report.text,
            .hint = report.hint,
            .detail = report.detail});
}

}  // namespace ddlrepl::replay
