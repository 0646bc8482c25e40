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
	lib/tprof/format.h \
	lib/tprof/header.c \
	lib/tprof/wire.h

# What it takes to name a function, which the compiler hooks need too.
noinst_LTLIBRARIES = lib/libbase.la
lib_libbase_la_SOURCES = \
	lib/os/buffer.c lib/os/buffer.h \
	lib/os/descriptors.c lib/os/descriptors.h \
	lib/os/eventcount.h \
	lib/os/handle.c lib/os/handle.h \
	lib/os/image.h \
	lib/os/perf.c lib/os/perf.h \
	lib/os/procfs.c lib/os/procfs.h \
	lib/os/safe_read.c lib/os/safe_read.h \
	lib/os/sanitizers.h \
	lib/os/slice.h \
	lib/os/sys.c lib/os/sys.h \
	lib/symbol/dynamic.c lib/symbol/dynamic.h \
	lib/symbol/loader.c lib/symbol/loader.h \
	lib/symbol/symbols.c lib/symbol/symbols.h \
	lib/util/arena.h \
	lib/util/elf_notes.h \
	lib/util/free_list.h \
	lib/util/latency.h \
	lib/util/racy_copy.h \
	lib/util/sort.h \
	lib/util/util.h
lib_libbase_la_CFLAGS = $(LIBRARY_CFLAGS)

# From a copy of a stack to a file, which the command needs too, for other processes.
noinst_LTLIBRARIES += lib/libpipeline.la
lib_libpipeline_la_SOURCES = \
	lib/aggregate/apportion.c \
	lib/aggregate/brief_process.c lib/aggregate/brief_process.h \
	lib/aggregate/budget.c lib/aggregate/budget.h \
	lib/aggregate/estimator.c lib/aggregate/estimator.h \
	lib/aggregate/heap_estimate.c lib/aggregate/heap_estimate.h \
	lib/aggregate/live_heap.c lib/aggregate/live_heap.h \
	lib/aggregate/lock_window.h \
	lib/aggregate/marks.c lib/aggregate/marks.h \
	lib/aggregate/remainder.c lib/aggregate/remainder.h \
	lib/aggregate/request_window.h \
	lib/aggregate/stack_table.c lib/aggregate/stack_table.h \
	lib/aggregate/states.c lib/aggregate/states.h \
	lib/aggregate/wakeups.c lib/aggregate/wakeups.h \
	lib/capture/merge_stacks.c lib/capture/merge_stacks.h \
	lib/runtime/counters.c lib/runtime/counters.h \
	lib/runtime/notices.c lib/runtime/notices.h \
	lib/sink/directory.c \
	lib/sink/files.c lib/sink/files.h \
	lib/sink/prune.c lib/sink/prune.h \
	lib/symbol/code_map.c lib/symbol/code_map.h \
	lib/symbol/code_mappings.c lib/symbol/code_mappings.h \
	lib/symbol/generated_code.c lib/symbol/generated_code.h \
	lib/symbol/jitdump.c \
	lib/symbol/kallsyms.c lib/symbol/kallsyms.h \
	lib/symbol/loaded_object.c lib/symbol/loaded_object.h \
	lib/symbol/map_file.c lib/symbol/map_file.h \
	lib/symbol/methods.c lib/symbol/methods.h \
	lib/symbol/module_file.c lib/symbol/module_file.h \
	lib/symbol/modules.c lib/symbol/modules.h \
	lib/symbol/perf_map.c \
	lib/symbol/plt.c lib/symbol/plt.h \
	lib/symbol/sections.c lib/symbol/sections.h \
	lib/symbol/sites.c lib/symbol/sites.h \
	lib/thread/table.c lib/thread/table.h \
	lib/tprof/brief_note.c lib/tprof/brief_note.h \
	lib/tprof/builder.c lib/tprof/builder.h \
	lib/tprof/encoder.c lib/tprof/encoder.h \
	lib/tprof/heap_record.c lib/tprof/heap_record.h \
	lib/tprof/lock_records.c lib/tprof/lock_records.h \
	lib/tprof/output.h \
	lib/tprof/request_records.c lib/tprof/request_records.h \
	lib/tprof/writer.c lib/tprof/writer.h \
	lib/unwind/cfa_program.c lib/unwind/cfa_program.h \
	lib/unwind/code_cache.c lib/unwind/code_cache.h \
	lib/unwind/code_scan.c lib/unwind/code_scan.h \
	lib/unwind/cursor.c lib/unwind/cursor.h \
	lib/unwind/direct_call.c lib/unwind/direct_call.h \
	lib/unwind/expression.c lib/unwind/expression.h \
	lib/unwind/fde.c lib/unwind/fde.h \
	lib/unwind/fde_index.c lib/unwind/fde_index.h \
	lib/unwind/fde_scan.c lib/unwind/fde_scan.h \
	lib/unwind/frame_pointer.c lib/unwind/frame_pointer.h \
	lib/unwind/module_index.c lib/unwind/module_index.h \
	lib/unwind/red_zone.c lib/unwind/red_zone.h \
	lib/unwind/registers.h \
	lib/unwind/rules.c lib/unwind/rules.h \
	lib/unwind/stack_copy.h \
	lib/unwind/step.c lib/unwind/step.h \
	lib/unwind/unwinder.c lib/unwind/unwinder.h \
	lib/unwind/without_tables.c lib/unwind/without_tables.h \
	lib/unwind/x86_decode.c lib/unwind/x86_decode.h
