// The rows and checksums that follow an event.
#pragma once

#include "catalog/publications.hpp"
#include "rows/sameness.hpp"

namespace ddlrepl::rows {

// What subscribers need in order to end with the publisher's rows in one table.
struct Need {
  Sameness sameness = Sameness::same;  // of the values that they would compute
  std::string reason{};                // why they might not compute the same ones
  core::Strings changed{};             // columns that have been dropped or converted
  core::Strings doubted{};             // columns whose values are doubtful
  core::Strings generated{};           // doubtful columns that subscribers compute even for rows that are sent

  void raise(Sameness level, const std::string& why) {
    if (level <= sameness) return;
    sameness = level;
    reason = why;
  }
};

// Refuses to send a table's rows again where that would lose a subscriber's rows. False if there is no need to.
bool may_resend(Oid table, const core::TableChange& entry, const catalog::Publications& publications);

// Whether sending the rows again would do no harm, as far as this node can see.
bool is_safe_to_resend(Oid table, const catalog::Publications& publications);

// SET SCHEMA does not lock a table's partitions. This locks those whose rows it will send, before the statement runs,
// so that none of their writers becomes the victim of a deadlock.
void lock_entering_partitions(const RangeVar* table, const std::string& new_schema,
                              const catalog::Publications& publications);

// Marks the entry as sent again, and adds what a subscriber needs to keep the values of its own columns.
void announce_rows(Oid table, core::TableChange& entry, const catalog::Publications& publications);

// The same in a cascade, for rows that are about to arrive here as `received` has announced.
void announce_rows_again(Oid table, const core::TableChange& received, core::TableChange& entry,
                         const catalog::Publications& publications);

struct Shipment {
  std::map<Oid, std::string> tables{};  // those whose rows are sent again, with the reason
  std::vector<core::Checksum> checksums{};
  Oid view = InvalidOid;  // a materialized view whose rows are sent

  void check_size() const;

  // Call this after the event that announces the rows has been sent. It ends with an event of its own.
  void send(const core::Event& announcement, const catalog::Publications& publications) const;
};

}  // namespace ddlrepl::rows
