# The ddlrepl command. The Makefile includes this after PGXS.
CLI = src/cli/ddlrepl
CLI_OBJS = $(filter src/cli/%,$(ALL_OBJS))

# The parts that need no server.
UNIT_OBJS += $(addprefix src/cli/,options.o failure.o clone/contents.o diff/compare.o diff/ignore.o diff/intended.o)
UNIT_OBJS += $(addprefix src/cli/follow/,sql_words.o renamer.o renamed_objects.o column_text.o messages.o)
EXTRA_CLEAN += $(CLI) $(CLI_OBJS) $(CLI_OBJS:.o=.d)

# A test compares what this program reads over libpq with what the server reads for itself.
PRINT_SCHEMA_OBJS = test/readers/print_schema.o $(addprefix src/cli/,connection.o failure.o interrupt.o diff/reader.o)
EXTRA_CLEAN += print-schema test/readers/print_schema.o test/readers/print_schema.d
print-schema: $(PRINT_SCHEMA_OBJS) $(CORE_OBJS)
	$(CXX) $(CXXFLAGS) -o $@ $^ $(LDFLAGS) $(LDFLAGS_EX) $(libpq)

all: $(CLI)
$(CLI): $(CLI_OBJS) $(CORE_OBJS)
	$(CXX) $(CXXFLAGS) -o $@ $^ $(LDFLAGS) $(LDFLAGS_EX) $(libpq)

$(CLI_OBJS) $(PRINT_SCHEMA_OBJS): override CPPFLAGS += -I$(libpq_srcdir)
$(CLI_OBJS) $(PRINT_SCHEMA_OBJS): | cli-folders
cli-folders:
	@mkdir -p $(sort $(dir $(CLI_OBJS) $(PRINT_SCHEMA_OBJS)))

install: install-cli
install-cli: $(CLI)
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $(CLI) '$(DESTDIR)$(bindir)/ddlrepl'

uninstall: uninstall-cli
uninstall-cli:
	rm -f '$(DESTDIR)$(bindir)/ddlrepl'

.PHONY: cli-folders install-cli uninstall-cli
-include $(CLI_OBJS:.o=.d) $(PRINT_SCHEMA_OBJS:.o=.d)
