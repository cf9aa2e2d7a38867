#include "subscription/own_rows.hpp"

#include "pg/columns.hpp"
#include "rows/text_form.hpp"
#include "subscription/window.hpp"

extern "C" {
#include "common/hashfn.h"
#include "storage/buffile.h"
#include "utils/resowner.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr int64 kHashesInMemory = int64{1} << 20;

using Visitor = std::function<void(uint64 hash)>;

// Hashes of rows in a temporary file, which keeps memory flat. All tables of a window share one.
class HashFile {
 public:
  static std::shared_ptr<HashFile> of_window() {
    static std::weak_ptr<HashFile> current;
    if (auto file = current.lock()) return file;
    auto file = std::make_shared<HashFile>();
    when_window_closes([file] { PG(BufFileClose(file->file_)); });
    current = file;
    return file;
  }

  HashFile() {
    const pg::Swap<MemoryContext> memory(CurrentMemoryContext, CurTransactionContext);
    const pg::Swap<ResourceOwner> owner(CurrentResourceOwner, CurTransactionResourceOwner);
    file_ = PG(BufFileCreateTemp(false));
  }

  int64 size() const { return size_; }

  // Nothing may be added once the file has been read.
  void add(uint64 hash) {
    PG(BufFileWrite(file_, &hash, sizeof hash));
    size_++;
  }

  void read(int64 first, int64 count, const Visitor& visit) const {
    uint64 hash = 0;
    bool found = PG(BufFileSeek(file_, 0, first * sizeof hash, SEEK_SET)) == 0;
    for (int64 i = 0; found && i < count; i++) {
      found = PG(BufFileRead(file_, &hash, sizeof hash)) == sizeof hash;
      visit(hash);
    }
    if (!found)
      pg::fail({.sqlstate = ERRCODE_IO_ERROR,
                .text = "could not read back a temporary file",
                .hint = "Look at the disk that holds temporary files."});
  }

 private:
  BufFile* file_;
  int64 size_ = 0;
};

struct Tally {
  int64 rows = 0;
  uint64 sum = 0;

  void add(uint64 hash) {
    rows++;
    sum += hash;
  }
  bool operator==(const Tally&) const = default;
};

class OldRows {
 public:
  OldRows(Oid table, core::Strings key) : table_(table), key_(std::move(key)) {
    hash_rows([&](uint64 hash) {
      file_->add(hash);
      tally_.add(hash);
    });
  }

  // The result is a lower bound, and zero only if none is missing.
  int64 count_missing() const {
    if (!pg::is_table(table_)) return 0;  // An override has dropped it.
    const core::Strings columns = pg::column_names(table_);
    if (!std::ranges::all_of(key_, [&](const std::string& name) { return core::contains(columns, name); }))
      return std::max<int64>(tally_.rows - rows::count_rows(table_), 0);
    Tally now;
    hash_rows([&](uint64 hash) { now.add(hash); });
    if (now == tally_ || now.rows < tally_.rows) return tally_.rows - now.rows;
    // The publisher has rows that were not here, and they may make up for some that it has not.
    const uint64 shares = tally_.rows / kHashesInMemory + 1;
    int64 missing = 0;
    for (uint64 share = 0; share < shares && missing == 0; share++) missing = count_missing_in(share, shares);
    return missing;
  }

 private:
  void hash_rows(const Visitor& visit) const {
    const rows::PortableText settings;
    const pg::OpenRelation table(table_, AccessExclusiveLock);
    rows::ColumnWriter writer(table, key_);
    std::string text;
    rows::for_each_row(table, [&](TupleTableSlot* row) {
      text.clear();
      writer.append(text, row);
      visit(hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()), 0));
      return true;
    });
  }

  int64 count_missing_in(uint64 share, uint64 shares) const {
    std::map<uint64, int64> awaited;
    file_->read(first_, tally_.rows, [&](uint64 hash) {
      if (hash % shares == share) awaited[hash]++;
    });
    hash_rows([&](uint64 hash) {
      if (const auto found = awaited.find(hash); found != awaited.end() && --found->second == 0) awaited.erase(found);
    });
    int64 missing = 0;
    for (const auto& [hash, rows] : awaited) missing += rows;
    return missing;
  }

  Oid table_;
  core::Strings key_;
  std::shared_ptr<HashFile> file_ = HashFile::of_window();
  int64 first_ = file_->size();
  Tally tally_;
};

}  // namespace

void expect_rows_back(Oid table, const core::Strings& key) {
  if (!rows::has_rows(table)) return;
  when_rows_have_arrived([table, old = std::make_shared<OldRows>(table, key)](bool approved) {
    if (const int64 missing = approved ? 0 : old->count_missing(); missing > 0)
      refuse_loss_of_rows(table, "The publisher has sent all its rows again, and at least " + std::to_string(missing) +
                                     " of those here " + (missing == 1 ? "is" : "are") + " not among them.");
  });
}

void refuse_loss_of_rows(Oid table, const std::string& why) {
  pg::fail(
      {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
       .text = "replay would remove this subscriber's own rows from table " + pg::quoted(pg::name_of(table).text()),
       .hint = "Move those rows to another table for now, or let them go with ddlrepl.approve.",
       .detail = why});
}

}  // namespace ddlrepl::subscription