lib_libpipeline_la_CFLAGS = $(LIBRARY_CFLAGS)

lib_libtickprof_la_SOURCES = $(format_sources) \
	lib/capture/capture.c lib/capture/capture.h \
	lib/capture/captures.c lib/capture/captures.h \
	lib/capture/module_list.c lib/capture/module_list.h \
	lib/capture/queue.c lib/capture/queue.h \
	lib/control/control.c lib/control/control.h \
	lib/control/protocol.h \
	lib/control/socket.c lib/control/socket.h \
	lib/os/quick_clock.c lib/os/quick_clock.h \
	lib/runtime/callback_thread.c lib/runtime/callback_thread.h \
	lib/runtime/cost.c lib/runtime/cost.h \
	lib/runtime/fork_guard.c lib/runtime/fork_guard.h \
	lib/runtime/fork_hold.c lib/runtime/fork_hold.h \
	lib/runtime/host_stderr.c lib/runtime/host_stderr.h \
	lib/runtime/log.c lib/runtime/log.h \
	lib/runtime/workers.c lib/runtime/workers.h \
	lib/session/api.c \
	lib/session/clocks.c lib/session/clocks.h \
	lib/session/copies.c lib/session/copies.h \
	lib/session/deferral.c lib/session/deferral.h \
	lib/session/flusher.c lib/session/flusher.h \
	lib/session/fork.c lib/session/fork.h \
	lib/session/median.c lib/session/median.h \
	lib/session/modes.c lib/session/modes.h \
	lib/session/parts.c lib/session/parts.h \
	lib/session/pipeline.c lib/session/pipeline.h \
	lib/session/run.c lib/session/run.h \
	lib/session/session.c lib/session/session.h \
	lib/session/throttle.c lib/session/throttle.h \
	lib/session/timer.c lib/session/timer.h \
	lib/settings/address.c lib/settings/address.h \
	lib/settings/parse.c lib/settings/parse.h \
	lib/settings/settings.c lib/settings/settings.h \
	lib/settings/settings_table.c \
	lib/sink/backlog.c lib/sink/backlog.h \
	lib/sink/callback.c \
	lib/sink/sink.h \
	lib/sink/socket.c \
	lib/source/frames/drain.c lib/source/frames/drain.h \
	lib/source/frames/probe.c lib/source/frames/probe.h \
	lib/source/frames/source.c lib/source/frames/source.h \
	lib/source/frames/switches.c lib/source/frames/switches.h \
	lib/source/heap/accounts.c lib/source/heap/accounts.h \
	lib/source/heap/blocks.c lib/source/heap/blocks.h \
	lib/source/heap/churn.c lib/source/heap/churn.h \
	lib/source/heap/hooks.c lib/source/heap/hooks.h \
	lib/source/heap/sampler.c lib/source/heap/sampler.h \
	lib/source/heap/source.c lib/source/heap/source.h \
	lib/source/interpose.c lib/source/interpose.h \
	lib/source/locks/accounts.c lib/source/locks/accounts.h \
	lib/source/locks/hooks.c lib/source/locks/hooks.h \
	lib/source/locks/open_waits.c lib/source/locks/open_waits.h \
	lib/source/locks/sampler.c lib/source/locks/sampler.h \
	lib/source/locks/source.c lib/source/locks/source.h \
	lib/source/native/cpu_sampling.c \
	lib/source/native/cpu_timer.c lib/source/native/cpu_timer.h \
	lib/source/native/host_hooks.c lib/source/native/host_hooks.h \
	lib/source/native/in_step.c lib/source/native/in_step.h \
	lib/source/native/items.c lib/source/native/items.h \
	lib/source/native/run_state.c \
	lib/source/native/sampler.c lib/source/native/sampler.h \
	lib/source/native/source.c lib/source/native/source.h \
	lib/source/native/task_clock.c lib/source/native/task_clock.h \
	lib/source/preload_hooks.h \
	lib/source/requests/calls.c lib/source/requests/calls.h \
	lib/source/requests/latencies.c lib/source/requests/latencies.h \
	lib/source/requests/source.c lib/source/requests/source.h \
	lib/source/source.h \
	lib/spans/catalogue.c \
	lib/spans/collector.c \
	lib/spans/memory_metrics.c \
	lib/spans/metric_set.c lib/spans/metric_set.h \
	lib/spans/perf_metrics.c \
	lib/spans/store.c lib/spans/store.h \
	lib/target/held_files.c lib/target/held_files.h \
	lib/target/namespaces.c lib/target/namespaces.h \
	lib/target/target.c lib/target/target.h \
	lib/target/this_process.c \
	lib/thread/fiber.c \
	lib/thread/frame_sample.c lib/thread/frame_sample.h \
	lib/thread/labels.c \
	lib/thread/lock_wait.h \
	lib/thread/mark.h \
	lib/thread/observer.h \
	lib/thread/push_pop.c \
	lib/thread/request_table.c lib/thread/request_table.h \
	lib/thread/ring.h \
	lib/thread/schedule.h \
	lib/thread/self.c lib/thread/self.h \
	lib/thread/shadow_stack.c lib/thread/shadow_stack.h \
	lib/thread/trampoline.c lib/thread/trampoline.h
