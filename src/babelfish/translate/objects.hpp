// Reads the publisher's objects from its catalogs, as the pieces of a PostgreSQL database.
#pragma once

#include "babelfish/translate/types.hpp"
#include "core/translated_piece.hpp"
#include "pg/catalog_rows.hpp"

namespace ddlrepl::translate {

using core::Piece;
using core::PieceKind;

// An object that is translated as a whole: a table with its columns and constraints, an index, a view, and so on.
struct Unit {
  Oid catalog;
  Oid oid;

  auto operator<=>(const Unit&) const = default;
};

// The unit that an object is or belongs to; nothing if it is gone, or is of no interest.
std::optional<Unit> unit_of(const ObjectAddress& object);

std::set<Unit> all_units();

// The pieces are empty if the object is gone, or is one of the server's own. Call this under pg::OwnSettings.
core::Pieces pieces_of(const Unit& unit);

// The extended property MS_Description as COMMENT statements: for all objects, or where this transaction has set or
// removed it from that command on. These are in descriptions.cpp.
core::Strings all_descriptions();
core::Strings descriptions_changed_since(CommandId command);

// The rest is shared among the files that read each kind of object.

std::string key_of(const Unit& unit);
core::Piece relation_piece(core::PieceKind kind, Oid relation);

// `key` tells it from any other untranslated piece.
core::Piece untranslated(const std::string& key, const std::string& kind, const std::string& identity,
                         const std::string& reason, const std::string& source);

Node* read_tree(const std::string& tree);  // from the form in which the catalogs store an expression

void add_table(Oid table, core::Pieces& pieces);                            // tables.cpp
void add_constraints(const pg::OpenRelation& table, core::Pieces& pieces);  // constraints.cpp
void add_index(Oid index, core::Pieces& pieces);                            // likewise
void add_view(Oid view, core::Pieces& pieces);                              // views.cpp

// Whether the table, or one that it is a partition of, is partitioned by the column. This is in tables.cpp.
bool is_partition_key(Oid table, const char* column);

// column_rules.cpp
void add_column_rules(const Piece& column, const Type& type, core::Pieces& pieces);
std::string derived_name(const std::string& name, const std::string& suffix);  // quoted, and short enough

// These are in listed.cpp, and add only untranslated pieces.
void add_surroundings(const pg::OpenRelation& relation, core::Pieces& pieces);  // triggers, policies, rules and grants
void add_listed_object(const Unit& unit, core::Pieces& pieces);
bool is_shipped(const core::QualifiedName& name);  // Babelfish has put it into a user's schema.

// What follows a sequence's name in CREATE SEQUENCE.
std::string sequence_options(Oid sequence);

}  // namespace ddlrepl::translate
