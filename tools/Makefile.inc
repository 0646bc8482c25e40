bin_PROGRAMS = tools/tickprof

tools_tickprof_SOURCES = lib/settings/parse.c lib/settings/settings_table.c \
	tools/commands.h \
	tools/export.c \
	tools/info.c \
	tools/main.c \
	tools/record.c \
	tools/report.c \
	tools/common/containers.c tools/common/containers.h \
	tools/common/fail.c tools/common/fail.h \
	tools/common/intern.c tools/common/intern.h \
	tools/common/options.c tools/common/options.h \
	tools/common/output.c tools/common/output.h \
	tools/common/text.c tools/common/text.h \
	tools/common/units.c tools/common/units.h \
	tools/export/folded.c \
	tools/export/formats.h \
	tools/profile/functions.c tools/profile/functions.h \
	tools/profile/import.c \
	tools/profile/json.h \
	tools/profile/profile.h \
	tools/profile/scan.c \
	tools/profile/summary.c tools/profile/summary.h \
	tools/profile/tree.c tools/profile/tree.h \
	tools/record/child.c tools/record/child.h \
	tools/record/program.c tools/record/program.h \
	tools/symbols/debug_info.c tools/symbols/debug_info.h \
	tools/symbols/demangle.c tools/symbols/demangle.h
tools_tickprof_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tools $(DW_CFLAGS) -DLIBDIR='"$(libdir)"'
tools_tickprof_LDADD = lib/libtickprof-reader.la $(DW_LIBS) $(DEMANGLE_LIBS) -lm
tools_tickprof_LDFLAGS = -static
