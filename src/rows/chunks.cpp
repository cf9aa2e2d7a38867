#include "rows/chunks.hpp"

#include "catalog/outbox.hpp"
#include "core/table_rows.hpp"
#include "dialect/dialect.hpp"
#include "pg/columns.hpp"
#include "pg/compat.hpp"
#include "rows/row_filter.hpp"
#include "rows/text_form.hpp"
#include "store/bridge.hpp"

extern "C" {
#include "replication/slot.h"
#include "utils/bytea.h"
}

namespace ddlrepl::rows {
namespace {

constexpr std::size_t kBytesPerBatch = std::size_t{1} << 20;
constexpr std::size_t kMostBytesPerEvent = 2 * kBytesPerBatch;

// A slot that is made from now on begins after this transaction. From 16 on, a standby can have slots of its own.
bool may_be_read_by_plugin() {
  return pg::guarded([] {
    GetTopTransactionId();
    bool found = false;
    LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
    for (int i = 0; i < max_replication_slots; i++)
      if (const ReplicationSlot* slot = &ReplicationSlotCtl->replication_slots[i]; slot->in_use)
        found |= SlotIsPhysical(slot)
                     ? pg::compat::kMajor >= 16
                     : slot->data.database == MyDatabaseId && strstr(NameStr(slot->data.plugin), "ddlrepl") != nullptr;
    LWLockRelease(ReplicationSlotControlLock);
    return found;
  });
}

// One way to write the table's rows. Publications that agree in all of this share their events.
struct Shape {
  Oid published_as;
  core::Strings columns;
  bool is_translated;

  bool operator==(const Shape&) const = default;
};

struct Reader {
  std::string publication;
  Shape shape;
  ExprState* filter = nullptr;
};

// The rows of a batch in one shape.
struct Chunk {
  const Shape* shape;
  ColumnWriter writer;
  core::PublicationNames publications{};
  std::string text{};
};

class Sender {
 public:
  explicit Sender(const pg::OpenRelation& table) : table_(table) {}

  void add_publication(const catalog::Publication& publication) {
    const core::Strings listed = catalog::listing_for(publication, oid()).columns;
    Shape shape{catalog::published_as(publication, oid()), {}, publication.translates};
    for (const FormData_pg_attribute& column : pg::columns_of(table_))
      if (column.attgenerated == '\0' && (listed.empty() || core::contains(listed, NameStr(column.attname))) &&
          (publication.translates || !dialect::current().is_made_by_each_node(column.atttypid)))
        shape.columns.emplace_back(NameStr(column.attname));
    if (!publication.translates) core::add_all(shape.columns, dialect::current().columns_of_session(oid(), listed));
    ExprState* filter = row_filter_of(publication, table_);
    // A subscription of several publications takes the first chunk of a batch, and follows the topmost table.
    const auto depth = [](const Shape& one) { return pg::ancestors_of(one.published_as).size(); };
    const auto deeper =
        std::ranges::find_if(readers_, [&](Reader& other) { return depth(other.shape) > depth(shape); });
    readers_.insert(deeper, {publication.name, std::move(shape), filter});
  }

  // The plugin shows all that is stored.
  void add_plugin() {
    Shape shape{oid(), {}, false};
    for (const FormData_pg_attribute& column : pg::columns_of(table_))
      if (column.attgenerated == '\0' || column.attgenerated == ATTRIBUTE_GENERATED_STORED)
        shape.columns.emplace_back(NameStr(column.attname));
    readers_.push_back({core::kPluginAudience, std::move(shape)});
  }

  uint64 send() {
    if (readers_.empty()) return 0;
    uint64 count = 0;
    ExprContext* context = PG(CreateStandaloneExprContext());
    std::string passes(readers_.size(), 'y');
    for_each_row(table_, [&](TupleTableSlot* row) {
      context->ecxt_scantuple = row;
      for (std::size_t i = 0; i < readers_.size(); i++)
        if (ExprState* filter = readers_[i].filter) passes[i] = PG(ExecQualAndReset(filter, context)) ? 'y' : 'n';
      for (Chunk& chunk : batch_for(passes)) append(chunk, row);
      if (waiting_bytes_ >= kBytesPerBatch) flush();
      return ++count > 0;
    });
    flush();
    return count;
  }

