#include "core/role_facts.hpp"

#include <algorithm>
#include <set>

namespace ddlrepl::core {
namespace {

using Kind = RoleFact::Kind;
using Value = std::optional<std::string>;

bool has_option(const Value& options, char option) { return options && options->find(option) != std::string::npos; }

// All grants of a role to a member, taken as one. A grant that only lets the member manage the role does not count.
struct MergedGrant {
  MergedGrant(const RoleState& state, const RoleFact& membership) {
    const RoleFact first{membership.role, Kind::membership, membership.item};
    for (auto grant = state.facts.lower_bound(first); grant != state.facts.end(); ++grant) {
      if (RoleFact{grant->first.role, grant->first.kind, grant->first.item} != first) break;
      if (has_option(grant->second, kInheritOption) || has_option(grant->second, kSetOption)) options += grant->second;
    }
    const bool inherits = !state.value({membership.role, Kind::attribute, "INHERIT"});
    is_plain = options.empty() || (has_option(options, kSetOption) && has_option(options, kInheritOption) == inherits);
  }

  std::string options;  // empty if it is no member
  bool is_plain;
};

Strings plain_grant(const RoleFact& membership, const Value& options, bool may_have_admin) {
  const std::string from = membership.item + " FROM " + membership.role;
  if (!options) return {"REVOKE " + from};
  const std::string grant = "GRANT " + membership.item + " TO " + membership.role;
  if (has_option(options, kAdminOption)) return {grant + " WITH ADMIN OPTION"};
  return may_have_admin ? Strings{grant, "REVOKE ADMIN OPTION FOR " + from} : Strings{grant};
}

std::optional<Strings> merged_grant(const RoleState& state, const RoleFact& membership, bool may_have_admin) {
  const MergedGrant merged(state, membership);
  if (!merged.is_plain) return std::nullopt;
  return plain_grant(membership, merged.options.empty() ? Value() : merged.options, may_have_admin);
}

class RoleComparison {
 public:
  RoleComparison(const SentRoleFacts& sent, const RoleState& now) : now_(now) {
    follow_names(sent);
    for (const auto& [fact, values] : sent_)
      if (std::ranges::any_of(values, [&, value = now.value(fact)](const Value& one) { return one != value; }))
        changed_.insert(fact);
    for (const auto& [fact, value] : now.facts)
      if (!sent_.contains(fact) || may_be_missing(fact.role) ||
          (fact.kind == Kind::membership && may_be_missing(fact.item)))
        changed_.insert(fact);
  }

  std::vector<RoleUpdate> updates() {
    std::set<std::string> altered;
    for (const RoleFact& fact : changed_)
      if (fact.kind == Kind::role || fact.kind == Kind::attribute || fact.kind == Kind::password)
        altered.insert(fact.role);
    for (const std::string& role : altered) add_attributes(role);
    for (const RoleFact& fact : changed_) {
      const Value value = now_.value(fact);
      if (fact.kind == Kind::comment) add("COMMENT", "COMMENT ON ROLE " + fact.role + " IS " + value.value_or("NULL"));
      if (fact.kind == Kind::setting)
        add("ALTER ROLE",
            "ALTER ROLE " + fact.role + (value ? " SET " + fact.item + " = " + *value : " RESET " + fact.item));
      if (fact.kind == Kind::membership && !value) add_membership(fact);
    }
    add_grants();
    return std::move(updates_);
  }

 private:
  RoleUpdate& add(const char* tag, const std::string& sql) {
    return updates_.emplace_back(RoleUpdate{tag, sql, {sql}});
  }

  // Whether the last that subscribers have heard of the role may be that it was dropped.
  bool may_be_missing(const std::string& role) const {
    const auto known = sent_.find({role, Kind::role});
    return known != sent_.end() && !std::ranges::all_of(known->second, &Value::has_value);
  }

  // Renames and drops roles, and leaves in `sent_` what subscribers hold after that. A role that has been dropped and
  // created again counts as the same.
  void follow_names(const SentRoleFacts& sent) {
    std::map<Value, std::string> names_now;
    for (const auto& [fact, value] : now_.facts)
      if (fact.kind == Kind::role) names_now[value] = fact.role;
    std::map<std::string, std::string> renamed;
    std::set<std::string> taken;
    std::set<std::string> dropped;
    for (const auto& [fact, oids] : sent) {
      if (fact.kind != Kind::role) continue;
      const auto living = std::ranges::find_if(oids, [&](const Value& oid) { return names_now.contains(oid); });
      if (living == oids.end() && std::ranges::any_of(oids, &Value::has_value)) dropped.insert(fact.role);
      if (living == oids.end() || std::ranges::count(oids, now_.value(fact).value_or("")) > 0) continue;
      taken.insert(renamed[fact.role] = names_now.at(*living));
    }
    std::erase_if(dropped, [&](const std::string& role) {
      return now_.value({role, Kind::role}) && !taken.contains(role);
    });
    for (const std::string& role : dropped) add("DROP ROLE", "DROP ROLE " + role).comes_last = !taken.contains(role);
    add_renames(renamed);
    const auto follow = [&](std::string& role) { role = renamed.contains(role) ? renamed.at(role) : role; };
    for (const auto& [old, values] : sent) {
      RoleFact fact = old;
      if (dropped.contains(fact.role) || (fact.kind == Kind::membership && dropped.contains(fact.item))) continue;
      follow(fact.role);
      follow(fact.grantor);
      if (fact.kind == Kind::membership) follow(fact.item);
      std::ranges::copy(values, std::back_inserter(sent_[fact]));
    }
  }

