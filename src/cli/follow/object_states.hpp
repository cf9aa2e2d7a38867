// Reads the present state of the objects that an outcome names, through the model of a schema.
#pragma once

#include "cli/follow/objects.hpp"

namespace ddlrepl::cli::follow {

struct PresentObject {
  LocalObject local;
  core::ObjectOutcome state;
};

// By their labels in the outcome. An object that is not here is left out.
std::map<std::string, PresentObject> read_present_objects(Session& session, const core::Outcome& wanted);

// The order of the names in a list of dependencies rests on how they are spelled, so both sides have to be sorted.
void sort_dependencies(core::State& state);

}  // namespace ddlrepl::cli::follow
