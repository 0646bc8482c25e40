ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/lib $(ZLIB_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
AM_CXXFLAGS = -std=c++17 -pthread $(WARNINGS) -Wpedantic

include_HEADERS = include/tickprof.h
pkginclude_HEADERS = \
	include/tickprof/bench.h \
	include/tickprof/common.h \
	include/tickprof/disabled.h \
	include/tickprof/inline.h \
	include/tickprof/reader.h \
	include/tickprof/spans.h \
	include/tickprof/spans-disabled.h

EXTRA_DIST = LICENSE README.md autogen.sh docs package-lock.json package.json scripts
noinst_PROGRAMS =

include lib/Makefile.inc
include tools/Makefile.inc
include samples/Makefile.inc
include tests/Makefile.inc

uninstall-hook:
	-rmdir '$(DESTDIR)$(pkgincludedir)' '$(DESTDIR)$(pkglibexecdir)' '$(DESTDIR)$(cmakedir)'
