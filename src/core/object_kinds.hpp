// The kinds of object, their properties, and where the catalogs keep each. The reader inside the server follows these
// directions by itself, and the reader over libpq turns them into queries.
#pragma once

#include "core/schema.hpp"

namespace ddlrepl::core {

// How a text is got from a row of a catalog. A null gives the empty text, and so does an OID of 0.
struct Source {
  enum class Form {
    constant,    // `text`
    column,      // `column`, as a cast to text gives it
    identity,    // that of the object in the catalog `text` whose OID is in `column`, or of its column `second`
    type,        // the name of the type in `column`, with the modifier in `second`
    role,        // the name of the role in `column`
    expression,  // the tree in `column` as SQL, with the names of the relation in `second`
    function,    // the result of the built-in function `text` for `column`
    quoted,      // the part, as an identifier
    pattern,     // `text`, with one part in the place of each %s
    choice,      // the part that stands where `cases` has the value of `column`, and otherwise the last part
    unless,      // the first part, unless it equals the second
    rows,        // the part for each row of the catalog `text` that matches `keys`
    elements,    // the part for each element of the array in `column`, which it reads as the column kElement
  };
  Form form = Form::constant;
  std::string column{};
  std::string second{};
  std::string text{};
  std::vector<Source> parts{};
  Strings cases{};
  std::vector<std::pair<std::string, std::string>> keys{};  // a column there, and a column here or a number

  // A list is ordered by the number in the column `order`, and then by its texts. Equal entries count once.
  std::string order{};
  std::string separator = ", ";

  bool prints_sql() const;
};

constexpr const char* kElement = "element";
constexpr const char* kPosition = "position";  // that of an element, for `order`

// What a property is read for.
enum Use : unsigned { kForDiff = 1, kForDefinition = 2, kForOutcome = 4, kForAll = 7 };

struct Property {
  std::string name;
  Source source;
  unsigned uses = kForDiff | kForDefinition;
  std::string name_in_events = name;
  bool is_one_for_each = false;  // The value is an array of name=value, and each of those is a property of its own.
  bool needs_same_major = false;

  void add_to(Properties& properties, std::string value, Use use) const;
};

struct ObjectKind {
  std::string catalog{};
  std::string owner{};     // a column
  std::string acl{};       // a column
  char acl_type = '\0';    // as acldefault takes it; without one, there are no built-in privileges
  std::string table{};     // the column that names the relation which the object is, or is a part of
  std::string relkinds{};  // These tell apart the kinds in pg_class.
  std::vector<Property> properties{};
};

// The kinds that a server of this major version has. A column is the kind whose catalog is pg_attribute.
std::vector<ObjectKind> object_kinds(int major);

}  // namespace ddlrepl::core
