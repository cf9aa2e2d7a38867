#include "subscription/cures.hpp"

namespace ddlrepl::subscription {
namespace {

bool mentions(const ErrorData& error, const char* text) {
  return strstr(pg::str(error.message).c_str(), text) != nullptr;
}

std::string cure_for_rows(core::FailureKind kind, const ErrorData& error) {
  if (std::string cure = cure_for_function(error); !cure.empty()) return cure;
  const int code = error.sqlerrcode;
  // FOR ALL TABLES also carries ddlrepl's own tables, and a later version has more of them.
  if (code == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE && mentions(error, "\"ddlrepl."))
    return "The publisher has a later version of ddlrepl, so this subscriber needs upgrading: install that version "
           "here, and run ALTER EXTENSION ddlrepl UPDATE.";
  if (code == ERRCODE_UNIQUE_VIOLATION || code == ERRCODE_EXCLUSION_VIOLATION)
    return kind == core::FailureKind::copy
               ? "The table had rows before its copy began.  Truncate it on this subscriber."
               : "Delete or change the conflicting row on this subscriber, or drop the index if only this node has it.";
  if (ERRCODE_TO_CATEGORY(code) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
    return "The publisher has accepted this row.  Drop or relax the constraint on this subscriber.";
  if (code == ERRCODE_INSUFFICIENT_PRIVILEGE) return "Grant that privilege to the subscription's owner.";
  if (error.hint != nullptr) return error.hint;
  if (code == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE || ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION)
    return "Make the table on this subscriber like the publisher's.  ddlrepl diff shows how they differ.";
  return "Fix the cause on this subscriber.";
}

}  // namespace

bool is_about_missing_object(const ErrorData& error) {
  const int code = error.sqlerrcode;
  return code == ERRCODE_UNDEFINED_OBJECT || code == ERRCODE_UNDEFINED_SCHEMA || code == ERRCODE_UNDEFINED_TABLE ||
         code == ERRCODE_UNDEFINED_FUNCTION || code == ERRCODE_UNDEFINED_FILE;
}

std::string cure_for_function(const ErrorData& error) {
  if (!is_about_missing_object(error) || error.internalquery == nullptr) return "";
  return "The function of an index, a constraint or a trigger runs here with an empty search_path, so it finds only "
         "qualified names.  Give it a path with ALTER FUNCTION ... SET search_path, or create what it lacks.";
}

std::string cure_for(core::FailureKind kind, const ErrorData& error) {
  const bool connection =
      kind == core::FailureKind::connection || ERRCODE_TO_CATEGORY(error.sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION;
  const std::string cure = connection ? "Check that the publisher is up, that the subscription's connection string is "
                                        "right, and that its publications exist."
                                      : cure_for_rows(kind, error);
  return cure + "  The subscription then retries by itself.";
}

}  // namespace ddlrepl::subscription
