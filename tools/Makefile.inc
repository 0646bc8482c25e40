bin_PROGRAMS = tools/tickprof

# The unit tests link these too.
model_sources = \
	lib/metric/metric.c \
	tools/model/annotation.c tools/model/annotation.h \
	tools/model/batch.c tools/model/batch.h \
	tools/model/blame.c tools/model/blame.h \
	tools/model/brief.c tools/model/brief.h \
	tools/model/call_tree.c tools/model/call_tree.h \
	tools/model/columns.h \
	tools/model/common_level.c tools/model/common_level.h \
	tools/model/compare.c tools/model/compare.h \
	tools/model/debug_cache.c tools/model/debug_cache.h \
	tools/model/debug_files.c tools/model/debug_files.h \
	tools/model/debug_info.c tools/model/debug_info.h \
	tools/model/demangle.c tools/model/demangle.h \
	tools/model/dwarf_index.c tools/model/dwarf_index.h \
	tools/model/error.c tools/model/error.h \
	tools/model/event.h \
	tools/model/filter.c tools/model/filter.h \
	tools/model/functions.c tools/model/functions.h \
	tools/model/grouping.c tools/model/grouping.h \
	tools/model/growth.c tools/model/growth.h \
	tools/model/heap.c tools/model/heap.h \
	tools/model/heap_runs.c tools/model/heap_runs.h \
	tools/model/held_samples.c tools/model/held_samples.h \
	tools/model/idle.c tools/model/idle.h \
	tools/model/import.c tools/model/import.h \
	tools/model/import_stacks.c \
	tools/model/json.h \
	tools/model/latencies.c tools/model/latencies.h \
	tools/model/latency_bands.c tools/model/latency_bands.h \
	tools/model/leaks.c tools/model/leaks.h \
	tools/model/load.c \
	tools/model/locks.c tools/model/locks.h \
	tools/model/margin.c tools/model/margin.h \
	tools/model/notices.c tools/model/notices.h \
	tools/model/profile.c tools/model/profile.h \
	tools/model/query.h \
	tools/model/request_filter.c tools/model/request_filter.h \
	tools/model/requests.c tools/model/requests.h \
	tools/model/runs.c tools/model/runs.h \
	tools/model/scan.c \
	tools/model/scan_values.c tools/model/scan_values.h \
	tools/model/scheduler.c tools/model/scheduler.h \
	tools/model/slow_requests.c tools/model/slow_requests.h \
	tools/model/source_file.c tools/model/source_file.h \
	tools/model/stream_pass.c tools/model/stream_pass.h \
	tools/model/tail.c tools/model/tail.h \
	tools/model/tree.c tools/model/tree.h \
	tools/model/unknown.c tools/model/unknown.h \
	tools/model/weight.c tools/model/weight.h \
	tools/model/when.c tools/model/when.h

