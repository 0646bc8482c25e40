lib_LTLIBRARIES = lib/libtickprof.la lib/libtickprof-reader.la
pkgconfig_DATA = lib/tickprof.pc lib/tickprof-reader.pc
EXTRA_DIST += lib/tickprof.map lib/tickprof-reader.map

LIBRARY_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden

format_sources = \
	lib/format/format.h \
	lib/format/header.c \
	lib/format/wire.h

lib_libtickprof_la_SOURCES = $(format_sources) \
	lib/base/arena.h \
	lib/base/bell.h \
	lib/base/counters.c lib/base/counters.h \
	lib/base/courier.c lib/base/courier.h \
	lib/base/log.c lib/base/log.h \
	lib/base/procfs.c lib/base/procfs.h \
	lib/base/sort.h \
	lib/base/sys.c lib/base/sys.h \
	lib/base/util.h \
	lib/settings/parse.c lib/settings/parse.h \
	lib/settings/settings.c lib/settings/settings.h \
	lib/capture/fiber.c \
	lib/capture/frames.c \
	lib/capture/labels.c \
	lib/capture/lane.c lib/capture/lane.h \
	lib/capture/methods.c lib/capture/methods.h \
	lib/capture/ring.h \
	lib/capture/sample.c lib/capture/sample.h \
	lib/capture/thread.c lib/capture/thread.h \
	lib/timer/median.c lib/timer/median.h \
	lib/timer/probe.c lib/timer/probe.h \
	lib/capture/schedule.h \
	lib/timer/switches.c lib/timer/switches.h \
	lib/timer/timer.c lib/timer/timer.h \
	lib/sink/callback.c \
	lib/sink/directory.c \
	lib/sink/files.c lib/sink/files.h \
	lib/sink/sink.h \
	lib/flush/accounts.c lib/flush/accounts.h \
	lib/flush/encoder.c lib/flush/encoder.h \
	lib/flush/flusher.c lib/flush/flusher.h \
	lib/flush/ledger.c lib/flush/ledger.h \
	lib/flush/settle.c \
	lib/flush/tables.c lib/flush/tables.h \
	lib/flush/writer.c lib/flush/writer.h \
	lib/session/copies.c lib/session/copies.h \
	lib/session/run.c lib/session/run.h \
	lib/session/session.c
lib_libtickprof_la_CFLAGS = $(LIBRARY_CFLAGS)
lib_libtickprof_la_LIBADD = $(ZLIB_LIBS)
# Its threads and TLS destructor outlive dlclose, and lazy binding would need the host's stack.
lib_libtickprof_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-z,now \
	-Wl,--version-script=$(srcdir)/lib/tickprof.map
EXTRA_lib_libtickprof_la_DEPENDENCIES = lib/tickprof.map

lib_libtickprof_reader_la_SOURCES = $(format_sources) \
	lib/reader/catalog.c lib/reader/catalog.h \
	lib/reader/chunk.c \
	lib/reader/definitions.c lib/reader/definitions.h \
	lib/reader/index.c \
	lib/reader/paths.c \
	lib/reader/reader.c \
	lib/reader/stream.c lib/reader/stream.h
lib_libtickprof_reader_la_CFLAGS = $(LIBRARY_CFLAGS)
lib_libtickprof_reader_la_LIBADD = $(ZLIB_LIBS)
lib_libtickprof_reader_la_LDFLAGS = -version-info 0:0:0 \
	-Wl,--version-script=$(srcdir)/lib/tickprof-reader.map
EXTRA_lib_libtickprof_reader_la_DEPENDENCIES = lib/tickprof-reader.map
