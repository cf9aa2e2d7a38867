#include "core/outcome.hpp"

#include <algorithm>
#include <set>

#include "core/comparer.hpp"

namespace ddlrepl::core {
namespace {

std::string value_in(const State& state, const std::string& name) {
  for (const Properties* properties : {&state.changed, &state.kept})
    if (const auto found = properties->find(name); found != properties->end()) return found->second;
  return "";
}

const Privilege* find_privilege(const std::vector<Privilege>& privileges, const Privilege& wanted) {
  const auto found =
      std::find_if(privileges.begin(), privileges.end(), [&](const Privilege& one) { return one.is_same_as(wanted); });
  return found == privileges.end() ? nullptr : &*found;
}

std::string column_label(const std::string& name, const ObjectOutcome& table) {
  return "column \"" + name + "\" of " + table.label();
}

const char* words_for(Held held, Held other) {
  if (held == Held::as_built_in) return other == Held::revoked ? "granted" : "not granted";
  return held == Held::granted ? "granted" : held == Held::grantable ? "granted with grant option" : "not granted";
}

class Comparison {
 public:
  Comparison(const Comparer& comparer, const Subscriber& subscriber) : comparer_(comparer), subscriber_(subscriber) {}

  void doubt_privileges() {
    for (const std::string& role : subscriber_.publishers_roles()) doubted_grantees_.insert(role_for(role));
  }

  // `here` is null if replay has not touched the object.
  void compare_object(const ObjectOutcome& there, const ObjectOutcome* here) {
    const bool lacks_columns =
        here == nullptr || std::any_of(there.columns.begin(), there.columns.end(),
                                       [&](const auto& column) { return !here->columns.contains(column.first); });
    const std::optional<ObjectOutcome> present = lacks_columns ? subscriber_.look_up(there) : std::nullopt;
    // An absent object may be outside this subscriber's scope. Other checks find those that should be here.
    if (here == nullptr && !present) return;
    const ObjectOutcome& object = here != nullptr ? *here : *present;
    is_new_ = there.created;
    owners_ = {role_for(value_in(there.state, property::kOwner)), value_in(object.state, property::kOwner)};
    compare_state(there.label(), there.state, object.state);
    for (const auto& [name, state] : there.columns) {
      const std::string label = column_label(name, there);
      if (object.columns.contains(name))
        compare_state(label, state, object.columns.at(name));
      else if (present && present->columns.contains(name))
        compare_state(label, state, present->columns.at(name));
      else if (!state.changed.empty())
        differences.push_back(
            {.object = there.label(), .property = "column \"" + name + '"', .there = value_in(state, "type")});
    }
  }

  std::vector<OutcomeDifference> differences;

 private:
  std::string role_for(const std::string& role) const {
    return role.empty() || role == "public" ? role : subscriber_.role_for(role);
  }

  void compare_state(const std::string& label, const State& there, const State& here) {
    Properties changed = there.changed;
    changed.insert(here.changed.begin(), here.changed.end());
    for (const auto& entry : changed) {
      const std::string& name = entry.first;
      const std::string theirs = value_in(there, name);
      // A DBA may have added these to the column, or to the one that a new table inherits.
      if (theirs.empty() && (name == property::kDefault || (name == property::kNullability && is_new_))) continue;
      const std::string ours = value_in(here, name);
      if (!comparer_.agree(name, name == property::kOwner ? role_for(theirs) : theirs, ours))
        differences.push_back({.object = label, .property = name, .there = theirs, .here = ours});
    }
    std::vector<Privilege> expected = there.privileges;
    for (Privilege& privilege : expected) {
      privilege.grantee = role_for(privilege.grantee);
      privilege.grantor = role_for(privilege.grantor);
    }
    for (const Privilege& theirs : expected) {
      const Privilege* ours = find_privilege(here.privileges, theirs);
      if (theirs.changed || (ours != nullptr && ours->changed))
        compare_privilege(label, theirs, theirs.held, ours == nullptr ? Held::as_built_in : ours->held);
    }
    // A new object also gets the default privileges that this node's DBA has set.
    for (const Privilege& ours : here.privileges)
      if (((ours.changed && !is_new_) || doubted_grantees_.contains(ours.grantee)) &&
          find_privilege(expected, ours) == nullptr)
        compare_privilege(label, ours, Held::as_built_in, ours.held);
  }

