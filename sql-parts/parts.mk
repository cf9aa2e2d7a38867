# Appends the files of this folder to the installed update script.
install: install-parts
install-parts: installdirs
	cat $(ROOT)/ddlrepl--1.0--1.1.sql $(sort $(wildcard $(ROOT)/sql-parts/*.sql)) >'$(DESTDIR)$(datadir)/extension/ddlrepl--1.0--1.1.sql'
DATA := $(filter-out ddlrepl--1.0--1.1.sql,$(DATA))
