EXTRA_DIST += setup.cfg tests/fixtures tests/fuzz tests/process tests/run tests/soak

# With libtool's -static, our own libraries alone are linked statically.
LDADD = lib/libtickprof.la

check_PROGRAMS = tests/bench/workload tests/bench/waiter tests/bench/frame_cost tests/bench/frame_cost_static
tests_bench_workload_SOURCES = \
	tests/bench/workload.c tests/bench/workload.h \
	tests/bench/workload_frames.c \
	tests/bench/workload_native.c
tests_bench_workload_LDFLAGS = -static
tests_bench_waiter_LDFLAGS = -no-install
tests_bench_frame_cost_LDFLAGS = -no-install
tests_bench_frame_cost_static_SOURCES = tests/bench/frame_cost.c
tests_bench_frame_cost_static_LDFLAGS = -static

# For native mode. A tail call would take a frame off the stack while its clocks still run.
check_PROGRAMS += tests/bench/plain_workload tests/bench/linked_workload
tests_bench_plain_workload_SOURCES = $(tests_bench_workload_SOURCES)
tests_bench_plain_workload_CPPFLAGS = $(AM_CPPFLAGS) -DTICKPROF_DISABLE
tests_bench_plain_workload_CFLAGS = $(AM_CFLAGS) -fno-optimize-sibling-calls
tests_bench_plain_workload_LDADD =
tests_bench_linked_workload_SOURCES = $(tests_bench_workload_SOURCES)
tests_bench_linked_workload_CPPFLAGS = $(tests_bench_plain_workload_CPPFLAGS)
tests_bench_linked_workload_CFLAGS = $(tests_bench_plain_workload_CFLAGS)
tests_bench_linked_workload_LDFLAGS = -no-install -Wl,--no-as-needed

check_PROGRAMS += tests/bench/subject tests/bench/plain_subject
tests_bench_subject_LDFLAGS = -no-install
tests_bench_plain_subject_SOURCES = tests/bench/subject.c
tests_bench_plain_subject_CPPFLAGS = $(AM_CPPFLAGS) -DTICKPROF_DISABLE
tests_bench_plain_subject_LDADD =

check_PROGRAMS += tests/bench/call_cost tests/bench/malloc_loop
tests_bench_call_cost_LDFLAGS = -no-install
tests_bench_malloc_loop_LDADD =

check_PROGRAMS += tests/bench/short_job
tests_bench_short_job_LDFLAGS = -no-install

check_PROGRAMS += tests/hosts/host tests/hosts/cxx_host
tests_hosts_host_SOURCES = \
	tests/hosts/control.c \
	tests/hosts/dropped.c \
	tests/hosts/frames.c \
	tests/hosts/generated.c \
	tests/hosts/guest.c \
	tests/hosts/host.c tests/hosts/host.h \
	tests/hosts/lifecycle.c \
	tests/hosts/locks.c \
	tests/hosts/native.c \
	tests/hosts/native_limits.c \
	tests/hosts/output.c \
	tests/hosts/processes.c \
	tests/hosts/requests.c \
	tests/hosts/resources.c \
	tests/hosts/signal_habits.c \
	tests/hosts/signals.c \
	tests/hosts/standby.c \
	tests/hosts/threads.c
tests_hosts_host_LDADD = $(LDADD) -ldl -lm -lrt
tests_hosts_host_LDFLAGS = -no-install -Wl,-z,now
tests_hosts_cxx_host_SOURCES = tests/hosts/cxx_host.cc
tests_hosts_cxx_host_LDFLAGS = -no-install
tests_hosts_cxx_host_LDADD = $(LDADD) -ldl

check_PROGRAMS += tests/hosts/heap_host tests/hosts/plain_heap_host
tests_hosts_heap_host_SOURCES = tests/hosts/heap.cc
tests_hosts_heap_host_CXXFLAGS = $(AM_CXXFLAGS) -fsized-deallocation
tests_hosts_heap_host_LDADD = $(LDADD) -ldl
tests_hosts_heap_host_LDFLAGS = -no-install
tests_hosts_plain_heap_host_SOURCES = tests/hosts/heap.cc
tests_hosts_plain_heap_host_CPPFLAGS = $(AM_CPPFLAGS) -DTICKPROF_DISABLE
tests_hosts_plain_heap_host_CXXFLAGS = $(tests_hosts_heap_host_CXXFLAGS)
tests_hosts_plain_heap_host_LDADD = -ldl

check_PROGRAMS += tests/hosts/faults
tests_hosts_faults_SOURCES = tests/hosts/faults.c tests/hosts/host.c
tests_hosts_faults_LDADD = lib/libtickprof.la lib/libtickprof-reader.la
tests_hosts_faults_LDFLAGS = -static \
	-Wl,--wrap=syscall,--wrap=mmap,--wrap=pthread_create,--wrap=malloc,--wrap=calloc,--wrap=reallocarray

check_PROGRAMS += tests/hosts/benchmarks
tests_hosts_benchmarks_LDADD = $(BENCH_LIBS) -ldl
tests_hosts_benchmarks_LDFLAGS = $(BENCH_LINKING)

