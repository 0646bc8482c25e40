lib_LTLIBRARIES = lib/libtickprof.la lib/libtickprof-reader.la lib/libtickprof-instrument.la \
	lib/libtickprof-preload.la lib/libtickprof-heap.la lib/libtickprof-bench.la
pkgconfig_DATA = lib/tickprof.pc lib/tickprof-instrument.pc lib/tickprof-reader.pc \
	lib/tickprof-heap.pc lib/tickprof-bench.pc
EXTRA_DIST += lib/tickprof.map lib/tickprof-instrument.map lib/tickprof-reader.map \
	lib/tickprof-bench.map

LIBRARY_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden

# In a system directory, libtickprof would otherwise not be found until ldconfig has run.
FIND_SIBLINGS = -Wl,-rpath,'$$ORIGIN'

format_sources = \
	lib/metric/metric.h \
	lib/format/format.h \
	lib/format/header.c \
	lib/format/wire.h

# What it takes to name a function, which the compiler hooks need too.
noinst_LTLIBRARIES = lib/libbase.la
lib_libbase_la_SOURCES = \
	lib/base/arena.h \
	lib/base/bell.h \
	lib/base/buffer.c lib/base/buffer.h \
	lib/base/counters.c lib/base/counters.h \
	lib/base/courier.c lib/base/courier.h \
	lib/base/descriptors.c lib/base/descriptors.h \
	lib/base/fork_guard.c lib/base/fork_guard.h \
	lib/base/host_stderr.c lib/base/host_stderr.h \
	lib/base/log.c lib/base/log.h \
	lib/base/notices.c lib/base/notices.h \
	lib/base/notes.h \
	lib/base/peek.c lib/base/peek.h \
	lib/base/perf.c lib/base/perf.h \
	lib/base/procfs.c lib/base/procfs.h \
	lib/base/sanitizers.h \
	lib/base/sort.h \
	lib/base/sys.c lib/base/sys.h \
	lib/base/unsteady.h \
	lib/base/util.h \
	lib/native/loader.c lib/native/loader.h \
	lib/unwind/symbols.c lib/unwind/symbols.h
lib_libbase_la_CFLAGS = $(LIBRARY_CFLAGS)

lib_libtickprof_la_SOURCES = $(format_sources) \
	lib/base/crew.c lib/base/crew.h \
	lib/base/fork_hold.c lib/base/fork_hold.h \
	lib/settings/address.c lib/settings/address.h \
	lib/settings/parse.c lib/settings/parse.h \
	lib/settings/settings.c lib/settings/settings.h \
	lib/settings/settings_table.c \
	lib/capture/fiber.c \
	lib/capture/frames.c \
	lib/capture/labels.c \
	lib/capture/lane.c lib/capture/lane.h \
	lib/capture/methods.c lib/capture/methods.h \
	lib/capture/observer.h \
	lib/capture/ring.h \
	lib/capture/sample.c lib/capture/sample.h \
	lib/capture/schedule.h \
	lib/capture/thread.c lib/capture/thread.h \
	lib/native/handler.c lib/native/handler.h \
	lib/native/module_list.c \
	lib/native/posture.c \
	lib/native/queue.c lib/native/queue.h \
	lib/native/registers.h \
	lib/native/sources.c \
	lib/native/task_clock.c lib/native/task_clock.h \
	lib/native/watcher.c lib/native/watcher.h \
	lib/unwind/frame_pointer.c lib/unwind/frame_pointer.h \
	lib/unwind/library.h \
	lib/unwind/module_file.c lib/unwind/module_file.h \
	lib/unwind/modules.c lib/unwind/modules.h \
	lib/unwind/rules.c lib/unwind/rules.h \
	lib/unwind/unwinder.c lib/unwind/unwinder.h \
	lib/timer/median.c lib/timer/median.h \
	lib/timer/probe.c lib/timer/probe.h \
	lib/timer/slice.h \
	lib/timer/switches.c lib/timer/switches.h \
	lib/timer/timer.c lib/timer/timer.h \
	lib/sink/backlog.c lib/sink/backlog.h \
	lib/sink/callback.c \
	lib/sink/directory.c \
	lib/sink/files.c lib/sink/files.h \
	lib/base/handle.c lib/base/handle.h \
	lib/sink/prune.c lib/sink/prune.h \
	lib/sink/sink.h \
	lib/sink/socket.c \
	lib/aggregate/apportion.c \
	lib/aggregate/estimator.c lib/aggregate/estimator.h \
	lib/aggregate/marks.c lib/aggregate/marks.h \
	lib/aggregate/states.c lib/aggregate/states.h \
	lib/thread/mark.h \
	lib/thread/table.c lib/thread/table.h \
	lib/flush/accounts.c lib/flush/accounts.h \
	lib/flush/encoder.c lib/flush/encoder.h \
	lib/flush/flusher.c lib/flush/flusher.h \
	lib/flush/ledger.c lib/flush/ledger.h \
	lib/flush/native.c lib/flush/native.h \
	lib/flush/settle.c \
	lib/flush/tables.c lib/flush/tables.h \
	lib/flush/weave.c \
	lib/flush/writer.c lib/flush/writer.h \
	lib/spans/catalogue.c \
	lib/spans/collector.c \
	lib/spans/memory_gauges.c \
	lib/spans/meter.c lib/spans/meter.h \
	lib/spans/perf_gauges.c \
	lib/spans/store.c lib/spans/store.h \
	lib/control/control.c lib/control/control.h \
	lib/control/door.c lib/control/door.h \
	lib/control/protocol.h \
	lib/session/copies.c lib/session/copies.h \
	lib/session/run.c lib/session/run.h \
	lib/session/api.c \
	lib/session/fork.c lib/session/fork.h \
	lib/session/session.c lib/session/session.h
