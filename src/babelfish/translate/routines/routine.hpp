// One routine as the subscriber has it.
#pragma once

#include "babelfish/translate/routines/statements.hpp"
#include "core/translated_piece.hpp"

namespace ddlrepl::translate::routines {

// These throw Untranslatable, and have to run in a subtransaction that will be rolled back.

// A function or a procedure. `interface` is filled in, its name and parameters first.
core::Piece translate_routine(Analyzer& analyzer, Interface& interface, const FindRoutine& find_routine, Needs& needs);

// A trigger, with a function for each of its events. This is in triggers.cpp.
core::Pieces translate_trigger(const Source& source, Oid trigger, const FindRoutine& find_routine, Needs& needs);

// The two share the rest.

// What a trigger adds to the block of its function.
struct Frame {
  core::Strings declarations{};
  core::Strings first{};
  core::Strings last{};
};

// The block of PL/pgSQL, quoted. `frame_of` is asked once the statements have been translated.
std::string translate_block(RoutineScope& scope, const std::function<Frame(const StatementTranslator&)>& frame_of);

// `word` is FUNCTION or PROCEDURE. A piece with another `header` is another object.
core::Piece routine_piece(const std::string& key, const std::string& word, const std::string& schema,
                          const std::string& name, const std::string& types, const std::string& header,
                          const std::string& rest);

}  // namespace ddlrepl::translate::routines
