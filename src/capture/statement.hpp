// One DDL statement on the publisher, from just before it runs until its event is written.
#pragma once

#include "babelfish/statement.hpp"
#include "capture/maintenance.hpp"
#include "capture/membership.hpp"
#include "capture/rewrite.hpp"
#include "capture/rows.hpp"
#include "capture/script.hpp"
#include "capture/subjects.hpp"
#include "pg/hooks.hpp"
#include "pg/statements.hpp"

namespace ddlrepl::capture {

struct Source {
  Node* tree;        // its locations count from the start of `text`
  const char* text;  // the whole query string
  int location;
  int length;
  bool tsql = false;
  ParamListInfo parameters = nullptr;
};

class RunningStatement : public pg::Watcher {
 public:
  RunningStatement(const Source& source, pg::Kind kind, std::shared_ptr<const pg::Publications> publications);

  // Writes the event. Only the first call does anything.
  void finish();

  void keep_local() { membership_.reset(); }  // for a statement on a publication: only follow its name

  bool is_tsql() const { return tsql_.has_value(); }
  bool is_script() const { return script_.has_value(); }
  void open_script();  // the script's event must precede what is about to be logged
  void script_creates_table_as() { table_as_ = true; }

  void on_object(ObjectAccessType access, const ObjectAddress& object) override;
  void on_write(Oid table) override;

 private:
  void read_text(const Source& source, std::size_t offset);
  void send_schema_change();
  void send_role_change();
  void send_table_ahead(Oid table);
  void replace_table_sent_ahead();
  void choose_audience(const std::vector<Subject>& subjects);
  void list_objects(const std::vector<Subject>& named, const std::vector<Subject>& created);
  void add_tables(const std::vector<Subject>& named, const std::vector<Subject>& created, TableChanges& tables) const;
  void choose_steps(const std::vector<Subject>& created);

  Node* tree_;
  pg::Kind kind_;
  std::shared_ptr<const pg::Publications> publications_;
  core::Event event_;
  Effects effects_;
  std::optional<std::vector<Subject>> named_;  // set early if the statement may take the names away
  std::optional<Rewrite> rewrite_;             // one of these two
  std::optional<babelfish::TsqlStatement> tsql_;
  std::optional<Rows> rows_;
  std::optional<Membership> membership_;
  std::optional<Script> script_;
  std::optional<Maintenance> maintenance_;
  bool table_as_ = false;  // the next table to be created gets its rows at once
  Oid sent_ahead_ = InvalidOid;
  bool finished_ = false;
};

}  // namespace ddlrepl::capture