lib_libtickprof_la_CFLAGS = $(LIBRARY_CFLAGS) $(UNWIND_CFLAGS)
lib_libtickprof_la_LIBADD = lib/libbase.la $(ZLIB_LIBS) -ldl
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

lib_libtickprof_instrument_la_SOURCES = \
	lib/instrument/hooks.c \
	lib/instrument/names.c lib/instrument/names.h
lib_libtickprof_instrument_la_CFLAGS = $(LIBRARY_CFLAGS)
lib_libtickprof_instrument_la_LIBADD = lib/libbase.la lib/libtickprof.la
lib_libtickprof_instrument_la_LDFLAGS = -version-info 0:0:0 $(FIND_SIBLINGS) \
	-Wl,--version-script=$(srcdir)/lib/tickprof-instrument.map
EXTRA_lib_libtickprof_instrument_la_DEPENDENCIES = lib/tickprof-instrument.map

lib_libtickprof_preload_la_SOURCES = lib/preload/preload.c lib/preload/sanitizers.c
lib_libtickprof_preload_la_CFLAGS = $(LIBRARY_CFLAGS)
lib_libtickprof_preload_la_LIBADD = lib/libtickprof.la -ldl
lib_libtickprof_preload_la_LDFLAGS = -shared -avoid-version -Wl,-z,now $(FIND_SIBLINGS)

# What the command and the benchmark harness share. It may exit, so libtickprof has none of it.
noinst_LTLIBRARIES += lib/libcommon.la
lib_libcommon_la_SOURCES = lib/base/sys.c lib/settings/parse.c \
	lib/common/containers.c lib/common/containers.h \
	lib/common/fail.c lib/common/fail.h \
	lib/common/intern.c lib/common/intern.h \
	lib/common/options.c lib/common/options.h \
	lib/common/output.c lib/common/output.h \
	lib/common/progress.c lib/common/progress.h \
	lib/common/statistics.c lib/common/statistics.h \
	lib/common/terminal.c lib/common/terminal.h \
	lib/common/text.c lib/common/text.h \
	lib/common/units.c lib/common/units.h
lib_libcommon_la_CFLAGS = $(LIBRARY_CFLAGS)
lib_libcommon_la_LIBADD = -lm

# These two are shared only: one stands in front of malloc, and the other's names have no prefix.
lib_libtickprof_heap_la_SOURCES = lib/heap/counts.h lib/heap/heap.c
lib_libtickprof_heap_la_CFLAGS = $(LIBRARY_CFLAGS) -fno-builtin -fno-sanitize=all
lib_libtickprof_heap_la_LIBADD = -ldl
lib_libtickprof_heap_la_LDFLAGS = -shared -version-info 0:0:0 -Wl,-z,now

lib_libtickprof_bench_la_SOURCES = \
	lib/bench/compare.c lib/bench/compare.h \
	lib/bench/files.h \
	lib/bench/main.c \
	lib/bench/registry.c lib/bench/registry.h \
	lib/bench/report.c lib/bench/report.h \
	lib/bench/result.c lib/bench/result.h \
	lib/bench/rig.c lib/bench/rig.h \
	lib/bench/trial.c lib/bench/trial.h
if HAVE_JANSSON
lib_libtickprof_bench_la_SOURCES += lib/bench/baseline.c lib/bench/google.c lib/bench/json.h
else
lib_libtickprof_bench_la_SOURCES += lib/bench/without_json.c
endif
lib_libtickprof_bench_la_CFLAGS = $(LIBRARY_CFLAGS) $(JANSSON_CFLAGS)
lib_libtickprof_bench_la_LIBADD = lib/libcommon.la lib/libtickprof.la $(JANSSON_LIBS)
lib_libtickprof_bench_la_LDFLAGS = -shared -version-info 0:0:0 $(FIND_SIBLINGS) \
	-Wl,--version-script=$(srcdir)/lib/tickprof-bench.map
EXTRA_lib_libtickprof_bench_la_DEPENDENCIES = lib/tickprof-bench.map

BENCH_LIBS = lib/libtickprof-bench.la lib/libtickprof-heap.la lib/libtickprof.la
BENCH_LINKING = -no-install -Wl,--no-as-needed

cmakedir = $(libdir)/cmake/tickprof
cmake_DATA = lib/cmake/tickprof-config.cmake lib/cmake/tickprof-config-version.cmake
EXTRA_DIST += lib/abi $(cmake_DATA:.cmake=.cmake.in)
CLEANFILES = $(cmake_DATA)

# Not by configure, which leaves the directories as expressions.
$(cmake_DATA): Makefile $(cmake_DATA:.cmake=.cmake.in)
	$(AM_V_GEN)$(MKDIR_P) lib/cmake && sed -e 's|@libdir[@]|$(libdir)|' \
		-e 's|@includedir[@]|$(includedir)|' -e 's|@VERSION[@]|$(VERSION)|' '$(srcdir)/$@.in' >$@
