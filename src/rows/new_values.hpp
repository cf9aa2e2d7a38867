// Values that ALTER TABLE puts into existing rows, where the subscriber could not compute the same ones.
#pragma once

#include "catalog/subjects.hpp"

namespace ddlrepl::rows {

class NewValues {
 public:
  explicit NewValues(AlterTableStmt* statement);  // before it runs

  void note_column(Oid table, AttrNumber column);

  // Puts constants into the change's fills, and returns the tables whose rows must be sent again, with the reason.
  std::map<Oid, std::string> decide(const catalog::Effects& effects, const catalog::Publications& publications,
                                    core::SchemaChange& change) const;

 private:
  struct NewColumn {
    Oid table;
    AttrNumber number;
    Oid file;  // the table's, before any rewrite
  };

  void decide_column(const NewColumn& column, std::map<Oid, std::string>& resent, core::SchemaChange& change) const;

  AlterTableStmt* statement_;
  std::vector<NewColumn> columns_;
  std::map<Oid, std::string> converted_;
};

void refuse_generated_oids(const catalog::Effects& effects);

// Refuses to send a table's rows again where that would lose a subscriber's rows. False if there is no need to.
bool may_resend(Oid table, const core::TableChange& entry, const catalog::Publications& publications);

// Sends all rows of the tables as inserts, which the preceding event has announced, and closes that event.
void resend(const std::map<Oid, std::string>& tables, const core::Event& announcement,
            const catalog::Publications& publications);

}  // namespace ddlrepl::rows
