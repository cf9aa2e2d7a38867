// Whether a property has the same value on two nodes, and what differs between two schemas.
#pragma once

#include "core/schema.hpp"

namespace ddlrepl::core {

struct Comparer {
  int publisher_major;
  int subscriber_major;

  // A false alarm stops replay. So its check allows for the enum labels that a DBA has added, and for all that another
  // major version may word differently, at the price of missing some differences.
  bool is_lenient = false;

  bool agree(const std::string& property, const std::string& publisher, const std::string& subscriber) const;

  // A name has to be quoted from the major version on that makes it a keyword. This gives a form that both share.
  std::string shared_spelling(std::string text) const;
};

struct PropertyDifference {
  std::string property;
  std::string publisher;
  std::string subscriber;
  bool operator==(const PropertyDifference&) const = default;
};

struct Difference {
  enum class Kind { missing, extra, changed, rows };
  Kind kind;
  ObjectName key;
  std::vector<PropertyDifference> changes{};
  bool operator==(const Difference&) const = default;
};

// The parts of a relation that only one side has are not listed.
std::vector<Difference> compare(const Schema& publisher, const Schema& subscriber);

}  // namespace ddlrepl::core
