#include "core/projection.hpp"

namespace ddlrepl::core {

PublicationNames audience_of(const Event& event) {
  PublicationNames audience = event.context.publications;
  for (const Part& part : event.context.parts) add_all(audience, part.publications);
  if (event.context.translation) add_all(audience, event.context.translation->publications);
  return audience;
}

Event project(Event event, const PublicationNames& audience) {
  const auto narrow = [&](PublicationNames& names) {
    std::erase_if(names, [&](const std::string& name) { return !contains(audience, name); });
    return !names.empty();
  };
  Context& context = event.context;
  narrow(context.publications);
  for (Part& part : context.parts)
    if (!narrow(part.publications)) part.steps.clear();
  if (context.translation && !narrow(context.translation->publications)) context.translation.reset();
  if (auto* positions = std::get_if<SequencePositions>(&context.body)) {
    for (Sequence& sequence : positions->sequences) narrow(sequence.publications);
    std::erase_if(positions->sequences, [](const Sequence& sequence) { return sequence.publications.empty(); });
  }
  return event;
}

}  // namespace ddlrepl::core
