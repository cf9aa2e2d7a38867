// Checks that a statement means here what it meant on the publisher.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

// A schema of the search path that the statement used must be here, or a name would fall through to the next one.
void check_schemas(const core::Event& event);

// Before it runs: fails if it names another object. Returns one that it should change and that is not here, if any.
std::string check_targets(Node* tree, const core::Context& context);

// Afterwards: gives generated names the publisher's spelling, and fails on any other difference.
void check_created(const core::Context& context, const std::vector<ObjectAddress>& created);

void check_extensions(const core::Context& context);

// Whether the object that the event defines is here. Fails if it is another, or is missing and has no definition.
bool is_already_defined(const core::TableUpdate& update);

}  // namespace ddlrepl::replay
