// The output plugin's callbacks: one JSON object for each change.
#include <span>

#include "core/json.hpp"
#include "core/table_rows.hpp"
#include "pg/compat_decoding.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "plugin/statements.hpp"
#include "plugin/tables.hpp"
#include "plugin/text.hpp"

extern "C" {
#include "replication/logical.h"
#include "replication/origin.h"
#include "replication/output_plugin.h"

__attribute__((visibility("default"))) void _PG_output_plugin_init(OutputPluginCallbacks* callbacks);
}

namespace ddlrepl::plugin {
namespace {

std::string text_of(XLogRecPtr position) {
  char text[sizeof "FFFFFFFF/FFFFFFFF"];
  snprintf(text, sizeof text, "%X/%X", static_cast<uint32>(position >> 32), static_cast<uint32>(position));
  return text;
}

class Decoder {
 public:
  explicit Decoder(LogicalDecodingContext* context)
      : context_(context), options_(parse_options(context->output_plugin_options)), tables_(options_) {}

  bool ignores(RepOriginId origin) const { return options_.only_local && origin != InvalidRepOriginId; }

  void begin(const ReorderBufferTXN* transaction) {
    stamp_.clear();
    if (options_.include_xids) append_member(stamp_, "xid", transaction->xid);
    if (options_.include_timestamp)
      append_member(stamp_, "timestamp", PG(timestamptz_to_str(pg::compat::commit_time(transaction))));
    transaction_ = transaction;
    begun_ = false;
    batches_ = {};
    if (!options_.skip_empty_xacts) send_begin();
  }

  void commit() {
    PG(pg::compat::report_progress(context_, !begun_));
    if (begun_) send("C", "", transaction_->final_lsn, transaction_->end_lsn);
  }

  void change(Relation relation, ReorderBufferChange* change) {
    const pg::Scratch scratch;
    keep_alive();
    position_ = change->lsn;
    const std::shared_ptr<DecodedTable> table = tables_.get(relation);
    HeapTuple new_row = pg::compat::tuple_of(change->data.tp.newtuple);
    HeapTuple old_row = pg::compat::tuple_of(change->data.tp.oldtuple);
    const bool insert = change->action == REORDER_BUFFER_CHANGE_INSERT;
    const bool update = change->action == REORDER_BUFFER_CHANGE_UPDATE;
    if (table->kind == DecodedTable::Kind::shown) {
      // The old key is logged only when it changes.
      if (update && old_row == nullptr) old_row = new_row;
      members_.clear();
      append_row(members_, *table, RelationGetDescr(relation), old_row, new_row, options_);
      send_change(insert ? "I" : update ? "U" : "D", members_);
      if (members_.capacity() > kKeptBytes) std::string().swap(members_);
    } else if (table->kind == DecodedTable::Kind::bridge && insert && new_row != nullptr) {
      const DecodedStatement statement = read_statement(new_row, RelationGetDescr(relation), options_);
      if (!statement.members.empty()) send_change("DDL", statement.members);
      send_emptied(statement.emptied);
      if (statement.rows) send_rows(*statement.rows);
    }
  }

  void truncate(std::span<Relation> relations, const ReorderBufferChange* change) {
    const pg::Scratch scratch;
    position_ = change->lsn;
    std::vector<Oid> shown;
    for (Relation relation : relations)
      if (tables_.get(relation)->kind == DecodedTable::Kind::shown) shown.push_back(RelationGetRelid(relation));
    send_emptied(shown);
  }

 private:
  static constexpr std::size_t kKeptBytes = 1 << 20;

  // A long run of changes that are filtered out must not look like a dead connection.
  void keep_alive() {
    if (++changes_ % 128 == 0) PG(pg::compat::report_progress(context_, false));
  }

  void send(std::string_view action, std::string_view members, XLogRecPtr position,
            XLogRecPtr next = InvalidXLogRecPtr) {
    if (members.size() >= MaxAllocSize) {
      pg::fail({.sqlstate = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                .text = "a row is larger than 1 GB as JSON",
                .hint = "Leave its table out with the option filter-tables."});
    }
    std::string positions;
    if (options_.include_lsn) append_member(positions, "lsn", text_of(position));
    if (options_.include_lsn && next != InvalidXLogRecPtr) append_member(positions, "nextlsn", text_of(next));
    const std::string_view pieces[] = {"{\"action\":\"", action, "\"", stamp_, positions, members, "}"};
    pg::guarded([&] {
      OutputPluginPrepareWrite(context_, true);
      for (const auto piece : pieces)
        appendBinaryStringInfo(context_->out, piece.data(), static_cast<int>(piece.size()));
      OutputPluginWrite(context_, true);
    });
  }

