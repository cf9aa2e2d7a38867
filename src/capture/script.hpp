// Extension scripts that write rows. Those rows are logged while the script runs, and replay makes them again. So the
// statement's event goes ahead of them and the subscriber drops them; a closing event then sends the tables whole.
#pragma once

#include "capture/table_changes.hpp"

namespace ddlrepl::capture {

class Script {
 public:
  bool is_open() const { return open_; }

  // Sends the statement's event, unless that has been done. It must precede what is about to be logged.
  void open(core::Event& event, const catalog::Publications& publications);

  // Whether the table's rows are the script's, and so must wait for the event.
  static bool owns(Oid table, const catalog::Publications& publications);

  void note_write(Oid table);

  // Lists the written tables to be sent again, and refuses if the subscriber could not have dropped their rows.
  void close(TableChanges& tables) const;

 private:
  struct Written {
    core::QualifiedName name;
    core::Strings columns;
  };
  std::map<Oid, Written> written_;
  bool open_ = false;
};

}  // namespace ddlrepl::capture
