// The tables that only a routine sees: table parameters, table variables, #tables, inserted and deleted.
//
// Analysis needs a relation for each. So each gets a stand-in, which has columns and no storage, and goes when the
// translation's subtransaction is rolled back. On the subscriber, a table that the routine writes is a temporary one,
// which lasts for one call.
#pragma once

#include "babelfish/translate/routines/analyzer.hpp"
#include "babelfish/translate/translator.hpp"

namespace ddlrepl::translate::routines {

class LocalTables {
 public:
  struct Table {
    std::string name;  // T-SQL's
    std::string sql;   // what stands for it in FROM
    bool is_writable;
  };

  LocalTables(Analyzer& analyzer, core::Strings& support) : analyzer_(analyzer), support_(support) {}

  void add_readable(const std::string& name, Oid like, const std::string& sql);
  void add_like(const std::string& name, Oid like);
  void add_defined(const std::string& name, const CreateStmt* definition, const std::string& text);
  void add_for_result(const std::string& name, const Query* query);

  const Table* find(Oid stand_in) const;
  const Table* find(const std::string& name) const { return find(analyzer_.relation_named(name)); }

  // The statements that begin and end each call.
  const core::Strings& creation() const { return creation_; }
  core::Strings removal() const;

 private:
  Oid add_stand_in(const Table& table, List* columns);
  std::string temporary_name(const std::string& name) const;
  void create(Oid stand_in, const std::map<std::string, std::string>& rules);
  std::string rules_of(Oid stand_in, const ColumnDef* column, const std::string& text);
  void add_key(Oid stand_in, const core::Strings& columns, core::Strings& statements);

  Analyzer& analyzer_;
  core::Strings& support_;
  std::map<Oid, Table> tables_;
  core::Strings creation_;
  core::Strings temporary_;
};

// The relation behind a table type, which the subscriber has as an empty table.
Oid relation_of_table_type(Oid type);

// A name that fits into an identifier, and is that of no other routine.
std::string short_name_of(const core::QualifiedName& routine);

}  // namespace ddlrepl::translate::routines
