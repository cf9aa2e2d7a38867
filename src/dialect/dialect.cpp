#include "dialect/dialect.hpp"

#include "pg/compat.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::dialect {

void Session::run(const core::Command&) const { throw std::logic_error("PostgreSQL runs no batch or call of T-SQL"); }

List* Session::analyze(RawStmt* statement, const char* source) const {
  return PG(pg::compat::analyze(statement, source));
}

void refuse_other_dialects(const core::Event& event, Oid) {
  if (event.dialect != core::Dialect::postgres)
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "cannot replay T-SQL on a subscriber without Babelfish",
              .hint = "Subscribe from the Babelfish database of a Babelfish server."});
}

bool has_batch_or_call(const core::Event& event) {
  return std::ranges::any_of(event.context.steps(), &core::Command::is_batch_or_call);
}

std::optional<std::string> plain_text(Datum value, Oid type) { return pg::text_of(value, type); }

Dialect& current() {
  static Dialect chosen;
  return chosen;
}

}  // namespace ddlrepl::dialect
