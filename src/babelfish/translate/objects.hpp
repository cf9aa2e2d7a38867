// Reads the publisher's objects from its catalogs, as the pieces of a PostgreSQL database.
#pragma once

#include "babelfish/translate/types.hpp"
#include "core/translated_piece.hpp"
#include "pg/catalog_rows.hpp"

namespace ddlrepl::translate {

namespace routines {
class Translations;
}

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
core::Pieces pieces_of(const Unit& unit, routines::Translations& translations);

// The extended property MS_Description as COMMENT statements: for all objects, or where this transaction has set or
// removed it from that command on. These are in descriptions.cpp.
core::Strings all_descriptions();
core::Strings descriptions_changed_since(CommandId command);

// The rest is shared among the files that read each kind of object.

std::string key_of(const Unit& unit);
std::string digest(const std::string& text);  // a few digits that differ if the text does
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

// How many layers of views lie under a relation; nothing if the subscriber lacks it. This is in views.cpp.
std::optional<std::int32_t> layers_of_views(Oid relation);

// grants.cpp
void add_principal(const Unit& unit, core::Pieces& pieces);        // a user, a role or a login
std::vector<Oid> all_principals();                                 // the users and roles
std::string creation_unless_left_behind(const std::string& role);  // by an earlier clone
void add_relation_grants(Oid relation, bool is_translated, core::Pieces& pieces);
void add_routine_grants(const Unit& unit, const std::string& identity, const Piece* routine, core::Pieces& pieces);
void add_schema_grants(const Unit& unit, const std::string& identity, core::Pieces& pieces);

// listed.cpp
void add_surroundings(const pg::OpenRelation& relation, core::Pieces& pieces);  // triggers, policies, rules and grants
void add_listed_object(const Unit& unit, core::Pieces& pieces);
void list_routine(const Unit& unit, const std::string& reason, core::Pieces& pieces);
void list_statements(const Unit& routine, const std::map<int, std::string>& reasons_by_line, core::Pieces& pieces);
void list_trigger(const FormData_pg_trigger& trigger, const std::string& reason, core::Pieces& pieces);
void list_object(const std::string& key, const std::string& kind, const std::string& identity,
                 const std::string& reason, const std::string& source, core::Pieces& pieces);
bool is_shipped(const core::QualifiedName& name);  // Babelfish has put it into a user's schema.
bool is_users_routine(Oid routine);

// What follows a sequence's name in CREATE SEQUENCE.
std::string sequence_options(Oid sequence);

}  // namespace ddlrepl::translate