  // A name has to be free before it is given. Roles that have swapped names need a third.
  void add_renames(std::map<std::string, std::string> waiting) {
    while (!waiting.empty()) {
      auto next = std::ranges::find_if(waiting, [&](const auto& rename) { return !waiting.contains(rename.second); });
      const bool is_circle = next == waiting.end();
      const auto [from, to] = *(is_circle ? waiting.begin() : next);
      const std::string name = is_circle ? "ddlrepl_renamed_" + now_.facts.at({to, Kind::role}) : to;
      add("ALTER ROLE", "ALTER ROLE " + from + " RENAME TO " + name);
      waiting.erase(from);
      if (is_circle) waiting[name] = to;
    }
  }

  // A subscriber may have a role of that name already, so a new one gets all its attributes by ALTER ROLE too.
  void add_attributes(const std::string& role) {
    if (!now_.value({role, Kind::role})) return;
    const bool is_new = !sent_.contains({role, Kind::role}) || may_be_missing(role);
    std::set<std::string> resets;
    if (is_new)
      resets = {"NOSUPERUSER", "INHERIT",       "NOCREATEROLE", "NOCREATEDB",
                "NOLOGIN",     "NOREPLICATION", "NOBYPASSRLS",  "CONNECTION LIMIT -1"};
    for (auto fact = changed_.lower_bound({role, Kind::attribute});
         fact != changed_.end() && fact->role == role && fact->kind == Kind::attribute; ++fact)
      resets.insert(fact->item);
    std::string sql = " ROLE " + role;
    for (const std::string& reset : resets) sql += ' ' + now_.value({role, Kind::attribute, reset}).value_or(reset);
    const bool has_password = changed_.contains({role, Kind::password});
    if (resets.empty() && !has_password) return;
    RoleUpdate& update = is_new ? add("CREATE ROLE", "CREATE" + sql) : add("ALTER ROLE", "ALTER" + sql);
    if (is_new) update.steps.push_back("ALTER" + sql);
    if (!has_password) return;
    const bool is_set = now_.verifiers.contains(role);
    update.shown += is_set ? " PASSWORD '********'" : " PASSWORD NULL";
    update.steps.back() += " PASSWORD " + (is_set ? now_.verifiers.at(role) : "NULL");
  }

  // A grantor must have got its own ADMIN option first.
  void add_grants() {
    std::vector<RoleFact> waiting;
    for (const RoleFact& fact : changed_)
      if (fact.kind == Kind::membership && now_.value(fact)) waiting.push_back(fact);
    while (!waiting.empty()) {
      std::set<std::pair<std::string, std::string>> future_admins;
      for (const RoleFact& fact : waiting)
        if (has_option(now_.value(fact), kAdminOption)) future_admins.emplace(fact.role, fact.item);
      auto later = std::stable_partition(waiting.begin(), waiting.end(), [&](const RoleFact& fact) {
        return !future_admins.contains({fact.grantor, fact.item});
      });
      if (later == waiting.begin()) ++later;
      std::for_each(waiting.begin(), later, [&](const RoleFact& fact) { add_membership(fact); });
      waiting.erase(waiting.begin(), later);
    }
  }

  void add_membership(const RoleFact& fact) {
    const Value options = now_.value(fact);
    const char* tag = options ? "GRANT ROLE" : "REVOKE ROLE";
    if (!now_.has_grantors) {
      const Strings steps = plain_grant(fact, options, sent_.contains(fact));
      add(tag, steps.back()).steps = steps;
      return;
    }
    const auto word = [&](char option) { return has_option(options, option) ? "TRUE" : "FALSE"; };
    const std::string by = fact.grantor.empty() ? "" : " GRANTED BY " + fact.grantor;
    add(tag, options ? "GRANT " + fact.item + " TO " + fact.role + " WITH ADMIN " + word(kAdminOption) + ", INHERIT " +
                           word(kInheritOption) + ", SET " + word(kSetOption) + by
                     : "REVOKE " + fact.item + " FROM " + fact.role + by + " CASCADE")
        .steps_without_grantors = merged_grant(now_, fact, true);
  }

  const RoleState& now_;
  SentRoleFacts sent_;
  std::set<RoleFact> changed_;
  std::vector<RoleUpdate> updates_;
};

}  // namespace

std::optional<std::string> RoleState::value(const RoleFact& fact) const {
  const auto found = facts.find(fact);
  return found == facts.end() ? Value() : found->second;
}

std::vector<RoleUpdate> updates_between(const SentRoleFacts& sent, const RoleState& now) {
  return RoleComparison(sent, now).updates();
}

std::optional<Strings> grants_without_grantors(const RoleState& before, const RoleState& after) {
  Strings steps;
  for (const RoleState* state : {&before, &after}) {
    for (const auto& [fact, value] : state->facts) {
      if (fact.kind != Kind::membership || before.value(fact) == after.value(fact)) continue;
      const auto grant = merged_grant(after, fact, has_option(MergedGrant(before, fact).options, kAdminOption));
      if (!grant) return std::nullopt;
      add_all(steps, *grant);
    }
  }
  return steps;
}

}  // namespace ddlrepl::core
