#include "cli/unreplicated/memberships.hpp"

#include <algorithm>

#include "core/schema.hpp"

namespace ddlrepl::cli {
namespace {

struct RoleGrant {
  std::string grantor{};  // empty for the role that initdb made, and before 16
  bool admin = false;
  bool inherit = false;
  bool set = false;
  bool operator==(const RoleGrant&) const = default;
};

using RoleAndMember = std::pair<std::string, std::string>;
using RoleGrants = std::map<std::string, RoleGrant>;  // by their grantors
using Memberships = std::map<RoleAndMember, RoleGrants>;

void merge_into(RoleGrant& sum, const RoleGrant& grant) {
  sum = {sum.grantor, sum.admin || grant.admin, sum.inherit || grant.inherit, sum.set || grant.set};
}

// The row is read as JSON because the catalog's columns differ between versions. Before 16, the member says whether it
// inherits.
Memberships read_memberships(Connection& server, const NameMappings& mappings) {
  Memberships memberships;
  for (const ResultRow& row : server.query(R"(
         SELECT pg_get_userbyid(roleid), r.rolname, CASE WHEN j ? 'set_option' AND grantor <> 10 THEN pg_get_userbyid(grantor) END,
                admin_option, coalesce((j -> 'inherit_option')::boolean, rolinherit), coalesce((j -> 'set_option')::boolean, true)
         FROM pg_auth_members m JOIN pg_roles r ON r.oid = member, to_jsonb(m) j WHERE r.rolname !~ '^pg_')")) {
    const RoleAndMember names(mappings.role(row[0]), mappings.role(row[1]));
    if (names.first == names.second) continue;  // One role stands in for both.
    const std::string grantor = mappings.role(row[2]) == row[2] ? row[2] : "";
    RoleGrant& sum = memberships[names].try_emplace(grantor, RoleGrant{.grantor = grantor}).first->second;
    merge_into(sum, {.admin = row[3] == "t", .inherit = row[4] == "t", .set = row[5] == "t"});
  }
  return memberships;
}

class MembershipMirror {
 public:
  MembershipMirror(Connection& source, Connection& target, const NameMappings& mappings, const RolePlan& plan)
      : target_(target),
        plan_(plan),
        has_options_(target.major() >= core::kFirstMajorWithGrantors),
        has_grantors_(has_options_ && source.major() >= core::kFirstMajorWithGrantors),
        wanted_(read_memberships(source, mappings)),
        present_(read_memberships(target, {})) {
    for (const std::string& name : source.column("SELECT rolname FROM pg_roles"))
      source_roles_.insert(mappings.role(name));
    for (const std::string& name : target.column("SELECT rolname FROM pg_roles")) target_roles_.insert(name);
    target_roles_.insert(plan.mirrored.begin(), plan.mirrored.end());
  }

  MirrorScript run() {
    for (const auto& [names, grants] : present_) revoke_surplus(names, grants);
    std::vector<std::pair<RoleAndMember, RoleGrant>> waiting;
    for (const auto& [names, grants] : wanted_) {
      if (is_untouchable(names)) continue;
      if (!target_roles_.contains(names.first)) {
        script_.warnings.push_back({.text = "left out the membership of " + in_quotes(names.second) + " in " +
                                            in_quotes(names.first) + ", a role that the subscriber's version lacks"});
        continue;
      }
      for (const auto& [grantor, grant] : comparable(names, wanted_)) {
        if (is_missing(names, grant)) waiting.emplace_back(names, grant);
      }
    }
    // A grantor must itself have been made an admin of the role, so a grant may have to wait for a later round.
    const auto grant_if_possible = [&](const auto& one) {
      const bool can = one.second.grantor.empty() || admins_.contains({one.first.first, one.second.grantor});
      if (can) grant(one.first, one.second);
      return can;
    };
    while (std::erase_if(waiting, grant_if_possible) > 0) continue;
    for (auto& [names, left] : waiting) {
      left.grantor.clear();
      if (!present_.contains(names)) grant(names, left);
    }
    return script_;
  }

 private:
  bool is_untouchable(const RoleAndMember& names) const {
    return plan_.untouchable.contains(names.first) || plan_.untouchable.contains(names.second);
  }

  // Where a server is older than 16, all grants count as one. One that only lets a role manage another has no place
  // there, since CREATEROLE gives that right by itself.
  RoleGrants comparable(const RoleAndMember& names, const Memberships& memberships) const {
    const auto found = memberships.find(names);
    if (found == memberships.end()) return {};
    if (has_grantors_) return found->second;
    RoleGrants merged;
    for (const auto& [grantor, grant] : found->second) {
      if (grant.inherit || grant.set) merge_into(merged[""], has_options_ ? grant : RoleGrant{.admin = grant.admin});
    }
    return merged;
  }

  bool is_missing(const RoleAndMember& names, const RoleGrant& grant) const {
    const RoleGrants present = comparable(names, present_);
    const auto same = present.find(grant.grantor);
    return same == present.end() || (plan_.mirrored.contains(names.second) && same->second != grant);
  }

  void revoke_surplus(const RoleAndMember& names, const RoleGrants& grants) {
    const bool is_mirrored =
        plan_.mirrored.contains(names.second) && source_roles_.contains(names.first) && !is_untouchable(names);
    const RoleGrants wanted = comparable(names, wanted_);
    for (const auto& [grantor, grant] : grants) {
      const auto same = wanted.find(grantor);
      const bool is_surplus = has_grantors_ ? same == wanted.end() || same->second != grant
                                            : (grant.inherit || grant.set) && comparable(names, present_) != wanted;
      if (is_mirrored && is_surplus) {
        add(names, "REVOKE " + target_.identifier(names.first) + " FROM " + target_.identifier(names.second) +
                       granted_by(grant) + " CASCADE");
      } else if (grant.admin) {
        admins_.insert(names);
      }
    }
  }

  void grant(const RoleAndMember& names, const RoleGrant& grant) {
    const auto word = [](bool option) { return option ? "TRUE" : "FALSE"; };
    const std::string options = has_options_ ? std::string(" WITH ADMIN ") + word(grant.admin) + ", INHERIT " +
                                                   word(grant.inherit) + ", SET " + word(grant.set)
                                : grant.admin ? " WITH ADMIN OPTION"
                                              : "";
    add(names, "GRANT " + target_.identifier(names.first) + " TO " + target_.identifier(names.second) + options +
                   granted_by(grant));
    if (grant.admin) admins_.insert(names);
  }

  std::string granted_by(const RoleGrant& grant) const {
    return grant.grantor.empty() ? "" : " GRANTED BY " + target_.identifier(grant.grantor);
  }

  void add(const RoleAndMember& names, const std::string& statement) {
    script_.add("membership", "of " + names.second + " in " + names.first, statement);
  }

  Connection& target_;
  const RolePlan& plan_;
  bool has_options_;   // on the target
  bool has_grantors_;  // on both
  Memberships wanted_;
  Memberships present_;
  std::set<std::string> source_roles_;
  std::set<std::string> target_roles_;
  std::set<RoleAndMember> admins_;
  MirrorScript script_;
};

}  // namespace

MirrorScript mirror_memberships(Connection& source, Connection& target, const NameMappings& mappings,
                                const RolePlan& plan) {
  return MembershipMirror(source, target, mappings, plan).run();
}

}  // namespace ddlrepl::cli