lib_libtickprof_la_CFLAGS = $(LIBRARY_CFLAGS)
lib_libtickprof_la_LIBADD = lib/libpipeline.la lib/libbase.la $(ZLIB_LIBS) -ldl
# Its threads and TLS destructor outlive dlclose, and lazy binding would need the host's stack.
lib_libtickprof_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-z,now \
	-Wl,--version-script=$(srcdir)/lib/tickprof.map
EXTRA_lib_libtickprof_la_DEPENDENCIES = lib/tickprof.map

lib_libtickprof_reader_la_SOURCES = $(format_sources) \
	lib/tprof/reader/catalog.c lib/tprof/reader/catalog.h \
	lib/tprof/reader/chunk.c \
	lib/tprof/reader/cursor.h \
	lib/tprof/reader/definitions.c lib/tprof/reader/definitions.h \
	lib/tprof/reader/entries.c \
	lib/tprof/reader/index.c \
	lib/tprof/reader/late_names.c lib/tprof/reader/late_names.h \
	lib/tprof/reader/paths.c \
	lib/tprof/reader/reader.c \
	lib/tprof/reader/single_stream.c lib/tprof/reader/single_stream.h \
	lib/tprof/reader/stream.c lib/tprof/reader/stream.h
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

lib_libtickprof_preload_la_SOURCES = lib/preload/preload.c lib/preload/sanitizers.c \
	lib/preload/seccomp.c lib/preload/threads.c lib/preload/wrapper.h
lib_libtickprof_preload_la_CFLAGS = $(LIBRARY_CFLAGS) -foptimize-sibling-calls
lib_libtickprof_preload_la_LIBADD = lib/libtickprof.la -ldl
lib_libtickprof_preload_la_LDFLAGS = -shared -avoid-version -Wl,-z,now $(FIND_SIBLINGS)

# What the command and the benchmark harness share. It may exit, so libtickprof has none of it.
noinst_LTLIBRARIES += lib/libcommon.la
lib_libcommon_la_SOURCES = lib/os/sys.c lib/settings/parse.c \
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
	lib/bench/harness.c lib/bench/harness.h \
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
