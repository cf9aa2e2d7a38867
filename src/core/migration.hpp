// The DDL that leads from one translation of some objects to the next. It needs no server.
#pragma once

#include "core/translated_piece.hpp"

namespace ddlrepl::core {

struct MigrationStep {
  std::string sql;
  PieceKind kind;  // of the piece that it creates; `schema` for any step that only prepares, renames or drops
};

struct Migration {
  std::vector<MigrationStep> steps{};
  std::vector<Untranslated> unlisted{};
  std::vector<Untranslated> listed{};
};

// `after` has all that is left of the objects in `before`. A piece with the same key is the same object.
Migration plan_migration(const Pieces& before, const Pieces& after);

// Whether a subscriber that converts the column is sure to get the publisher's values.
bool keeps_values(const Piece& before, const Piece& after);

}  // namespace ddlrepl::core
