// A clone that was cut short, and how the next run goes on from it.
//
// Until its last transaction, a clone keeps a record on the subscriber: the comment of an empty schema. It names the
// slot, and each object that the clone makes, with a digest of its SQL. The next run takes a new slot and a new
// snapshot. It keeps an object if the digest is the same and it keeps all that the object depends on, and drops the
// others. Rows are kept only if their checksum is that of the new snapshot, so nothing rests on how the run ended.
#pragma once

#include "cli/clone/contents.hpp"
#include "cli/endpoint.hpp"

namespace ddlrepl::cli::clone {

struct CloneSource;

bool holds_unfinished_clone(Connection& subscriber);

// Keeps other clones out of the database while the session lasts. Fails if one stays at work for `seconds`.
void lock_out_other_clones(Connection& subscriber, int seconds);

// Ends the sessions, and drops the slot, that a killed clone has left behind.
void clear_away_remains(Connection& publisher, Connection subscriber, int seconds);

// What the entries' objects are called on any server, by the entries' ids. Comments, grants and the like have no name.
std::map<int, std::string> name_entries(Connection& snapshot, const ArchiveContents& contents);

// Those of all the database's objects, or of some.
std::set<std::string> names_of_objects(Connection& connection, const std::optional<std::set<ObjectId>>& some = {});

class CloneRecord {
 public:
  // Writes the record, and drops what cannot be kept of an earlier run.
  CloneRecord(Connection& subscriber, CloneSource& source);

  // What the subscriber lacks.
  ArchiveContents remaining() const;
  bool keeps_any() const { return !kept_.empty(); }

  // Call this when all that comes before the rows exists. An index or a constraint is made by one statement, so it is
  // complete whenever it exists.
  void note_schema_created();

  static void remove(Connection& subscriber);

 private:
  struct PresentObject {
    bool may_stay;
    std::string drop;
    std::size_t turn;  // in which to drop it
  };

  void compute_digests(const std::map<int, std::string>& statements);
  std::map<std::string, PresentObject> read_present();
  void choose_kept(const std::map<std::string, PresentObject>& present);
  void drop_the_rest();
  void write();

  Connection& subscriber_;
  const CloneSource& source_;
  std::map<std::string, std::string> digests_;   // by name, as of this run
  std::map<std::string, std::string> recorded_;  // The digest is empty while an object may be incomplete.
  std::set<std::string> found_;                  // These were there before the first run.
  std::set<int> kept_;
};

}  // namespace ddlrepl::cli::clone
