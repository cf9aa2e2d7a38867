// Extension scripts that write rows. Those rows are logged while the script runs, and replay makes them again. So the
// statement's event goes ahead of them and the subscriber drops them; a closing event then sends the tables whole.
#pragma once

#include "capture/membership.hpp"

namespace ddlrepl::capture {

class Script {
 public:
  bool is_open() const { return open_; }
  void set_open() { open_ = true; }

  // Whether the table's rows are the script's, and so must wait for the event.
  static bool owns(Oid table, const pg::Publications& publications);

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
