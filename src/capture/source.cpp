#include "capture/source.hpp"

#include "pg/sql.hpp"

extern "C" {
#include "tcop/pquery.h"
}

namespace ddlrepl::capture {
namespace {

// SPI and SQL functions attach the query they are running to any error that has a position.
const char* innermost_query() {
  try {
    pg::guarded([] { ereport(ERROR, errmsg_internal("which query is this?"), errposition(1)); });
  } catch (const pg::Error& error) {
    if (error.data().internalquery != nullptr) return PG(pstrdup(error.data().internalquery));
  }
  return nullptr;
}

// CREATE TABLE AS has been analyzed by now, so only its target can be compared.
bool creates_same_table(const CreateTableAsStmt* analyzed, Node* raw) {
  const auto* select = AS(SelectStmt, raw);
  while (select != nullptr && select->op != SETOP_NONE) select = select->larg;
  const IntoClause* into = select != nullptr ? select->intoClause : nullptr;
  if (const auto* create = AS(CreateTableAsStmt, raw)) into = create->into;
  return into != nullptr && PG(equal(into->rel, analyzed->into->rel));
}

std::optional<Source> find_in(const char* text, Node* tree) {
  if (text == nullptr) return std::nullopt;
  const auto* table_as = AS(CreateTableAsStmt, tree);
  std::vector<Source> found;
  for (const RawStmt* raw : pg::parse(text))
    if (table_as != nullptr ? creates_same_table(table_as, raw->stmt) : PG(equal(raw->stmt, tree)))
      found.push_back({table_as != nullptr ? tree : raw->stmt, text, raw->stmt_location, raw->stmt_len});
  // Equal trees mean the same; equal targets need not.
  if (found.empty() || (table_as != nullptr && found.size() > 1)) return std::nullopt;
  // The event trigger's memory is freed before the statement runs.
  MemoryContext before = MemoryContextSwitchTo(GetMemoryChunkContext(tree));
  if (table_as == nullptr) found.front().tree = static_cast<Node*>(PG(copyObjectImpl(found.front().tree)));
  MemoryContextSwitchTo(before);
  return found.front();
}

}  // namespace

Source find_source(Node* tree) {
  for (const char* text : {innermost_query(), ActivePortal != nullptr ? ActivePortal->sourceText : debug_query_string})
    if (const auto source = find_in(text, tree)) return *source;
  pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .text = "ddlrepl cannot tell the text of this statement",
            .hint = "Run it again; ddlrepl is loaded now.",
            .detail = "The session has loaded ddlrepl only while the statement was running."});
}

}  // namespace ddlrepl::capture