# The tests build these themselves, each in several ways.
EXTRA_DIST += \
	tests/hosts/call_chain.c \
	tests/hosts/cfi_rows.c \
	tests/hosts/cfi_shapes.c \
	tests/hosts/clock_step.c \
	tests/hosts/early_handler.c \
	tests/hosts/counts_locks.c \
	tests/hosts/guarded.cc \
	tests/hosts/refuses_call.c \
	tests/hosts/running.c \
	tests/hosts/heap_plugin.c \
	tests/hosts/hot_lines.cc \
	tests/hosts/instrumented.cc \
	tests/hosts/loader.c \
	tests/hosts/locking_malloc.c \
	tests/hosts/many_keys.c \
	tests/hosts/names.c \
	tests/hosts/names.cc \
	tests/hosts/names.rs \
	tests/hosts/many_modules.c \
	tests/hosts/own_malloc.c \
	tests/hosts/plt_stubs.c \
	tests/hosts/plugin.c \
	tests/hosts/plugin_steps.c \
	tests/hosts/prune_without_memory.c \
	tests/hosts/red_zone.c \
	tests/hosts/renames.c \
	tests/hosts/sanitized.c \
	tests/hosts/slow_path.c

EXTRA_DIST += \
	tests/bench/accuracy.py \
	tests/bench/attach.py \
	tests/bench/contest.py \
	tests/bench/harness.py \
	tests/bench/heap.py \
	tests/bench/json_server.py \
	tests/bench/locks.py \
	tests/bench/native.py \
	tests/bench/native_accuracy.py \
	tests/bench/overhead.py \
	tests/bench/phases.c \
	tests/bench/page_speed.py \
	tests/bench/pruning.py \
	tests/bench/report_speed.py \
	tests/bench/same_functions.cc \
	tests/bench/servers.py \
	tests/bench/short_processes.py \
	tests/bench/truth.py \
	tests/bench/waits.py \
	tests/bench/word_server.cc \
	tests/bench/word_server.js \
	tests/bench/WordServer.java

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/unit
tests_unit_unit_SOURCES = \
	tests/unit/budget.c \
	tests/unit/captures.c \
	tests/unit/estimator.c \
	tests/unit/generated_code.c \
	tests/unit/heap_churn.c \
	tests/unit/heap_estimate.c \
	tests/unit/in_step.c \
	tests/unit/labels.c \
	tests/unit/main.c \
	tests/unit/median.c \
	tests/unit/methods.c \
	tests/unit/queue.c \
	tests/unit/quick_clock.c \
	tests/unit/reader.c \
	tests/unit/recording.c tests/unit/recording.h \
	tests/unit/schedule.c tests/unit/schedule.h \
	tests/unit/settings.c \
	tests/unit/thread_table.c \
	tests/unit/spans.c \
	tests/unit/states.c \
	tests/unit/wakeups.c \
	tests/unit/unit.h \
	tests/unit/unwind_tables.c \
	tests/unit/unwinder.c
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_unit_LDADD = lib/libtickprof.la lib/libtickprof-reader.la $(CMOCKA_LIBS) -lm
tests_unit_unit_LDFLAGS = -static

check_PROGRAMS += tests/unit/model
tests_unit_model_SOURCES = $(model_sources) \
	tests/unit/main.c \
	tests/unit/model.c \
	tests/unit/model_input.c tests/unit/model_input.h
tests_unit_model_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tools $(DW_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_model_LDADD = lib/libcommon.la lib/libtickprof-reader.la $(DW_LIBS) $(DEMANGLE_LIBS) \
	$(ZLIB_LIBS) $(CMOCKA_LIBS) -lm
tests_unit_model_LDFLAGS = -static
endif

.PHONY: bench check-programs check-unit check-process
check-programs: $(LTLIBRARIES) $(PROGRAMS) $(check_PROGRAMS)

# "scripts/install-deps demo bench" installs the peers and the programs.
bench: check-programs
	tests/bench/frame_cost
	tests/bench/frame_cost_static
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/pruning.py' .
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/report_speed.py' .
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/page_speed.py' .
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/native.py' .
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/short_processes.py' .
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/overhead.py' . $(BENCH_FLAGS)
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/heap.py' . $(BENCH_FLAGS)
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/locks.py' . $(BENCH_FLAGS)
	PYTHONDONTWRITEBYTECODE=1 '$(srcdir)/tests/bench/attach.py' . $(BENCH_FLAGS)

check-local: check-unit check-process

check-unit: check-programs
if HAVE_CMOCKA
	tests/unit/unit
	tests/unit/model
else
	@echo "The unit tests are skipped: cmocka is missing."
endif

check-process: check-programs
if HAVE_PYTEST
	BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 $(PYTEST) -q -ra -p no:cacheprovider \
		$(PYTEST_FLAGS) '$(abs_srcdir)/tests/process'
else
	@echo "The whole-process tests are skipped: pytest is missing."
endif