  void send_begin() {
    send("B", "", transaction_->final_lsn, transaction_->end_lsn);
    begun_ = true;
  }

  void send_change(std::string_view action, std::string_view members) {
    if (!begun_) send_begin();
    send(action, members, position_);
  }

  void send_emptied(const std::vector<Oid>& tables) {
    for (Oid table : tables)
      if (const std::string members = emptied_members(table, tables, options_); !members.empty())
        send_change("T", members);
  }

  // Failing would stop the slot for good.
  void send_rows(const core::TableRows& rows) {
    try {
      std::optional<std::string> batch = batches_.take(rows);
      const Oid oid = pg::find_relation(rows.table);
      if (!batch || !OidIsValid(oid)) return;
      // Decoding takes no lock on a user's table.
      const std::shared_ptr<RelationData> relation(PG(RelationIdGetRelation(oid)), RelationClose);
      const std::shared_ptr<DecodedTable> table = tables_.get(relation.get());
      if (table->kind != DecodedTable::Kind::shown) return;
      for_each_sent_row(*table, RelationGetDescr(relation.get()), rows.columns, *batch, options_,
                        [&](const std::string& members) { send_change("I", members); });
    } catch (const core::Malformed& error) {
      std::string members;
      append_member(members, "error", std::string(error.what()));
      send_change("DDL", members);
    }
  }

  LogicalDecodingContext* context_;
  Options options_;
  DecodedTables tables_;
  std::string stamp_;  // what every record of the transaction carries
  const ReorderBufferTXN* transaction_ = nullptr;
  XLogRecPtr position_ = InvalidXLogRecPtr;  // of the change that is being decoded
  std::string members_;
  core::RowBatches batches_;
  bool begun_ = false;
  unsigned changes_ = 0;
};

Decoder& decoder(LogicalDecodingContext* context) { return *static_cast<Decoder*>(context->output_plugin_private); }

void on_startup(LogicalDecodingContext* context, OutputPluginOptions* output, bool) {
  output->output_type = OUTPUT_PLUGIN_TEXTUAL_OUTPUT;
  output->receive_rewrites = false;
  // After an error there is no shutdown callback, so the decoder goes with the context's memory.
  auto* cleanup =
      static_cast<MemoryContextCallback*>(MemoryContextAlloc(context->context, sizeof(MemoryContextCallback)));
  context->output_plugin_private = pg::entry([&] { return new Decoder(context); });
  cleanup->func = [](void* state) { delete static_cast<Decoder*>(state); };
  cleanup->arg = context->output_plugin_private;
  MemoryContextRegisterResetCallback(context->context, cleanup);
}

void on_begin(LogicalDecodingContext* context, ReorderBufferTXN* transaction) {
  pg::entry([&] { decoder(context).begin(transaction); });
}

void on_change(LogicalDecodingContext* context, ReorderBufferTXN*, Relation relation, ReorderBufferChange* change) {
  pg::entry([&] { decoder(context).change(relation, change); });
}

void on_truncate(LogicalDecodingContext* context, ReorderBufferTXN*, int count, Relation* relations,
                 ReorderBufferChange* change) {
  pg::entry([&] { decoder(context).truncate({relations, static_cast<std::size_t>(count)}, change); });
}

void on_commit(LogicalDecodingContext* context, ReorderBufferTXN*, XLogRecPtr) {
  pg::entry([&] { decoder(context).commit(); });
}

bool on_origin(LogicalDecodingContext* context, RepOriginId origin) { return decoder(context).ignores(origin); }

}  // namespace
}  // namespace ddlrepl::plugin

void _PG_output_plugin_init(OutputPluginCallbacks* callbacks) {
  using namespace ddlrepl::plugin;
  callbacks->startup_cb = on_startup;
  callbacks->begin_cb = on_begin;
  callbacks->change_cb = on_change;
  callbacks->truncate_cb = on_truncate;
  callbacks->commit_cb = on_commit;
  callbacks->filter_by_origin_cb = on_origin;
}
