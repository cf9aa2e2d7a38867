// AFTER triggers. PostgreSQL gives the changed rows only to a trigger for one event, so each event gets a trigger and a
// function of its own. Like any plain trigger, they do not fire for the rows that a subscription applies.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/helpers.hpp"
#include "babelfish/translate/routines/routine.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "commands/trigger.h"
}

namespace ddlrepl::translate::routines {
namespace {

using Event = Firing::Event;

struct EventForm {
  Event event;
  int16 flag;
  const char* suffix;  // of its names, if the trigger has other events too
  const char* word;
  const char* tables;
};

// Triggers fire in the order of their names. A $ sorts before any letter, digit or _, so a suffix keeps that order.
constexpr EventForm kEvents[] = {
    {Event::insert, TRIGGER_TYPE_INSERT, "$insert", "INSERT", "NEW TABLE AS inserted"},
    {Event::update, TRIGGER_TYPE_UPDATE, "$update", "UPDATE", "OLD TABLE AS deleted NEW TABLE AS inserted"},
    {Event::remove, TRIGGER_TYPE_DELETE, "$delete", "DELETE", "OLD TABLE AS deleted"}};

class TriggerTranslation {
 public:
  TriggerTranslation(const Source& source, const FormData_pg_trigger& trigger, const FindRoutine& find_routine,
                     Needs& needs)
      : source_(source),
        trigger_(trigger),
        find_routine_(find_routine),
        needs_(needs),
        table_(relation_piece(PieceKind::table, trigger.tgrelid)) {}

  void add_event(const EventForm& form, core::Pieces& pieces) {
    Analyzer analyzer(source_);
    Interface interface;
    Firing firing{trigger_.tgrelid, form.event};
    RoutineScope scope(analyzer, interface, find_routine_, needs_, &firing);
    scope.use_relation(firing.table);
    for (const auto& [name, lacking] : {std::pair("inserted", Event::remove), std::pair("deleted", Event::insert)})
      if (source_.mentions(name))
        scope.tables().add_readable(
            name, firing.table,
            form.event == lacking ? "(SELECT * FROM " + table_.qualified_name() + " LIMIT 0)" : name);
    const std::string body =
        translate_block(scope, [&](const StatementTranslator& statements) { return frame(scope, firing, statements); });

    const bool is_only_event = (trigger_.tgtype & TRIGGER_TYPE_EVENT_MASK) == form.flag;
    const std::string suffix = is_only_event && firing.tested_columns.empty() ? "" : form.suffix;
    Piece function = routine_piece(key_of({ProcedureRelationId, source_.oid}), "FUNCTION",
                                   pg::identifier(source_.name.schema), derived_name(source_.name.name, suffix), "",
                                   "() RETURNS trigger", " LANGUAGE plpgsql AS " + body);
    add_trigger(derived_name(NameStr(trigger_.tgname), suffix), form.word,
                std::string("REFERENCING ") + form.tables + " EXECUTE FUNCTION " + function.qualified_name() + "()",
                function.key, pieces);
    pieces.push_back(std::move(function));
    for (AttrNumber column : firing.tested_columns) add_marker(column, pieces);
  }

 private:
  std::string setting(const std::string& purpose) const {
    return setting_for(short_name_of(source_.name) + '_' + purpose);
  }

  Frame frame(RoutineScope& scope, const Firing& firing, const StatementTranslator& statements) const {
    const auto is_on = [](const std::string& name) {
      return "coalesce(current_setting(" + name + ", true) = 'on', false)";
    };
    const auto set = [](const std::string& name, const char* value) {
      return "PERFORM set_config(" + name + ", '" + value + "', true);";
    };
    Frame frame;
    for (AttrNumber column : firing.tested_columns) {
      const std::string mark = setting(std::to_string(column));
      frame.declarations.push_back(updated_variable(column) + " boolean := " + is_on(mark) + ';');
      frame.first.push_back(set(mark, "off"));
    }
    // Babelfish does not fire a trigger that is already running.
    if (scope.interface().writes) {
      frame.first.push_back("IF " + is_on(setting("runs")) + " THEN RETURN NULL; END IF;");
      frame.first.push_back(set(setting("runs"), "on"));
      frame.last.push_back(set(setting("runs"), "off"));
    }
    if (statements.counts_rows())
      frame.first.push_back(std::string(kRowCount) + " := (SELECT count(*) FROM " +
                            (firing.event == Event::remove ? "deleted);" : "inserted);"));
    return frame;
  }

