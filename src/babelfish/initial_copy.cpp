#include "babelfish/initial_copy.hpp"

#include "babelfish/first_day.hpp"
#include "pg/compat.hpp"
#include "pg/internals.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"
#include "subscription/publisher.hpp"

extern "C" {
#include "commands/copy.h"
#include "parser/parse_relation.h"
#include "pgstat.h"
#include "storage/latch.h"
}

// The worker's COPY command is answered by a copy of our own, on the same connection and so under the same snapshot.
// The worker then gets no rows.

namespace ddlrepl::babelfish {
namespace {

constexpr long kMillisecondsBetweenLooks = 1000;
constexpr std::string_view kQueryForm = "COPY (SELECT ";

walrcv_exec_fn next_exec = nullptr;
Oid awaited_table = InvalidOid;
RowRules* table_rules = nullptr;
WalReceiverConn* source = nullptr;
std::string_view unread;  // the rest of the last message

// This is plain server code. It returns nothing at the end of the copy.
std::string_view next_message() {
  for (;;) {
    char* message = nullptr;
    pgsocket socket = PGINVALID_SOCKET;
    const int length = walrcv_receive(source, &message, &socket);
    CHECK_FOR_INTERRUPTS();
    if (length != 0) return {message, static_cast<std::size_t>(std::max(length, 0))};
    WaitLatchOrSocket(MyLatch, WL_SOCKET_READABLE | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, socket,
                      kMillisecondsBetweenLooks, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
  }
}

int read_rows(void* buffer, int /*least*/, int most) {
  if (unread.empty() && source != nullptr) unread = next_message();
  if (unread.empty()) source = nullptr;
  const std::size_t count = unread.copy(static_cast<char*>(buffer), most);
  unread.remove_prefix(count);
  return static_cast<int>(count);
}

// What the worker asks for.
struct Request {
  core::Strings columns{};
  std::string rest{};  // its command as a query, from the first column on
  List* options = NIL;
};

Request read_request(const std::string& command, Oid table) {
  const pg::PlainSql plain;
  const auto* copy = AS(CopyStmt, pg::parse(command).at(0)->stmt);
  const auto* query = AS(SelectStmt, copy->query);
  pg::require_internals((query != nullptr) == command.starts_with(kQueryForm),
                        "a worker copies a table in another way");
  Request request{.options = copy->options};
  for (Node* column : pg::items<Node>(copy->attlist)) request.columns.emplace_back(strVal(column));
  for (const ResTarget* target : pg::items<ResTarget>(query == nullptr ? NIL : query->targetList))
    request.columns.emplace_back(strVal(llast(AS(ColumnRef, target->val)->fields)));
  request.rest = query != nullptr
                     ? command.substr(kQueryForm.size())
                     : pg::identifier_list(request.columns) + " FROM ONLY " + pg::qualified(pg::name_of(table)) + ')' +
                           command.substr(command.rfind(" TO STDOUT"));
  return request;
}

// A column that the DBA has added here is not among them, nor one that would tell of a column that is not published.
core::Strings columns_to_add(WalReceiverConn* connection, Oid table, const core::Strings& published) {
  const std::string name = pg::literal(pg::qualified(pg::name_of(table)));
  const pg::Rows computed_there =
      subscription::Publisher(connection)
          .query(
              "SELECT attname::pg_catalog.text FROM pg_catalog.pg_attribute WHERE attgenerated <> '' AND attrelid = " +
                  name + "::pg_catalog.regclass",
              1);
  core::Strings columns = columns_of_first_day(table, published);
  std::erase_if(columns, [&](const std::string& column) {
    return std::ranges::count(computed_there, core::Strings{column}) == 0;
  });
  return columns;
}

void store_rows(Oid table, const core::Strings& columns, List* options) {
  const pg::OpenRelation open(table, RowExclusiveLock);
  List* names = NIL;
  for (const std::string& column : columns) names = PG(lappend(names, makeString(pstrdup(column.c_str()))));
  pg::guarded([&] {
    ParseState* state = make_parsestate(nullptr);
    addRangeTableEntryForRelation(state, open.get(), AccessShareLock, nullptr, false, false);
    CopyFromState copy = BeginCopyFrom(state, open.get(), nullptr, nullptr, false, read_rows, names, options);
    CopyFrom(copy);
    EndCopyFrom(copy);
  });
}

// Returns the command that takes the place of the worker's.
const char* copy_ahead(WalReceiverConn* connection, const char* command) {
  const Oid table = std::exchange(awaited_table, InvalidOid);
  const Request request = read_request(command, table);
  core::Strings columns = columns_to_add(connection, table, request.columns);
  if (columns.empty() || request.columns.empty()) return command;
  const std::string wider = std::string(kQueryForm) + pg::identifier_list(columns) + ", " + request.rest;
  WalRcvExecResult* result = PG(next_exec(connection, wider.c_str(), 0, nullptr));
  if (result->status != WALRCV_OK_COPY_OUT)
    pg::fail({.sqlstate = ERRCODE_CONNECTION_FAILURE,
              .text = "could not start to copy table " + pg::quoted(pg::name_of(table).text()) + ": " +
                      pg::str(result->err)});
  PG(walrcv_clear_result(result));
  table_rules->keep_values_of(columns);
  columns.insert(columns.end(), request.columns.begin(), request.columns.end());
  source = connection;
  store_rows(table, columns, request.options);
  return request.options == NIL ? "COPY (SELECT WHERE false) TO STDOUT"
                                : "COPY (SELECT WHERE false) TO STDOUT (FORMAT binary)";
}

WalRcvExecResult* on_exec(WalReceiverConn* connection, const char* command, const int count, const Oid* types) {
  if (awaits_copy() && std::string_view(command).starts_with("COPY "))
    command = pg::entry([&] { return copy_ahead(connection, command); });
  return next_exec(connection, command, count, types);
}

}  // namespace

void copy_with_computed_columns(Oid table, RowRules& rules) {
  awaited_table = table;
  table_rules = &rules;
  if (next_exec != nullptr) return;
  static WalReceiverFunctionsType functions = *WalReceiverFunctions;
  next_exec = std::exchange(functions.walrcv_exec, on_exec);
  WalReceiverFunctions = &functions;
}

bool awaits_copy() { return OidIsValid(awaited_table); }

}  // namespace ddlrepl::babelfish
