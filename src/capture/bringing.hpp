// Sends the definitions of objects that enter a partial scope without a statement that creates them.
#pragma once

#include "capture/needs.hpp"

namespace ddlrepl::capture {

// Finds out anew what the scope needs. Subscribers are taken to have that, since their tables could not exist
// otherwise.
void survey_needs(const catalog::Publication& publication);

// After a schema has left the scope: what the rest needs of it stays in.
void keep_needs_in_scope(const catalog::Publication& publication);

// Finds out the needs where they are not known, as after a restore.
void survey_unknown_needs(const catalog::Publications& publications);

// Sends what these new or altered objects have come to need, to each publication that has them in scope. Call this
// before their own event is sent.
void bring_needs_of(const Objects& objects, const catalog::Publications& publications);

// The same for a table that subscribers are about to create from its definition.
void bring_needs_of_table(Oid table, const catalog::Publication& publication);

// Call this before an object other than a table moves to another schema. If that takes it into a scope, this sends it.
// If it takes it out of one that still needs it, it stays in.
void prepare_move(const ObjectAddress& object, const std::string& schema, const catalog::Publications& publications);

// Schemas that have just been added to a publication.
class NewSchemas {
 public:
  NewSchemas(catalog::Publication publication, std::vector<Oid> schemas);
  NewSchemas(const NewSchemas&) = delete;

  void send_what_tables_need();  // before the tables' own event
  void send_the_rest();

 private:
  bool subscribers_have(const catalog::Place& place) const;

  catalog::Publication publication_;
  std::vector<Oid> schemas_;
  Needs needs_;
};

}  // namespace ddlrepl::capture
