bin_PROGRAMS = tools/tickprof

# The unit tests link these too.
model_sources = \
	tools/profile/filter.c tools/profile/filter.h \
	tools/profile/functions.c tools/profile/functions.h \
	tools/profile/grouping.c tools/profile/grouping.h \
	tools/profile/import.c \
	tools/profile/json.h \
	tools/profile/notices.c tools/profile/notices.h \
	tools/profile/profile.h \
	tools/profile/scan.c \
	tools/profile/tree.c tools/profile/tree.h \
	tools/profile/when.c tools/profile/when.h \
	tools/symbols/debug_info.c tools/symbols/debug_info.h \
	tools/symbols/demangle.c tools/symbols/demangle.h

tools_tickprof_SOURCES = lib/settings/address.c lib/settings/settings_table.c lib/sink/files.c \
	lib/sink/prune.c \
	lib/os/descriptors.c lib/os/perf.c lib/os/procfs.c lib/source/frames/switches.c \
	$(model_sources) \
	tools/bench.c \
	tools/collect.c \
	tools/commands.h \
	tools/ctl.c \
	tools/diff.c \
	tools/doctor.c \
	tools/export.c \
	tools/flame.c \
	tools/info.c \
	tools/main.c \
	tools/push.c \
	tools/record.c \
	tools/report.c \
	tools/top.c \
	tools/collect/client.c tools/collect/client.h \
	tools/collect/listener.c tools/collect/listener.h \
	tools/ctl/call.c tools/ctl/call.h \
	tools/doctor/checks.c tools/doctor/checks.h \
	tools/export/folded.c \
	tools/export/formats.h \
	tools/export/jsonl.c \
	tools/export/pprof.c \
	tools/export/pprof_writer.c tools/export/pprof_writer.h \
	tools/export/protobuf.h \
	tools/export/speedscope.c \
	tools/export/trace.c \
	tools/flame/page.c tools/flame/page.h \
	tools/ftrace/tracer.h \
	tools/profile/summary.c tools/profile/summary.h \
	tools/push/credentials.c tools/push/credentials.h \
	tools/push/gather.c tools/push/gather.h \
	tools/push/outbox.c tools/push/outbox.h \
	tools/push/series.c tools/push/series.h \
	tools/push/server.c tools/push/server.h \
	tools/push/window.c tools/push/window.h \
	tools/record/child.c tools/record/child.h \
	tools/record/fifo.c tools/record/fifo.h \
	tools/record/installed.c tools/record/installed.h \
	tools/record/outcome.c tools/record/outcome.h \
	tools/record/program.c tools/record/program.h \
	tools/record/sanitizers.c tools/record/sanitizers.h \
	tools/report/views.c tools/report/views.h \
	tools/report/waits.c tools/report/waits.h \
	tools/waits/blame.c tools/waits/blame.h \
	tools/waits/scheduler.c tools/waits/scheduler.h
if HAVE_TRACEFS
tools_tickprof_SOURCES += \
	tools/ftrace/event_file.c tools/ftrace/event_file.h \
	tools/ftrace/fields.c tools/ftrace/fields.h \
	tools/ftrace/rings.c tools/ftrace/rings.h \
	tools/ftrace/tracer.c
else
tools_tickprof_SOURCES += tools/ftrace/without_tracefs.c
endif
tools_tickprof_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tools $(DW_CFLAGS) $(CURL_CFLAGS) \
	$(TRACEFS_CFLAGS) -DLIBDIR='"$(libdir)"'
tools_tickprof_LDADD = lib/libcommon.la lib/libtickprof-reader.la $(DW_LIBS) $(CURL_LIBS) \
	$(TRACEFS_LIBS) $(DEMANGLE_LIBS) -lm
tools_tickprof_LDFLAGS = -static
tools_tickprof_CPPFLAGS += -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPAGE_SOURCE='"$(srcdir)/tools/page"'
tools_tickprof_LDADD += $(ZLIB_LIBS)

page_sources = \
	tools/page/graph.js \
	tools/page/main.js \
	tools/page/model.js \
	tools/page/page.css \
	tools/page/page.html \
	tools/page/support.js \
	tools/page/table.js \
	tools/page/timeline.js \
	tools/page/tsconfig.json
EXTRA_DIST += $(page_sources)
# The assembler embeds them, out of the compiler's sight.
tools/flame/tickprof-page.$(OBJEXT): $(page_sources)

pkglibexec_PROGRAMS = tools/tickprof-internals
tools_tickprof_internals_SOURCES = \
	tools/internals/frames.c \
	tools/internals/main.c \
	tools/internals/pipeline.c tools/internals/pipeline.h \
	tools/internals/output.c tools/internals/output.h \
	tools/internals/parking.c \
	tools/internals/start.c \
	tools/internals/synthesis.c \
	tools/internals/ticks.c \
	tools/internals/timing.h \
	tools/internals/unwind.c
tools_tickprof_internals_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tools
tools_tickprof_internals_LDADD = lib/libtickprof.la lib/libtickprof-reader.la lib/libcommon.la
tools_tickprof_internals_LDFLAGS = -static

dist_man_MANS = docs/tickprof.1 docs/tickprof.3
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = tools/completion/tickprof
