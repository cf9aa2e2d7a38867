#include "rows/checksum.hpp"

#include <bit>

#include "catalog/bare_columns.hpp"
#include "core/checksums.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"
#include "rows/row_filter.hpp"
#include "rows/text_form.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace ddlrepl::rows {
namespace {

constexpr int kGroupsPerLevel = 16;

// Of the text in UTF-8, so that it is the same in a database of another encoding.
uint64 hash_of(const std::string& text, uint64 seed) {
  const std::string bytes = pg::in_utf8(text);
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()),
                             seed);
}

// A sum does not depend on the order of the rows. Keeping only 32 bits says less about them.
void add_to_digest(int64_t& digest, uint64 hash) { digest = static_cast<uint32>(digest + (hash >> 8)); }

// Calls `take` with the hash of each row's inputs, and with that of its computed columns.
void hash_rows(Oid table, const core::Checksum& columns, const catalog::Publication* filtering,
               const std::function<void(uint64, uint64)>& take) {
  const PortableText settings;
  std::string text;
  for (Oid member : storing_tables(table)) {
    const pg::OpenRelation open(member, AccessShareLock);
    ColumnWriter inputs(open, columns.inputs);
    ColumnWriter computed(open, columns.computed);
    ExprState* filter = filtering == nullptr ? nullptr : row_filter_of(*filtering, open);
    ExprContext* context = PG(CreateStandaloneExprContext());
    for_each_row(open, [&](TupleTableSlot* row) {
      context->ecxt_scantuple = row;
      if (filter != nullptr && !PG(ExecQualAndReset(filter, context))) return true;
      const auto hash = [&](ColumnWriter& writer, uint64 seed) {
        text.clear();
        writer.append(text, row);
        return hash_of(text, seed);
      };
      const uint64 input_hash = hash(inputs, 0);
      take(input_hash, hash(computed, input_hash));
      return true;
    });
  }
}

// The groups halve in size from level to level, so that some are small enough to have the same rows on both nodes. A
// table of at most `most_listed` rows gets a list instead.
std::vector<core::RowGroup> groups_of(Oid table, const core::Checksum& columns, std::size_t most_listed = 0,
                                      const catalog::Publication* filtering = nullptr) {
  std::map<int, core::RowGroup> groups;
  std::vector<core::RowGroup> result;
  hash_rows(table, columns, filtering, [&](uint64 input_hash, uint64 value_hash) {
    if (result.size() <= most_listed) result.push_back(core::listed_row(input_hash, value_hash));
    const int number = std::countl_zero(input_hash) * kGroupsPerLevel + static_cast<int>(input_hash % kGroupsPerLevel);
    core::RowGroup& group = groups[number];
    group.number = number;
    group.rows++;
    add_to_digest(group.inputs, input_hash);
    add_to_digest(group.values, value_hash);
  });
  if (result.size() <= most_listed) return result;
  result.clear();
  for (const auto& [number, group] : groups) result.push_back(group);
  return result;
}

std::string subject_of(const core::Checksum& checksum) {
  core::Strings names;
  for (const std::string& name : checksum.computed) names.push_back(pg::quoted(name));
  return (names.size() == 1 ? "column " : "columns ") + core::join(names, ", ") + " of table " +
         pg::quoted(checksum.table.text());
}

core::Checksum checksum_of(Oid table, core::Strings computed, const core::Strings& unreliable,
                           const catalog::Publication& publication) {
  const core::Strings bare = catalog::bare_columns(publication, table);
  std::erase_if(computed, [&](const std::string& name) { return core::contains(bare, name); });
  core::Checksum checksum{.table = pg::name_of(table), .computed = computed};
  for (const auto& column : pg::columns_of(pg::OpenRelation(table, AccessShareLock))) {
    const std::string name = NameStr(column.attname);
    if (column.attgenerated == '\0' && !core::contains(computed, name) && !core::contains(unreliable, name) &&
        !core::contains(bare, name))
      checksum.inputs.push_back(name);
  }
  if (!computed.empty()) checksum.groups = groups_of(table, checksum, core::kMostListedRows, &publication);
  return checksum;
}

bool sends_all_of(const catalog::Publication& publication, Oid table) {
  return catalog::bare_columns(publication, table).empty() &&
         std::ranges::all_of(storing_tables(table),
                             [&](Oid member) { return catalog::listing_for(publication, member).filter.empty(); });
}

}  // namespace

std::vector<core::Checksum> checksums_of(Oid table, const core::Strings& computed, const core::Strings& unreliable,
                                         const std::vector<const catalog::Publication*>& publications) {
  std::vector<core::Checksum> checksums;
  std::optional<std::size_t> of_all;
  for (const catalog::Publication* publication : publications) {
    if (!publication->covers(table)) continue;
    const bool sends_all = sends_all_of(*publication, table);
    if (!sends_all || !of_all) checksums.push_back(checksum_of(table, computed, unreliable, *publication));
    if (sends_all && !of_all) of_all = checksums.size() - 1;
    (sends_all ? checksums.at(of_all.value_or(0)) : checksums.back()).publications.push_back(publication->name);
  }
  std::erase_if(checksums, [](const core::Checksum& checksum) { return checksum.groups.empty(); });
  return checksums;
}

void verify(const core::Checksum& expected, Oid table) {
  const core::Strings present = pg::column_names(table);
  const auto is_present = [&](const std::string& name) { return core::contains(present, name); };
  // A column is missing if the DBA has skipped the statement.
  if (!std::ranges::all_of(expected.computed, is_present) || !std::ranges::all_of(expected.inputs, is_present)) return;
  core::ChecksumComparison comparison(expected);
  if (core::lists_rows(expected))
    hash_rows(table, expected, nullptr,
              [&](uint64 inputs, uint64 values) { comparison.add(core::listed_row(inputs, values)); });
  else
    for (const core::RowGroup& group : groups_of(table, expected)) comparison.add(group);
  if (const auto fault = comparison.fault(subject_of(expected)))
    pg::fail({ERRCODE_DATA_EXCEPTION, fault->text, fault->hint, fault->detail});
}

core::ViewDigest digest_of_view(Oid view) {
  core::ViewDigest result{pg::name_of(view)};
  for (const core::RowGroup& group : groups_of(view, {.table = result.view, .computed = pg::column_names(view)}))
    result.digest += group.values;
  return result;
}

void verify(const core::ViewDigest& expected) {
  const Oid view = pg::find_relation(expected.view);
  if (PG(get_rel_relkind(view)) == RELKIND_MATVIEW && digest_of_view(view).digest == expected.digest) return;
  pg::fail({.sqlstate = ERRCODE_DATA_EXCEPTION,
            .text = "materialized view " + pg::quoted(expected.view.text()) +
                    " would have other rows here than on the publisher",
            .hint = "Accept this subscriber's rows with ddlrepl.approve.  To have the rows sent in future, publish all "
                    "that the view reads.",
            .detail = "The publisher could not send the view's rows, so this subscriber has run its query."});
}

}  // namespace ddlrepl::rows
