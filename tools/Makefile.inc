bin_PROGRAMS = tools/tickprof

tools_tickprof_SOURCES = lib/settings/parse.c \
	tools/commands.h \
	tools/export.c \
	tools/info.c \
	tools/main.c \
	tools/report.c \
	tools/common/containers.c tools/common/containers.h \
	tools/common/fail.c tools/common/fail.h \
	tools/common/intern.c tools/common/intern.h \
	tools/common/options.c tools/common/options.h \
	tools/common/output.c tools/common/output.h \
	tools/common/text.c tools/common/text.h \
	tools/common/units.c tools/common/units.h \
	tools/profile/functions.c tools/profile/functions.h \
	tools/profile/import.c \
	tools/profile/json.h \
	tools/profile/profile.h \
	tools/profile/scan.c \
	tools/profile/summary.c tools/profile/summary.h \
	tools/profile/tree.c tools/profile/tree.h \
	tools/export/folded.c \
	tools/export/formats.h
tools_tickprof_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tools
tools_tickprof_LDADD = lib/libtickprof-reader.la -lm
tools_tickprof_LDFLAGS = -static
