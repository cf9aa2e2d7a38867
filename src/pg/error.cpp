#include "pg/error.hpp"

namespace ddlrepl::pg {
namespace {

void emit(int level, int sqlstate, const char* text, const char* hint, const char* detail) {
  ereport(level, errcode(sqlstate), errmsg_internal("%s", text), *detail ? errdetail_internal("%s", detail) : 0,
          *hint ? errhint("%s", hint) : 0);
}

// The server's record of where an error goes, put back however a guard is left.
struct Handlers {
  sigjmp_buf* jump = PG_exception_stack;
  ErrorContextCallback* context = error_context_stack;
  void restore() const {
    PG_exception_stack = jump;
    error_context_stack = context;
  }
  ~Handlers() { restore(); }
};

}  // namespace

// The copy gets memory of its own: whatever was current may be gone before the error is raised again.
Error::Error()
    : memory_(new MemoryContext(AllocSetContextCreate(TopMemoryContext, "ddlrepl error", ALLOCSET_SMALL_SIZES)),
              [](MemoryContext* memory) {
                if (*memory != nullptr) MemoryContextDelete(*memory);
                delete memory;
              }) {
  MemoryContext before = MemoryContextSwitchTo(*memory_);
  data_ = CopyErrorData();
  MemoryContextSwitchTo(before);
  FlushErrorState();
}

void Error::add_context(const std::string& line) {
  const std::string all = data_->context == nullptr ? line : data_->context + ("\n" + line);
  data_->context = PG(MemoryContextStrdup(*memory_, all.c_str()));
}

void Error::set_hint(const std::string& hint) { data_->hint = PG(MemoryContextStrdup(*memory_, hint.c_str())); }

ErrorData* Error::hand_back() {
  MemoryContextSetParent(std::exchange(*memory_, nullptr), ErrorContext);
  return data_;
}

void report(int level, const Message& message) {
  PG(emit(level, message.sqlstate, message.text.c_str(), message.hint.c_str(), message.detail.c_str()));
}

void fail(const Message& message) {
  report(ERROR, message);
  pg_unreachable();
}

void detail::run_guarded(void (*body)(void*), void* argument) {
  const Handlers handlers;
  MemoryContext memory = CurrentMemoryContext;
  sigjmp_buf jump;
  if (sigsetjmp(jump, 0) == 0) {
    PG_exception_stack = &jump;
    body(argument);
    return;
  }
  handlers.restore();
  MemoryContextSwitchTo(memory);
  throw Error();
}

void detail::run_entry(void (*body)(void*), void* argument) {
  ErrorData* error = nullptr;
  int sqlstate = ERRCODE_INTERNAL_ERROR;
  char text[256];
  try {
    body(argument);
    return;
  } catch (Error& caught) {
    error = caught.hand_back();
  } catch (const std::bad_alloc&) {
    sqlstate = ERRCODE_OUT_OF_MEMORY;
    strlcpy(text, "out of memory", sizeof text);
  } catch (const std::exception& caught) {
    strlcpy(text, caught.what(), sizeof text);
  } catch (...) {
    strlcpy(text, "unknown exception in ddlrepl", sizeof text);
  }
  if (error == nullptr) emit(ERROR, sqlstate, text, "", "");
  if (error->elevel == FATAL) {
    error_context_stack = nullptr;  // the error already has its context
    ThrowErrorData(error);
  }
  ReThrowError(error);
}

}  // namespace ddlrepl::pg
