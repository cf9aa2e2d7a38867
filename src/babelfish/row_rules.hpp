// Stores arriving rows as the T-SQL client's own session stored them. The apply worker and COPY speak PostgreSQL's
// dialect, in which a Babelfish table's checks, computed columns and filtered indexes mean something else.
#pragma once

#include <list>

#include "babelfish/unrounded_input.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"

namespace ddlrepl::babelfish {

// What a table needs. It is read from the catalogs once, and again after the table has changed.
struct TableTraits {
  std::string database{};           // its logical database; empty for a table in a plain PostgreSQL schema
  std::string search_path{};        // that of the database's owner
  bool calls_tsql = false;          // An expression of the table calls a function that is written in T-SQL.
  bool needs_database = false;      // Such a function runs when a row is stored, and may name the database's objects.
  bool may_read_first_day = false;  // An expression of the table may depend on SET DATEFIRST.
  // The computed columns that may, each with the columns that it is computed from, and the checks that may.
  std::map<std::string, core::Strings> first_day_columns{};
  core::Strings first_day_checks{};
  core::Strings unsteady_checks{};  // They read tables, the clock or the session, so only the publisher can judge.
  AttrNumber rowversion = InvalidAttrNumber;
  Oid small_datetime = InvalidOid;  // that type, if a column has it
  std::set<Oid> sized_aliases{};    // the columns' types that have a length of their own, such as SYSNAME
};

bool is_rowversion(Oid type);

std::shared_ptr<const TableTraits> traits_of(Oid table);

std::optional<std::string> identifying_text(Datum value, Oid type);  // for the dialect

// While this lives, the session stores rows in one table under that table's rules. It changes the table's entry in
// this process's relation cache, and nothing in the catalogs.
class RowRules {
 public:
  explicit RowRules(Oid table);
  ~RowRules();
  RowRules(const RowRules&) = delete;

  // From now on, a search by the whole row ignores the ROWVERSION.
  void begin_search();
  void end_search();

  void use_first_day(int day);

  // From now on, these computed columns are stored as they come.
  void keep_values_of(const core::Strings& columns);

  // The rows are copies, and nobody knows any more under which first day of the week they were written.
  void forget_first_day();

  const TableTraits& traits() const { return *traits_; }

  // The server has built the relation cache's entry anew, or may have.
  void adapt_descriptors();

 private:
  // A descriptor of the table or of one of its partitions, with what was in it before.
  struct Adapted {
    TupleDesc descriptor;
    std::vector<int32> typmods;
    std::vector<char*> blanked_checks{};
    std::vector<FormData_pg_attribute*> kept_columns{};
    FormData_pg_attribute* hidden_rowversion = nullptr;
  };

  void adapt(TupleDesc descriptor);
  void leave_out_expressions(Adapted& adapted);
  void enter_session();

  std::shared_ptr<const TableTraits> traits_;  // An invalidation may remove them from the cache meanwhile.
  std::list<pg::OpenRelation> tables_;
  std::vector<Adapted> adapted_;
  std::optional<UnroundedInput> unrounded_;
  std::list<pg::Swap<int32>> alias_lengths_;
  core::Strings kept_columns_;
  bool knows_first_day_ = true;
  bool searching_ = false;

  // These hold the session's state from before.
  MemoryContext message_memory_;
  Port* client_;
  std::optional<std::string> search_path_;
  std::optional<bool> spoke_tsql_;
  std::optional<pg::Swap<int>> first_day_;
};

}  // namespace ddlrepl::babelfish
