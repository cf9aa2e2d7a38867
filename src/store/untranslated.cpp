#include "store/untranslated.hpp"

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::store {

void record_untranslated(const core::Translation& translation) {
  if (translation.unlisted.empty() && translation.listed.empty()) return;
  const pg::OpenRelation table(own_relation("untranslated"), RowExclusiveLock);
  // The identity is part of an index's key. Only that of a routine with many parameters can be longer.
  constexpr int kLongestIdentity = 2000;
  const auto identity_of = [](const core::Untranslated& object) {
    const std::string& text = object.identity;
    return pg::to_text(text.substr(0, pg_mbcliplen(text.data(), static_cast<int>(text.size()), kLongestIdentity)));
  };
  const auto unlist = [&](const core::Untranslated& object) {
    pg::Scan scan(table, pg::replica_identity_index(table),
                  {{1, F_TEXTEQ, pg::to_text(object.kind)}, {2, F_TEXTEQ, identity_of(object)}});
    if (HeapTuple row = scan.next()) table.remove(row);
  };
  for (const core::Untranslated& object : translation.unlisted) unlist(object);
  for (const core::Untranslated& object : translation.listed) {
    unlist(object);
    table.insert(
        {pg::to_text(object.kind), identity_of(object), pg::to_text(object.reason), pg::to_text(object.source)});
  }
}

}  // namespace ddlrepl::store