  // Only a trigger for UPDATE OF a column can tell whether the statement has set it. This one fires just before the
  // one that wants to know, and leaves a mark.
  void add_marker(AttrNumber column, core::Pieces& pieces) {
    const std::string name = derived_name(NameStr(trigger_.tgname), '$' + std::to_string(column));
    if (name.size() >= NAMEDATALEN - strlen("$update")) give_up("UPDATE() in a trigger with so long a name");
    Oid type = InvalidOid;
    Oid collation = InvalidOid;
    int32 modifier = -1;
    PG(get_atttypetypmodcoll(trigger_.tgrelid, column, &type, &modifier, &collation));
    // It stands in the way of a change to the column's type, so it is then made anew.
    add_trigger(
        name, "UPDATE OF " + column_name(trigger_.tgrelid, column),
        "EXECUTE FUNCTION " + helper("mark_column", needs_.support) + '(' + setting(std::to_string(column)) + ')',
        key_of({ProcedureRelationId, source_.oid}) + ' ' +
            core::join({std::to_string(type), std::to_string(modifier), std::to_string(collation)}, " "),
        pieces);
  }

  void add_trigger(const std::string& name, const std::string& event, const std::string& rest, const std::string& key,
                   core::Pieces& pieces) const {
    const std::string table = table_.qualified_name();
    const std::string sql = "CREATE TRIGGER " + name + " AFTER " + event + " ON " + table + ' ' + rest;
    pieces.push_back({.kind = PieceKind::trigger,
                      .key = key + '/' + digest(sql) + trigger_.tgenabled,
                      .schema = table_.schema,
                      .table = table_.name,
                      .name = name,
                      .definition = sql,
                      .undo = "DROP TRIGGER IF EXISTS " + name + " ON " + table});
    if (trigger_.tgenabled != TRIGGER_DISABLED) return;
    Piece disabling = pieces.back();
    disabling.key += " disabled";
    disabling.definition = "ALTER TABLE " + table + " DISABLE TRIGGER " + name;
    disabling.undo.clear();
    pieces.push_back(std::move(disabling));
  }

  const Source& source_;
  const FormData_pg_trigger& trigger_;
  const FindRoutine& find_routine_;
  Needs& needs_;
  Piece table_;
};

}  // namespace

core::Pieces translate_trigger(const Source& source, Oid oid, const FindRoutine& find_routine, Needs& needs) {
  const pg::CatalogRow row = pg::row_of({TriggerRelationId, oid, 0}).value();
  const FormData_pg_trigger& trigger = *row.form<Form_pg_trigger>();
  if (!TRIGGER_FOR_AFTER(trigger.tgtype)) give_up("an INSTEAD OF trigger");
  if (TRIGGER_FOR_ROW(trigger.tgtype) || TRIGGER_FOR_TRUNCATE(trigger.tgtype) || !pg::is_table(trigger.tgrelid) ||
      row.field(Anum_pg_trigger_tgqual) || trigger.tgattr.dim1 != 0 ||
      (trigger.tgenabled != TRIGGER_FIRES_ON_ORIGIN && trigger.tgenabled != TRIGGER_DISABLED))
    give_up("this kind of trigger");
  core::Pieces pieces;
  TriggerTranslation translation(source, trigger, find_routine, needs);
  for (const EventForm& form : kEvents)
    if ((trigger.tgtype & form.flag) != 0) translation.add_event(form, pieces);
  return pieces;
}

}  // namespace ddlrepl::translate::routines
