#include "subscription/table_rows.hpp"

#include "core/json.hpp"
#include "core/table_rows.hpp"
#include "dialect/dialect.hpp"
#include "pg/applied_rows.hpp"
#include "pg/compat_replication.hpp"
#include "rows/text_form.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"
#include "subscription/owners_code.hpp"
#include "subscription/row_inserter.hpp"
#include "subscription/window.hpp"

extern "C" {
#include "utils/rls.h"
}

namespace ddlrepl::subscription {
namespace {

struct Delivery {
  core::RowBatches batches;
  std::set<Oid> expected;
  std::set<Oid> filled;
  bool is_ignored = false;
};

[[noreturn]] void refuse(const std::string& rows, const std::string& why) {
  pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
            .text = "cannot store " + rows + ": " + why,
            .hint = "Look at the subscription's publications."});
}

std::shared_ptr<Delivery> delivery_of_window() {
  static std::weak_ptr<Delivery> current;
  if (auto delivery = current.lock()) return delivery;
  auto delivery = std::make_shared<Delivery>();
  when_window_closes([delivery] {
    if (delivery->batches.is_inside_batch()) refuse("rows that are sent again", "the last one is incomplete");
  });
  current = delivery;
  return delivery;
}

Oid lock_table(const core::QualifiedName& name) {
  const Oid table = PG(RangeVarGetRelid(makeRangeVar(pstrdup(name.schema.c_str()), pstrdup(name.name.c_str()), -1),
                                        RowExclusiveLock, true));
  if (!pg::is_table(table) || name.schema == store::kSchema)
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_TABLE,
              .text = "table " + pg::quoted(name.text()) + " does not exist on this subscriber",
              .hint = "Create it as the publisher has it."});
  return table;
}

// The role under which the server stores a table's rows, with the same checks.
class StoringRole {
 public:
  explicit StoringRole(const pg::OpenRelation& table) {
    const Oid mine = my_subscription().owner;
    const Oid role = pg::compat::stores_rows_as_owner(my_subscription()) ? mine : table->rd_rel->relowner;
    const Oid oid = RelationGetRelid(table.get());
    const auto require = [&](bool holds, const char* hint) {
      if (!holds)
        pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
                  .text = "permission denied to store the rows of table " + pg::quoted(pg::name_of(oid).text()),
                  .hint = hint});
    };
    require(PG(pg::compat::can_become(mine, role)), "Grant the table's owner to the subscription's owner.");
    require(PG(pg_class_aclcheck(oid, role, ACL_INSERT)) == ACLCHECK_OK, "Grant INSERT to the role that stores them.");
    role_.emplace(role, would_gain_privileges(role, mine) ? SECURITY_RESTRICTED_OPERATION : 0);
    require(PG(check_enable_rls(oid, InvalidOid, true)) != RLS_ENABLED,
            "Row security applies to the role that stores them.  Let that role bypass it.");
  }

 private:
  pg::FreeRole unrestricted_;
  std::optional<pg::Role> role_;
  pg::Settings settings_;
};

// All values are read first, so that the table's own expressions run under the worker's usual settings.
std::set<Oid> store(Oid oid, const core::Strings& columns, const core::CopyValues& texts, const std::set<Oid>& unseen) {
  const pg::Scratch memory;
  const pg::FreshSnapshot snapshot;
  const pg::OpenRelation table(oid, RowExclusiveLock);
  const StoringRole role(table);
  const pg::NestedRow for_listeners(oid);
  const std::shared_ptr<void> rules = dialect::current().start_storing_rows(oid, columns);
  RowInserter inserter(table, columns, unseen);
  std::vector<pg::Field> values(texts.values.size());
  {
    const rows::ReadingSettings settings;
    for (std::size_t i = 0; i < values.size(); i++)
      if (texts.values[i] != nullptr) values[i] = inserter.read(i % columns.size(), texts.values[i]);
  }
  std::set<Oid> filled;
  for (std::size_t row = 0; row < texts.rows; row++)
    filled.insert(inserter.insert(values.data() + row * columns.size()));
  return filled;
}

}  // namespace

void expect_table_rows(Oid table) { delivery_of_window()->expected.insert(table); }

void ignore_table_rows() { delivery_of_window()->is_ignored = true; }

std::vector<Oid> store_table_rows(const core::TableRows& rows) {
  const std::shared_ptr<Delivery> delivery = delivery_of_window();
  if (delivery->is_ignored) return {};
  std::optional<std::string> batch;
  core::CopyValues texts;
  try {
    batch = delivery->batches.take(rows);
    if (!batch) return {};
    texts = core::split_copy_text(*batch, rows.columns.size());
  } catch (const core::Malformed& error) {
    refuse("the rows of table " + pg::quoted(rows.table.text()), error.what());
  }
  const Oid table = lock_table(rows.table);
  // The event that has announced the rows has restarted any copy of the table, and that brings them instead.
  if (following(my_subscription().oid, table).state != SUBREL_STATE_READY) return {};
  std::vector<Oid> first_filled;
  for (Oid filled : store(table, rows.columns, texts, delivery->expected))
    if (delivery->expected.contains(filled) && delivery->filled.insert(filled).second) first_filled.push_back(filled);
  return first_filled;
}

}  // namespace ddlrepl::subscription