tools_tickprof_SOURCES = lib/settings/address.c lib/settings/settings_table.c \
	lib/source/frames/switches.c \
	$(model_sources) \
	tools/attach/address_space.c tools/attach/address_space.h \
	tools/attach/brief_threads.c tools/attach/brief_threads.h \
	tools/attach/events.c tools/attach/events.h \
	tools/attach/listing.c \
	tools/attach/log.c tools/attach/log.h \
	tools/attach/look_files.c tools/attach/look_files.h \
	tools/attach/looks.c tools/attach/looks.h \
	tools/attach/news.c \
	tools/attach/object_file.c tools/attach/object_file.h \
	tools/attach/process.c tools/attach/process.h \
	tools/attach/recorder.c tools/attach/recorder.h \
	tools/attach/refusals.c tools/attach/refusals.h \
	tools/attach/stacks.c tools/attach/stacks.h \
	tools/attach/state.c tools/attach/state.h \
	tools/attach/switches.c tools/attach/switches.h \
	tools/cmd/annotate.c \
	tools/cmd/bench.c \
	tools/cmd/collect.c \
	tools/cmd/commands.h \
	tools/cmd/ctl.c \
	tools/cmd/diff.c \
	tools/cmd/doctor.c \
	tools/cmd/export.c \
	tools/cmd/flame.c \
	tools/cmd/info.c \
	tools/cmd/main.c \
	tools/cmd/push.c \
	tools/cmd/reading.c tools/cmd/reading.h \
	tools/cmd/record.c \
	tools/cmd/report.c \
	tools/cmd/top.c \
	tools/collect/client.c tools/collect/client.h \
	tools/collect/listener.c tools/collect/listener.h \
	tools/ctl/call.c tools/ctl/call.h \
	tools/doctor/checks.c tools/doctor/checks.h \
	tools/export/folded.c \
	tools/export/formats.h \
	tools/export/jsonl.c \
	tools/export/pprof.c \
	tools/export/pprof_code.c tools/export/pprof_code.h \
	tools/export/pprof_writer.c tools/export/pprof_writer.h \
	tools/export/protobuf.h \
	tools/export/speedscope.c \
	tools/export/trace.c \
	tools/ftrace/tracer.h \
	tools/record/attached.c tools/record/attached.h \
	tools/record/brief_file.c tools/record/brief_file.h \
	tools/record/child.c tools/record/child.h \
	tools/record/fifo.c tools/record/fifo.h \
	tools/record/installed.c tools/record/installed.h \
	tools/record/outcome.c tools/record/outcome.h \
	tools/record/program.c tools/record/program.h \
	tools/record/sanitizers.c tools/record/sanitizers.h \
	tools/upload/credentials.c tools/upload/credentials.h \
	tools/upload/gather.c tools/upload/gather.h \
	tools/upload/id_labels.c tools/upload/id_labels.h \
	tools/upload/levels.c tools/upload/levels.h \
	tools/upload/outbox.c tools/upload/outbox.h \
	tools/upload/series.c tools/upload/series.h \
	tools/upload/server.c tools/upload/server.h \
	tools/upload/window.c tools/upload/window.h \
	tools/view/annotation.c tools/view/annotation.h \
	tools/view/diff.c tools/view/diff.h \
	tools/view/heap.c tools/view/heap.h \
	tools/view/info.c tools/view/info.h \
	tools/view/frames.c tools/view/frames.h \
	tools/view/leaks.c tools/view/leaks.h \
	tools/view/locks.c tools/view/locks.h \
	tools/view/names.c tools/view/names.h \
	tools/view/next_steps.c tools/view/next_steps.h \
	tools/view/page.c tools/view/page.h \
	tools/view/page_facets.c tools/view/page_facets.h \
	tools/view/page_heap.c tools/view/page_heap.h \
	tools/view/page_json.h \
	tools/view/page_json_facts.c \
	tools/view/page_json_stacks.c \
	tools/view/page_json_tables.c \
	tools/view/page_load.c \
	tools/view/page_table.c tools/view/page_table.h \
	tools/view/report.c tools/view/report.h \
	tools/view/requests.c tools/view/requests.h \
	tools/view/shell_word.c tools/view/shell_word.h \
	tools/view/slow_requests.c tools/view/slow_requests.h \
	tools/view/summary.c tools/view/summary.h \
	tools/view/unknown.c tools/view/unknown.h \
	tools/view/waits.c tools/view/waits.h
if HAVE_TRACEFS
tools_tickprof_SOURCES += \
	lib/tprof/kernel_events.c lib/tprof/kernel_events.h \
	tools/ftrace/event_file.c tools/ftrace/event_file.h \
	tools/ftrace/fields.c tools/ftrace/fields.h \
	tools/ftrace/rings.c tools/ftrace/rings.h \
	tools/ftrace/tracer.c
else
tools_tickprof_SOURCES += tools/ftrace/without_tracefs.c
endif
tools_tickprof_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tools $(DW_CFLAGS) $(CURL_CFLAGS) \
	$(TRACEFS_CFLAGS) -DLIBDIR='"$(libdir)"'
tools_tickprof_LDADD = lib/libcommon.la lib/libpipeline.la lib/libbase.la \
	lib/libtickprof-reader.la $(DW_LIBS) $(CURL_LIBS) $(TRACEFS_LIBS) $(DEMANGLE_LIBS) -lm
tools_tickprof_LDFLAGS = -static
tools_tickprof_CPPFLAGS += -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPAGE_SOURCE='"$(srcdir)/tools/page"'
# libresolv, a part of glibc, has base64.
tools_tickprof_LDADD += $(ZLIB_LIBS) -lresolv

page_sources = \
	tools/page/command.js \
	tools/page/data.js \
	tools/page/explain.js \
	tools/page/frames.js \
	tools/page/graph.js \
	tools/page/heap.js \
	tools/page/histogram.js \
	tools/page/idle.js \
	tools/page/lines.js \
	tools/page/main.js \
	tools/page/menus.js \
	tools/page/model.js \
	tools/page/names.js \
	tools/page/page.css \
	tools/page/page.html \
	tools/page/palette.js \
	tools/page/status.js \
	tools/page/support.js \
	tools/page/table.js \
	tools/page/timeline.js \
	tools/page/tsconfig.json \
	tools/page/view.js
EXTRA_DIST += $(page_sources)
# The assembler embeds them, out of the compiler's sight.
tools/view/tickprof-page.$(OBJEXT): $(page_sources)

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