 private:
  Oid oid() const { return RelationGetRelid(table_.get()); }

  // `passes` has a letter for each reader.
  std::vector<Chunk>& batch_for(const std::string& passes) {
    const auto [batch, is_new] = batches_.try_emplace(passes);
    std::vector<Chunk>& chunks = batch->second;
    if (!is_new) return chunks;
    const pg::Swap<MemoryContext> until_flush(CurrentMemoryContext, batch_memory_);
    for (std::size_t i = 0; i < readers_.size(); i++) {
      if (passes[i] != 'y') continue;
      const Shape& shape = readers_[i].shape;
      auto chunk = std::ranges::find_if(chunks, [&](const Chunk& one) { return *one.shape == shape; });
      if (chunk == chunks.end()) {
        chunk = chunks.insert(chunk, {&shape, ColumnWriter(table_, shape.columns)});
        if (!shape.is_translated) chunk->writer.write_for_own_dialect(table_);
      }
      chunk->publications.push_back(readers_[i].publication);
    }
    return chunks;
  }

  void append(Chunk& chunk, TupleTableSlot* row) {
    // A dialect's binary values can be read as a bytea only in the escape format.
    const pg::Swap<int> binary(bytea_output, chunk.shape->is_translated ? BYTEA_OUTPUT_ESCAPE : BYTEA_OUTPUT_HEX);
    const std::size_t before = chunk.text.size();
    chunk.writer.append_for_copy(chunk.text, row);
    waiting_bytes_ += chunk.text.size() - before;
  }

  void flush() {
    static int64 last_batch = 0;
    for (const auto& [passes, chunks] : std::exchange(batches_, {})) {
      last_batch++;
      for (const Chunk& chunk : chunks) send_in_pieces(chunk, last_batch);
    }
    waiting_bytes_ = 0;
    PG(MemoryContextReset(batch_memory_));
  }

  static void send_in_pieces(const Chunk& chunk, int64 batch) {
    const core::QualifiedName name = pg::name_of(chunk.shape->published_as);
    std::string_view rest = chunk.text;
    for (int piece = 0; !rest.empty(); piece++) {
      const pg::Scratch memory;
      std::size_t length = rest.size();
      if (length > kMostBytesPerEvent + MAX_MULTIBYTE_CHAR_LEN)
        length = PG(pg_mbcliplen(rest.data(), kMostBytesPerEvent + MAX_MULTIBYTE_CHAR_LEN, kMostBytesPerEvent));
      core::Event event = catalog::start_bookkeeping("rows of table " + name.text(),
                                                     core::TableRows{.table = name,
                                                                     .columns = chunk.shape->columns,
                                                                     .text = std::string(rest.substr(0, length)),
                                                                     .batch = batch,
                                                                     .piece = piece,
                                                                     .goes_on = length < rest.size()});
      event.context.publications = chunk.publications;
      event.context.settings.clear();
      store::send_rows(event);
      rest.remove_prefix(length);
    }
  }

  const pg::OpenRelation& table_;
  std::vector<Reader> readers_;
  std::map<std::string, std::vector<Chunk>> batches_;  // by the readers whose filters the rows pass
  std::size_t waiting_bytes_ = 0;
  MemoryContext batch_memory_ =
      PG(AllocSetContextCreate(CurrentMemoryContext, "ddlrepl batch", ALLOCSET_DEFAULT_SIZES));
};

}  // namespace

uint64 send_table_rows(Oid table, const core::PublicationNames& audience, const catalog::Publications& publications) {
  const pg::OpenRelation open(table, ShareRowExclusiveLock);
  if (open->rd_rel->relkind != RELKIND_RELATION) return 0;
  const pg::OwnWork unobserved;
  const pg::Scratch memory;
  const PortableText settings;
  Sender sender(open);
  for (const catalog::Publication& publication : publications)
    if (core::contains(audience, publication.name) && publication.inserts && publication.covers(table))
      sender.add_publication(publication);
  if (may_be_read_by_plugin()) sender.add_plugin();
  return sender.send();
}

}  // namespace ddlrepl::rows
