noinst_PROGRAMS += samples/hello
samples_hello_LDADD = lib/libtickprof.la
samples_hello_LDFLAGS = -no-install

noinst_PROGRAMS += samples/pipeline/bench
samples_pipeline_bench_SOURCES = samples/pipeline/bench.c samples/pipeline/pipeline.c \
	samples/pipeline/pipeline.h
samples_pipeline_bench_LDADD = $(BENCH_LIBS)
samples_pipeline_bench_LDFLAGS = $(BENCH_LINKING)

EXTRA_DIST += samples/demo samples/deploy samples/service/handlers.lua samples/shop.c

if HAVE_SERVICE
noinst_PROGRAMS += samples/service/notes samples/service/notes-load
samples_service_notes_SOURCES = \
	samples/service/flaws.c samples/service/flaws.h \
	samples/service/http.c samples/service/http.h \
	samples/service/lua_frames.c samples/service/lua_frames.h \
	samples/service/main.c \
	samples/service/store.c samples/service/store.h
samples_service_notes_CPPFLAGS = $(AM_CPPFLAGS) $(SERVICE_CFLAGS)
samples_service_notes_LDADD = lib/libtickprof.la $(SERVICE_LIBS)
samples_service_notes_LDFLAGS = -no-install
samples_service_notes_load_SOURCES = samples/service/load.c
samples_service_notes_load_LDADD =
endif
