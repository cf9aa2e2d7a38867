#include "cli/follow/outcome_check.hpp"

#include <algorithm>

#include "cli/follow/object_states.hpp"
#include "core/matching.hpp"
#include "core/outcome_text.hpp"

namespace ddlrepl::cli::follow {
namespace {

class ThisSubscriber : public core::Subscriber {
 public:
  ThisSubscriber(const std::map<std::string, PresentObject>& present, Workplace& place)
      : present_(present), place_(place) {}

  // All of a new object counts as changed, so that what it has only here is a difference too.
  std::optional<core::ObjectOutcome> look_up(const core::ObjectOutcome& wanted) const override {
    if (!present_.contains(wanted.label())) return std::nullopt;
    core::ObjectOutcome object = present_.at(wanted.label()).state;
    if (!wanted.created) return object;
    std::swap(object.state.changed, object.state.kept);
    for (auto& column : object.columns) std::swap(column.second.changed, column.second.kept);
    return object;
  }

  std::string role_for(const std::string& role) const override { return place_.names.names.role(role); }
  Strings publishers_roles() const override { return place_.publisher.column("SELECT rolname FROM pg_roles"); }

 private:
  const std::map<std::string, PresentObject>& present_;
  Workplace& place_;
};

bool is_generated(const core::State& column) {
  return column.changed.contains("generation") || (column.kept.contains("generation") && !column.changed.empty());
}

}  // namespace

OutcomeCheck::OutcomeCheck(Workplace& place, const core::Event& event)
    : place_(place), event_(event), words_(event.ddl_text), new_objects_(place.target) {
  const bool may_drop = words_.are(0, "drop") || (words_.are(0, "alter") && words_.has("drop"));
  if (may_drop && (words_.has("cascade") || words_.are(1, "owned"))) dropped_.emplace(place.target, event);
}

void OutcomeCheck::rename(const LocalObject& actual, const core::Object& wanted) {
  const std::string head = place_.target.value(R"(
    SELECT format('ALTER TABLE %s RENAME', oid::regclass) FROM pg_class WHERE (tableoid, oid) = ($1, $2) AND relname <> $3
    UNION ALL
    SELECT format('ALTER STATISTICS %s.%I RENAME', stxnamespace::regnamespace, stxname) FROM pg_statistic_ext
    WHERE (tableoid, oid) = ($1, $2) AND stxname <> $3
    UNION ALL
    SELECT format('ALTER %s RENAME CONSTRAINT %I',
                  CASE conrelid WHEN 0 THEN 'DOMAIN ' || contypid::regtype ELSE 'TABLE ' || conrelid::regclass END, conname)
    FROM pg_constraint WHERE (tableoid, oid) = ($1, $2) AND conname <> $3 AND (coninhcount = 0 OR conindid <> 0))",
                                               {actual.address.catalog, actual.address.oid, wanted.name});
  // An index takes its constraint along, and an inherited constraint follows its parent's.
  if (head.empty()) return;
  try {
    place_.target.direct().query(head + " TO " + quoted_name(wanted.name));
  } catch (const CommandFailure& failure) {
    Problem problem = failure.first();
    problem.hint = "The publisher chose that name for a new " + wanted.type + ".  Rename what has it here.";
    fail(problem);
  }
}

void OutcomeCheck::respell_names() {
  if (!event_.context.extensions().by_name.empty()) return;
  created_ = describe_objects(place_.target, new_objects_.list());
  std::vector<core::Object> actual;
  for (const LocalObject& one : created_) actual.push_back(one.object);
  for (const core::Mismatch& mismatch : core::mismatches(event_.context.objects(), actual)) {
    const core::Object& wanted = event_.context.objects()[mismatch.expected];
    if (mismatch.actual && wanted.type != "partition constraint") rename(created_[*mismatch.actual], wanted);
  }
}

void OutcomeCheck::compare() {
  const auto& change = std::get<core::SchemaChange>(event_.context.body);
  if (!change.outcome) return;
  core::Outcome there = *change.outcome;
  std::map<std::string, PresentObject> present = read_present_objects(place_.target, there);
  std::set<Address> matched;
  for (core::ObjectOutcome& object : there.objects) {
    sort_dependencies(object.state);
    const auto found = present.find(object.label());
    if (found == present.end()) continue;
    const LocalObject& local = found->second.local;
    matched.insert(local.address);
    // The functions that construct a range belong to the role that initdb has made, whoever creates the type.
    if (local.catalog == "pg_proc" && words_.are(0, "create type"))
      for (core::Properties* properties : {&object.state.changed, &found->second.state.state.kept})
        properties->erase(core::property::kOwner);
    if (local.catalog == "pg_proc") functions_.push_back(local.address.oid);
    if (object.gains_writer() ||
        std::ranges::any_of(object.columns, [](const auto& column) { return is_generated(column.second); }))
      generating_tables_.push_back(local.address.oid);
  }
  std::set<std::string> absent;
  for (const core::ObjectOutcome& object : there.objects)
    if (object.created && !present.contains(object.label())) absent.insert(object.label());
  // An object may belong to a partition that rightly is not here.
  for (const core::Object& object : change.objects)
    if (absent.contains(object.type + ' ' + object.identity) &&
        (object.table.empty() || &object == &change.objects.front() ||
         !place_.target.value("SELECT to_regclass($1)", {quoted_name({object.schema, object.table})}).empty()))
      stop({.text = "replay did not create " + object.type + ' ' + object.identity,
            .hint = "Compare the two sides with ddlrepl diff."});

  // A change of type makes the indexes and constraints of the column again, this subscriber's own too.
  const bool remakes = words_.are(0, "alter") && (words_.has("type") || words_.has("drop") || words_.has("expression"));
  core::Outcome here{.server_major = place_.target.major(), .dropped = dropped_ ? dropped_->labels() : Strings()};
  for (const LocalObject& one : created_) {
    std::erase(here.dropped, one.object.type + ' ' + one.object.identity);
    if (!matched.contains(one.address) && !one.is_implied && !one.is_inherited && !remakes)
      here.objects.push_back({.type = one.object.type, .identity = one.object.identity, .created = true});
  }
  const auto differences = core::compare(there, here, ThisSubscriber(present, place_));
  if (differences.empty()) return;
  const core::OutcomeReport report = core::report_on(differences, event_.id);
  stop({.text = report.text, .hint = report.hint, .detail = report.detail});
}

}  // namespace ddlrepl::cli::follow
