# Replay over TDS is built where FreeTDS's headers are installed. `make FREETDS=no` leaves it out all the same.
ifeq ($(FREETDS),no)
src/babelfish/tds_client.o: override CPPFLAGS += -DDDLREPL_WITHOUT_FREETDS
endif
