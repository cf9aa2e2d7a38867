#include "cli/follow/hidden_objects.hpp"

#include <algorithm>
#include <array>

#include "cli/follow/sql_words.hpp"
#include "core/object_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

// The objects of a kind and a name in the schemas $3, in their order.
constexpr const char* kNamed = R"(
  SELECT classid, objid, i.type, i.identity,
         EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, deptype) = (o.classid, o.objid, 'e'))
  FROM unnest($3::name[]) WITH ORDINALITY path (nspname, place) JOIN pg_namespace n USING (nspname), LATERAL (
    SELECT tableoid, oid FROM pg_class WHERE $1 = 'relation' AND relname = $2 AND relnamespace = n.oid
    UNION ALL SELECT tableoid, oid FROM pg_type WHERE $1 = 'type' AND typname = $2 AND typnamespace = n.oid
    UNION ALL SELECT tableoid, oid FROM pg_proc WHERE $1 = 'function' AND proname = $2 AND pronamespace = n.oid
    UNION ALL SELECT tableoid, oid FROM pg_operator WHERE $1 = 'operator' AND oprname = $2 AND oprnamespace = n.oid
    UNION ALL SELECT tableoid, oid FROM pg_collation WHERE $1 = 'collation' AND collname = $2 AND collnamespace = n.oid
    OFFSET 0) o (classid, objid), pg_identify_object(classid, objid, 0) i
  WHERE objid >= 16384 ORDER BY place)";

constexpr std::array kKinds{"relation", "type", "function", "operator", "collation"};

// Several functions or operators can share a name, and the one that fits best is chosen, wherever it is in the path.
// Another version of an extension may have other ones in the place of the publisher's.
std::vector<ResultRow> rivals_among(const std::vector<ResultRow>& candidates, const core::FoundName& name,
                                    const core::Event& event) {
  const bool is_overloaded = name.kind == core::NameKind::function || name.kind == core::NameKind::operator_;
  std::vector<ResultRow> rivals;
  bool has_original = false;
  for (const ResultRow& row : candidates) {
    if (core::contains(name.identities, core::portable_identity(row[2], row[3])))
      has_original = true;
    else if (is_overloaded ? row[4] != "t" : !has_original)
      rivals.push_back(row);
  }
  if (has_original || rivals.empty()) return rivals;
  for (const core::Object& object : event.context.objects())
    if (object.action != core::Action::created && core::contains(name.identities, object.identity))
      stop({.text = "the statement names " + rivals[0][2] + ' ' + rivals[0][3] + " here, but " + object.type + ' ' +
                    object.identity + " on the publisher",
            .hint = "Create the missing object, or rename the one that hides it."});
  return {};
}

}  // namespace

HiddenObjects::HiddenObjects(Session& session, const core::Event& event, const std::vector<core::FoundName>& names)
    : session_(session) {
  const SqlWords words(event.search_path);
  Strings path;
  for (const std::size_t at : words.list_at(0)) path.push_back(words.name(at));
  for (const core::FoundName& name : names) {
    const Strings parameters{kKinds.at(static_cast<std::size_t>(name.kind)), name.name,
                             array_of(name.schema.empty() ? path : Strings{name.schema})};
    for (const ResultRow& rival : rivals_among(session.ask(kNamed, parameters), name, event)) {
      if (name.kind == core::NameKind::operator_)
        stop({.text = "the statement could use operator " + rival[3] + " here, which the publisher did not have",
              .hint = "Move that operator to another schema for now."});
      hidden_.emplace_back(Address{rival[0], rival[1]}, name.name);
      rename(hidden_.back().first, "ddlrepl_hidden_" + rival[1]);
    }
  }
}

void HiddenObjects::rename(const Address& address, const std::string& name) {
  for (const LocalObject& local : describe_objects(session_, {address}))
    session_.queue("ALTER " + core::keywords_for(local.object.type) + ' ' + local.object.identity + " RENAME TO " +
                   quoted_name(name));
}

void HiddenObjects::restore() {
  for (const auto& [address, name] : hidden_) rename(address, name);
}

}  // namespace ddlrepl::cli::follow
