// What an event says to the subscribers of a publication that translates from Babelfish to stock PostgreSQL.
#pragma once

#include "core/names.hpp"

namespace ddlrepl::core {

// On a subscriber, this schema holds what translations need besides the publisher's objects.
constexpr const char* kSupportSchema = "ddlrepl_tsql";

// A row of ddlrepl.untranslated.
struct Untranslated {
  std::string kind;
  std::string identity;
  std::string reason{};
  std::string source{};
};

struct Translation {
  PublicationNames publications{};
  Strings steps{};    // PostgreSQL's SQL, with every name qualified; it runs in the place of the event's own steps
  Strings schemas{};  // They are created where they are missing, since Babelfish has some from the start.
  std::vector<Untranslated> unlisted{};  // These leave ddlrepl.untranslated, and have only a kind and an identity.
  std::vector<Untranslated> listed{};

  bool does_nothing() const { return steps.empty() && unlisted.empty() && listed.empty(); }
};

}  // namespace ddlrepl::core
