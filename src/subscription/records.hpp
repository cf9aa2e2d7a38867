// Small files under the data directory, in which what is known about a subscription's failures outlives a rollback.
// None of this uses a catalog or raises a server error.
#pragma once

#include "core/failure.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

class RecordFile {
 public:
  // `topic` tells a subscription's files apart.
  RecordFile(Oid subscription, const std::string& topic);

  static RecordFile of_failure(Oid subscription, core::FailureKind kind, Oid table = InvalidOid);

  template <class Record>
  std::optional<Record> read() const {
    return core::unpack<Record>(bytes());
  }
  std::string bytes() const;
  void write(const std::string& bytes) const;
  void remove() const;

 private:
  std::string path_;
};

// The tables for whose copies a failure is on record.
std::vector<Oid> tables_on_record(Oid subscription);

void remove_records(Oid subscription);

}  // namespace ddlrepl::subscription