  void compare_privilege(const std::string& label, const Privilege& privilege, Held there, Held here) {
    // A grant leaves a grant option that the DBA has given.
    if (there == here || (there == Held::granted && here == Held::grantable)) return;
    if (privilege.name == "MAINTAIN" &&
        std::min(comparer_.publisher_major, comparer_.subscriber_major) < kFirstMajorWithMaintain)
      return;
    // Owners hold all privileges, and the nodes may rightly differ in who that is, as they do for the schema public.
    if (!privilege.grantee.empty() && contains(owners_, privilege.grantee)) return;
    const std::string holder = privilege.grantee.empty() ? "its owner" : privilege.grantee;
    differences.push_back({.object = label,
                           .property = "privilege " + privilege.name + " for " + holder +
                                       (privilege.grantor.empty() ? "" : " from " + privilege.grantor),
                           .there = words_for(there, here),
                           .here = words_for(here, there)});
  }

  Comparer comparer_;
  const Subscriber& subscriber_;
  std::set<std::string> doubted_grantees_;
  bool is_new_ = false;  // of the object that is being compared
  Strings owners_;       // likewise
};

}  // namespace

bool ObjectOutcome::gains_writer() const {
  const auto has_new_writer = [](const State& one) {
    return std::ranges::any_of(one.privileges, [](const Privilege& privilege) {
      return privilege.changed && (privilege.held == Held::granted || privilege.held == Held::grantable) &&
             (privilege.name == "INSERT" || privilege.name == "UPDATE");
    });
  };
  return has_new_writer(state) ||
         std::ranges::any_of(columns, [&](const auto& column) { return has_new_writer(column.second); });
}

State mark_changes(const State& before, State after) {
  for (const auto& entry : before.changed) after.changed.try_emplace(entry.first);
  State result;
  for (auto& [name, value] : after.changed)
    (value == value_in(before, name) ? result.kept : result.changed)[name] = std::move(value);
  result.privileges = std::move(after.privileges);
  for (Privilege& privilege : result.privileges) {
    const Privilege* earlier = find_privilege(before.privileges, privilege);
    privilege.changed = earlier == nullptr || earlier->held != privilege.held;
  }
  for (const Privilege& earlier : before.privileges)
    if (find_privilege(result.privileges, earlier) == nullptr)
      result.privileges.push_back(
          {.name = earlier.name, .grantee = earlier.grantee, .grantor = earlier.grantor, .changed = true});
  return result;
}

std::vector<OutcomeDifference> compare(const Outcome& there, const Outcome& here, const Subscriber& subscriber) {
  const Comparer comparer{there.server_major, here.server_major, true};
  const auto key = [&](const std::string& label) { return comparer.shared_spelling(label); };
  std::map<std::string, const ObjectOutcome*> unmatched;
  for (const ObjectOutcome& object : here.objects) unmatched[key(object.label())] = &object;

  Comparison comparison(comparer, subscriber);
  if (there.may_have_lost_privileges) comparison.doubt_privileges();
  for (const ObjectOutcome& object : there.objects) {
    // An account of what replay has changed lacks the privileges that it has left alone.
    const auto match = unmatched.extract(key(object.label()));
    comparison.compare_object(object, match.empty() || there.may_have_lost_privileges ? nullptr : match.mapped());
  }
  std::vector<OutcomeDifference> differences = std::move(comparison.differences);

  for (const auto& entry : unmatched) {
    const ObjectOutcome& object = *entry.second;
    if (there.partial || object.may_be_own) continue;
    if (object.created) {
      differences.push_back({.kind = OutcomeDifference::Kind::surplus, .object = object.label()});
      continue;
    }
    // Major versions differ in which changes they report, so between them the publisher's silence counts for little.
    const auto add = [&](const std::string& label, const State& state) {
      for (const auto& [name, value] : state.changed)
        if (there.server_major == here.server_major || name == property::kNullability)
          differences.push_back({.object = label, .property = name, .there = "unchanged", .here = value});
    };
    add(object.label(), object.state);
    for (const auto& column : object.columns) add(column_label(column.first, object), column.second);
  }

  std::set<std::string> dropped_there;
  for (const std::string& label : there.dropped) dropped_there.insert(key(label));
  for (const std::string& label : here.dropped)
    if (!dropped_there.contains(key(label)))
      differences.push_back({.kind = OutcomeDifference::Kind::destroyed, .object = label});
  return differences;
}

}  // namespace ddlrepl::core
