#include "pg/applied_rows.hpp"

#include "pg/compat.hpp"
#include "pg/hooks.hpp"
#include "pg/internals.hpp"
#include "pg/session.hpp"

extern "C" {
#include "catalog/pg_subscription_rel.h"
#include "replication/logicalrelation.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
}

// The worker has no hook for a row. But for each row it makes an executor's state, and then a range table entry that
// names the table, both in the memory of the current message. So a wrapper around that memory's allocator learns that a
// row begins, and the end of the executor's memory that it has ended. This holds for streamed transactions and parallel
// workers too. No interface promises any of it, so notice_row tests it.

namespace ddlrepl::pg {
namespace {

constexpr std::size_t kKindOfMessageAt = 25;  // after a letter, two positions and the time

// The first members of the server's private WalReceiverConn.
struct ReceiverConnection {
  void* libpq_connection;
  bool is_logical;
  char* last_message;
};

// The first members of the server's private ApplyExecutionData, which it allocates just before the range table entry.
struct RowExecution {
  EState* state;
  LogicalRepRelMapEntry* table;
};

std::vector<Relation>& pinned() {
  static auto* all = new std::vector<Relation>;  // never destroyed: a worker may exit in the middle of a row
  return *all;
}

std::vector<RowListener>& row_listeners() {
  static auto* all = new std::vector<RowListener>;  // never destroyed: a worker may exit in the middle of a row
  return *all;
}

MemoryContext message_memory = nullptr;
const MemoryContextMethods* plain_methods = nullptr;
MemoryContextMethods watching_methods;
const RangeTblEntry* possible_entry = nullptr;  // the last allocation, if it has that size
const void* last_allocation = nullptr;
const void* allocation_before_entry = nullptr;
const RowExecution* row_execution = nullptr;  // only while the listeners hear of a row

bool is_in_row = false;
bool was_loaded_late = false;
bool copy_has_begun = false;

walrcv_receive_fn next_receive = nullptr;
char* message_to_repeat = nullptr;

MemoryContext child_named(MemoryContext parent, std::string_view name) {
  MemoryContext child = parent == nullptr ? nullptr : parent->firstchild;
  while (child != nullptr && name != child->name) child = child->nextchild;
  return child;
}

MemoryContext executors_memory() { return child_named(message_memory, "ExecutorState"); }

void end_row() {
  if (!std::exchange(is_in_row, false)) return;
  for (auto listener = row_listeners().rbegin(); listener != row_listeners().rend(); ++listener) listener->end();
  for (Relation relation : pinned()) relation->rd_refcnt--;
  pinned().clear();
}

void announce_row(Oid table) {
  is_in_row = true;
  was_loaded_late = false;
  for (const RowListener& listener : row_listeners()) listener.begin(table);
}

void begin_row(Oid table) {
  static MemoryContextCallback at_end{[](void*) { end_row(); }, nullptr, nullptr};
  MemoryContextRegisterResetCallback(executors_memory(), &at_end);
  announce_row(table);
}

// From 17 on, the allocator takes flags too.
template <class... Flags>
void* on_allocation(MemoryContext memory, Size size, Flags... flags) {
  const RangeTblEntry* table = std::exchange(possible_entry, nullptr);
  if (table != nullptr && IsA(table, RangeTblEntry) && table->rtekind == RTE_RELATION && executors_memory() != nullptr)
    entry([&] {
      // TRUNCATE makes such an entry too, with this flag, when it plans to build an index again.
      const void* execution = table->inh ? nullptr : allocation_before_entry;
      const Swap<const RowExecution*> known(row_execution, static_cast<const RowExecution*>(execution));
      begin_row(table->relid);
    });
  void* chunk = plain_methods->alloc(memory, size, flags...);
  if (size == sizeof(RangeTblEntry) && !is_in_row) {
    possible_entry = static_cast<RangeTblEntry*>(chunk);
    allocation_before_entry = last_allocation;
  }
  last_allocation = size >= sizeof(RowExecution) ? chunk : nullptr;
  return chunk;
}

void on_reset(MemoryContext memory) {
  possible_entry = nullptr;
  last_allocation = nullptr;
  plain_methods->reset(memory);
}

void watch_allocator() {
  if (message_memory != nullptr) return;
  message_memory = child_named(ApplyContext, "ApplyMessageContext");
  if (message_memory == nullptr) return;
  plain_methods = message_memory->methods;
  watching_methods = *plain_methods;
  watching_methods.alloc = on_allocation;
  watching_methods.reset = on_reset;
  message_memory->methods = &watching_methods;
}

// The worker keeps its table locked from just before the copy until that commits.
bool is_copy_beginning() {
  if (copy_has_begun || !OidIsValid(MyLogicalRepWorker->relid) || MyLogicalRepWorker->relstate != SUBREL_STATE_DATASYNC)
    return false;
  LOCKTAG table;
  SET_LOCKTAG_RELATION(table, MyDatabaseId, MyLogicalRepWorker->relid);
  return copy_has_begun = compat::holds_lock(table, RowExclusiveLock);
}

// A worker looks a table up by its name before the table's first row, and before it copies it.
void on_schema_search(ObjectAccessType access, const ObjectAddress&) {
  if (access != OAT_NAMESPACE_SEARCH || !IsLogicalWorker()) return;
  watch_allocator();
  if (is_copy_beginning()) entry([] { announce_row(MyLogicalRepWorker->relid); });
}

void end_row_with_transaction(XactEvent) { end_row(); }

// The message has been read once already, and its reader does not look for its end.
int receive_again(WalReceiverConn* connection, char** message, pgsocket* socket) {
  if (message_to_repeat == nullptr) return next_receive(connection, message, socket);
  *message = std::exchange(message_to_repeat, nullptr);
  return MaxAllocSize;
}

}  // namespace

void watch_applied_rows() {
  listen(Phase::applied_rows, {.object_access = on_schema_search, .transaction = end_row_with_transaction});
  was_loaded_late = IsLogicalWorker();
  if (IsLogicalWorker()) watch_allocator();
}

void listen_to_rows(const RowListener& listener) { row_listeners().push_back(listener); }

std::optional<core::Strings> columns_without_values() {
  if (row_execution == nullptr) return std::nullopt;
  // The executor's state is the first thing in the executor's memory.
  const auto distance =
      reinterpret_cast<uintptr_t>(row_execution->state) - reinterpret_cast<uintptr_t>(executors_memory());
  require_internals(distance < ALLOCSET_DEFAULT_INITSIZE,
                    "the apply worker's state for a row is not where it is expected");
  core::Strings names;
  const TupleDesc columns = RelationGetDescr(row_execution->table->localrel);
  for (int i = 0; i < columns->natts; i++)
    if (const auto* column = TupleDescAttr(columns, i);
        row_execution->table->attrmap->attnums[i] < 0 && !column->attisdropped && column->attgenerated == '\0')
      names.emplace_back(NameStr(column->attname));
  return names;
}

// No resource owner knows of this reference, since another may be current when a row ends with an error.
Relation pin_for_row(Oid relation) {
  Relation open = PG(try_relation_open(relation, RowExclusiveLock));
  if (open == nullptr) return nullptr;
  pinned().push_back(open);
  open->rd_refcnt++;
  PG(relation_close(open, NoLock));
  return open;
}

bool may_have_missed_row() { return was_loaded_late; }

bool notice_row(Oid table) {
  if (is_in_row) return true;
  if (is_copy_beginning()) {
    announce_row(MyLogicalRepWorker->relid);
  } else {
    require_internals(was_loaded_late && executors_memory() != nullptr,
                      "the apply worker has begun to store a row unnoticed");
    begin_row(table);
  }
  return false;
}

NestedRow::NestedRow(Oid table) {
  end_row();
  announce_row(table);
}

NestedRow::~NestedRow() {
  end_row();
  is_in_row = true;
}

bool is_in_workers_own_code() { return CurrentMemoryContext == message_memory; }

bool repeat_message(LogicalRepMsgType kind) {
  if (LogRepWorkerWalRcvConn == nullptr) return false;
  char* message = reinterpret_cast<ReceiverConnection*>(LogRepWorkerWalRcvConn)->last_message;
  if (message == nullptr || message[0] != 'w' || message[kKindOfMessageAt] != kind) return false;
  if (next_receive == nullptr) {
    static WalReceiverFunctionsType functions = *WalReceiverFunctions;
    next_receive = std::exchange(functions.walrcv_receive, receive_again);
    WalReceiverFunctions = &functions;
  }
  message_to_repeat = message;
  return true;
}

}  // namespace ddlrepl::pg
