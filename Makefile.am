ACLOCAL_AMFLAGS = -I build-aux
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/src \
	-DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"' $(CORE_CFLAGS) $(COMMANDS_CFLAGS)
AM_CFLAGS = -std=gnu11 -fvisibility=hidden -ffunction-sections $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed -Wl,--gc-sections

bin_PROGRAMS = heapwire
pkglib_LTLIBRARIES = libheapwire-preload.la
lib_LTLIBRARIES = libheapwire.la
noinst_LTLIBRARIES = libtracker.la libcore.la libcommands.la libapi.la

EXTRA_DIST = CHANGELOG.md LICENSE README.md packages.txt setup.cfg .ci .clang-format .clang-tidy \
	docs examples tests

## The tracker and the preload run inside hosts: they need libc only, and exceptions must be able
## to pass through them.

GUEST_CFLAGS = $(AM_CFLAGS) -fasynchronous-unwind-tables -fno-plt -fno-builtin-malloc \
	-fno-builtin-calloc -fno-builtin-free -fno-tree-vectorize

libtracker_la_CFLAGS = $(GUEST_CFLAGS)
libtracker_la_SOURCES = \
	src/tracker/account.c src/tracker/account.h \
	src/tracker/block_table.c src/tracker/block_table.h src/tracker/common.h \
	src/tracker/dwarf_numbers.h src/tracker/eh_frame.c src/tracker/eh_frame.h \
	src/tracker/eh_step.c src/tracker/exact.c src/tracker/exact.h src/tracker/filter.h \
	src/tracker/guess.c src/tracker/guess.h src/tracker/ledger.h \
	src/tracker/life.c src/tracker/life.h src/tracker/lists.c src/tracker/lists.h \
	src/tracker/lock.c src/tracker/lock.h src/tracker/modules.c src/tracker/modules.h \
	src/tracker/names.c src/tracker/names.h src/tracker/ranges.c src/tracker/ranges.h \
	src/tracker/readable.c src/tracker/readable.h src/tracker/record.c src/tracker/record.h \
	src/tracker/rules.c src/tracker/rules.h src/tracker/sampler.c src/tracker/sampler.h \
	src/tracker/settings.h src/tracker/shadow.c src/tracker/shadow.h \
	src/tracker/stack_tree.c src/tracker/stack_tree.h \
	src/tracker/storage.c src/tracker/storage.h src/tracker/system.h \
	src/tracker/tallies.c src/tracker/tallies.h src/tracker/thread.c src/tracker/thread.h \
	src/tracker/tracker.c src/tracker/tracker.h src/tracker/unwind.c src/tracker/unwind.h \
	src/tracker/x86_64.h

libheapwire_preload_la_CFLAGS = $(GUEST_CFLAGS)
libheapwire_preload_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -Wl,-z,now -Wl,-z,defs
libheapwire_preload_la_LIBADD = libtracker.la
libheapwire_preload_la_SOURCES = \
	src/preload/attach.h src/preload/clearing.c \
	src/preload/confinement.c src/preload/confinement.h \
	src/preload/ending.c src/preload/ending.h src/preload/exec.c src/preload/hooks.h \
	src/preload/image.c src/preload/image.h src/preload/malloc.c src/preload/mmap.c \
	src/preload/next.c src/preload/next.h src/preload/operators.c src/preload/operators.h \
	src/preload/parent.c src/preload/parent.h

## What the command and the embedded library share: no libdw, demangler, JSON or HTTP.

libcore_la_LIBADD = $(CORE_LIBS) -lm
libcore_la_SOURCES = \
	protocol/bytes.c protocol/bytes.h protocol/ddm.c protocol/ddm.h \
	protocol/ddm_basic.c protocol/ddm_basic.h \
	protocol/ddm_extension.c protocol/ddm_extension.h protocol/ddm_heap.c protocol/ddm_heap.h \
	protocol/ddm_recent.c protocol/ddm_recent.h protocol/ddm_threads.c protocol/ddm_threads.h \
	protocol/gzip.c protocol/gzip.h protocol/hprof.c protocol/hprof.h \
	protocol/jdwp.c protocol/jdwp.h protocol/pprof.h protocol/protobuf.c protocol/protobuf.h \
	src/base/clock.h src/base/error.c src/base/error.h src/base/input.c src/base/input.h \
	src/base/large_array.c src/base/large_array.h src/base/map.c src/base/map.h \
	src/base/output.c src/base/output.h src/base/parallel.c src/base/parallel.h \
	src/base/search.h src/base/text.c src/base/text.h src/base/units.c src/base/units.h \
	src/base/vec.c src/base/vec.h \
	src/inspect/block_sort.c src/inspect/block_sort.h \
	src/inspect/ledger_access.c src/inspect/ledger_access.h src/inspect/ledger_blocks.c \
	src/inspect/ledger_profile.c src/inspect/ledger_reader.c src/inspect/ledger_reader.h \
	src/inspect/maps.c src/inspect/maps.h src/inspect/process.c src/inspect/process.h \
	src/inspect/procfs.c src/inspect/procfs.h \
	src/inspect/remote_memory.c src/inspect/remote_memory.h \
	src/inspect/residency.c src/inspect/residency.h \
	src/inspect/runtime.c src/inspect/runtime.h \
	src/inspect/runtime_area.c src/inspect/runtime_area.h \
	src/inspect/threads.c src/inspect/threads.h src/inspect/timeline.c src/inspect/timeline.h \
	src/inspect/graph/areas.c src/inspect/graph/areas.h \
	src/inspect/graph/block_contents.c src/inspect/graph/block_contents.h \
	src/inspect/graph/block_sites.c src/inspect/graph/block_sites.h \
	src/inspect/graph/block_table.c src/inspect/graph/block_table.h \
	src/inspect/graph/dominators.c src/inspect/graph/dominators.h \
	src/inspect/graph/dump_plan.c src/inspect/graph/dump_plan.h \
	src/inspect/graph/heap_dump.c src/inspect/graph/heap_dump.h \
	src/inspect/graph/heap_graph.c src/inspect/graph/heap_graph.h \
	src/inspect/graph/leaks.c src/inspect/graph/leaks.h \
	src/inspect/graph/lookahead.c src/inspect/graph/lookahead.h \
	src/inspect/graph/nested_stack.c src/inspect/graph/nested_stack.h \
	src/inspect/graph/retainer_rows.c src/inspect/graph/retainer_rows.h \
	src/inspect/graph/root_paths.c src/inspect/graph/root_paths.h \
	src/inspect/graph/runtime_graph.c src/inspect/graph/runtime_graph.h \
	src/inspect/graph/scan.c src/inspect/graph/scan.h \
	src/inspect/graph/thread_areas.c src/inspect/graph/thread_areas.h \
	src/profile/callers.c src/profile/callers.h src/profile/codecs.h \
	src/profile/compact_read.c src/profile/compact_write.c src/profile/copy.c \
	src/profile/encoding.c src/profile/encoding.h \
	src/profile/java_frame.c src/profile/java_frame.h src/profile/merge.c src/profile/merge.h \
	src/profile/notes.c src/profile/notes.h src/profile/pprof_read.c \
	src/profile/pprof_write.c src/profile/profile.c src/profile/profile.h \
	src/profile/rank.c src/profile/rank.h \
	src/profile/recent_chunk.c src/profile/recent_chunk.h \
	src/profile/retainers.c src/profile/retainers.h src/profile/schema.c src/profile/schema.h \
	src/profile/select.c src/profile/select.h src/profile/site.c \
	src/profile/stack.c src/profile/stack.h src/profile/text_read.c \
	src/profile/trail.c src/profile/trail.h \
	src/server/access.c src/server/access.h src/server/address.c src/server/address.h \
	src/server/backlog.c src/server/backlog.h src/server/chunks.c src/server/chunks.h \
	src/server/dump_chunks.c src/server/exchange.c src/server/exchange.h \
	src/server/folder.c src/server/folder.h src/server/heap_chunks.c src/server/heap_map.c \
	src/server/identity_chunks.c src/server/listener.c src/server/listener.h \
	src/server/native_heap.c src/server/peer.c src/server/peer.h src/server/plain_commands.c \
	src/server/private_fd.c src/server/private_fd.h src/server/recent_chunks.c \
	src/server/server.c src/server/server.h src/server/session.c src/server/session.h \
	src/server/thread_chunks.c src/server/thread_list.c src/server/thread_list.h \
	src/server/watch.c src/server/watch.h src/server/worker.c src/server/worker.h

## The command.

libcommands_la_LIBADD = $(COMMANDS_LIBS)
libcommands_la_SOURCES = \
	protocol/adb.c protocol/adb.h protocol/perfetto.h \
	src/adb/device.c src/adb/device.h src/adb/services.c src/adb/services.h \
	src/adb/stream.c src/adb/stream.h src/adb/transport.c src/adb/transport.h \
	src/cli/describe.c src/cli/describe.h src/cli/json.c src/cli/json.h \
	src/cli/print.c src/cli/print.h src/cli/progress.c \
	src/cli/site_table.c src/cli/site_table.h src/cli/subject.c src/cli/subject.h \
	src/cli/table.c src/cli/table.h \
	src/client/android.c src/client/android.h src/client/connection.c src/client/connection.h \
	src/client/describe.c src/client/describe.h src/client/discovery.c src/client/discovery.h \
	src/client/locate.c src/client/locate.h src/client/script.c src/client/script.h \
	src/client/target.c src/client/target.h \
	src/inspect/restart.c src/inspect/restart.h src/inspect/stop.c src/inspect/stop.h \
	src/inspect/symbols.h src/inspect/thread_stacks.c src/inspect/thread_stacks.h \
	src/inspect/graph/kernel_roots.c src/inspect/graph/kernel_roots.h \
	src/inspect/graph/malloc_graph.c src/inspect/graph/malloc_graph.h \
	src/inspect/graph/malloc_references.c src/inspect/graph/malloc_references.h \
	src/inspect/graph/malloc_roots.c src/inspect/graph/malloc_roots.h \
	src/inspect/symbols/cache.c src/inspect/symbols/cache.h \
	src/inspect/symbols/debug_info.c src/inspect/symbols/debug_info.h \
	src/inspect/symbols/dwarf_file.c src/inspect/symbols/dwarf_file.h \
	src/inspect/symbols/elf_file.c src/inspect/symbols/elf_file.h \
	src/inspect/symbols/frames.c src/inspect/symbols/guard.c src/inspect/symbols/guard.h \
	src/inspect/symbols/loaded.c src/inspect/symbols/loaded.h \
	src/inspect/symbols/module.c src/inspect/symbols/module.h \
	src/inspect/symbols/names.c src/inspect/symbols/names.h \
	src/inspect/symbols/range_index.c src/inspect/symbols/range_index.h \
	src/inspect/symbols/scopes.c src/inspect/symbols/scopes.h \
	src/inspect/symbols/symbol_table.c src/inspect/symbols/symbol_table.h \
	src/preload/image.c \
	src/profile/diff.c src/profile/diff.h src/profile/export.h src/profile/folded.c \
	src/profile/heapprofd.c src/profile/metrics.c src/profile/metrics.h \
	src/profile/subtract.c src/profile/subtract.h \
	src/profile/suppressions.c src/profile/suppressions.h \
	src/run/ancestry.c src/run/ancestry.h src/run/archive.c src/run/archive.h \
	src/run/environment.c src/run/environment.h src/run/family.c src/run/family.h \
	src/run/launch.c src/run/launch.h src/run/member.c src/run/member.h src/run/options.h \
	src/run/preload_path.c src/run/preload_path.h src/run/reception.c src/run/reception.h \
	src/run/run.c src/run/run.h src/run/saving.c src/run/saving.h \
	src/run/supervisor.c src/run/supervisor.h src/run/verdict.c src/run/verdict.h \
	src/run/watched.c src/run/watched.h src/run/witness.c src/run/witness.h \
	src/server/http.c src/server/http.h src/server/http_gate.c src/server/http_gate.h \
	src/server/http_routes.c src/server/http_routes.h \
	src/web/page.h src/web/page_diff.c src/web/page_document.c src/web/page_document.h \
	src/web/page_process.c src/web/page_process.h src/web/page_stacks.c src/web/page_stacks.h \
	src/web/page_template.h src/web/page_writer.c src/web/page_writer.h
nodist_libcommands_la_SOURCES = src/web/page_template.c

command_libraries = libcommands.la libcore.la -liberty
heapwire_LDADD = $(command_libraries)
heapwire_SOURCES = \
	src/cli/adb.c src/cli/allocs.c src/cli/chunk.c src/cli/command.h src/cli/completion.c \
	src/cli/diff.c src/cli/dump.c src/cli/dump_json.c src/cli/dump_json.h \
	src/cli/help.c src/cli/help.h src/cli/info.c src/cli/info.h src/cli/info_json.c \
	src/cli/leak_rows.c src/cli/leak_rows.h src/cli/leaks.c src/cli/main.c src/cli/manual.c \
	src/cli/options.c src/cli/options.h src/cli/ps.c src/cli/report.c src/cli/run.c \
	src/cli/sample.c src/cli/scanned.c src/cli/scanned.h src/cli/summary.c src/cli/summary.h \
	src/cli/threads.c src/cli/top.c src/cli/why.c

# In the order that src/web/embed takes them.
page_sources = \
	src/web/page.html src/web/page.css src/web/report.js src/web/format.js src/web/dom.js \
	src/web/stacks.js src/web/view.js src/web/call_tree.js src/web/palette.js \
	src/web/flame_canvas.js src/web/flame.js src/web/rows.js src/web/site_list.js \
	src/web/sites.js src/web/leaks.js src/web/timeline.js src/web/panels.js \
	src/web/summary.js src/web/live.js src/web/controls.js src/web/main.js

src/web/page_template.c: src/web/embed $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) src/web && \
	(cd $(srcdir) && $(SHELL) src/web/embed $(page_sources)) >$@.part && mv $@.part $@

CLEANFILES = src/web/page_template.c
EXTRA_DIST += src/web/embed src/web/tsconfig.json src/web/.eslintrc.json $(page_sources)

## The command describes itself, so the man page and the completions cannot fall behind it.

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
nodist_man1_MANS = heapwire.1
nodist_bashcompletion_DATA = completions/heapwire
nodist_zshcompletion_DATA = completions/_heapwire
CLEANFILES += heapwire.1 completions/heapwire completions/_heapwire

heapwire.1: docs/heapwire.1.in heapwire$(EXEEXT)
	$(AM_V_GEN)./heapwire help --format man >$@.part && \
	sed -e 's/@''VERSION@/$(VERSION)/' -e '/^@''COMMANDS@/{r $@.part' -e 'd;}' \
		$(srcdir)/docs/heapwire.1.in >$@ && rm $@.part

completions/heapwire: heapwire$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) completions && ./heapwire help --format bash >$@

completions/_heapwire: heapwire$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) completions && ./heapwire help --format zsh >$@

## The embedded library. It is never unloaded: fork handlers and thread destructors point into it.

libapi_la_CFLAGS = $(AM_CFLAGS) -foptimize-sibling-calls
libapi_la_SOURCES = \
	src/api/area.c src/api/area.h src/api/collector.c src/api/heap.c src/api/heap.h \
	src/api/library.c src/api/library.h src/api/reading.c \
	src/api/resident.c src/api/resident.h src/api/safe_point.c src/api/server.c \
	src/api/visitor.c src/api/visitor.h

include_HEADERS = src/api/heapwire.h
libheapwire_la_SOURCES =
libheapwire_la_LIBADD = libapi.la libcore.la libtracker.la
libheapwire_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/src/api/libheapwire.sym
EXTRA_libheapwire_la_DEPENDENCIES = src/api/libheapwire.sym

pkgconfig_DATA = heapwire.pc
CLEANFILES += heapwire.pc
EXTRA_DIST += src/api/heapwire.pc.in src/api/libheapwire.sym

heapwire.pc: src/api/heapwire.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' \
		-e 's|@includedir[@]|$(includedir)|' -e 's|@VERSION[@]|$(VERSION)|' \
		$(srcdir)/src/api/heapwire.pc.in >$@

## Unit tests, for `make check`. tests/run runs these and all the others.

if HAVE_CMOCKA
check_PROGRAMS = \
	tests/unit/access_test tests/unit/block_sort_test tests/unit/ddm_test \
	tests/unit/ddm_views_test tests/unit/encoding_test tests/unit/files_test \
	tests/unit/heap_graph_test tests/unit/queries_test tests/unit/runtime_test \
	tests/unit/timeline_test tests/unit/tracker_test tests/unit/units_test
endif
TESTS = $(check_PROGRAMS)
LDADD = $(command_libraries) $(CMOCKA_LIBS)

test_profiles = tests/unit/profiles.c tests/unit/profiles.h
tests_unit_queries_test_SOURCES = tests/unit/queries_test.c $(test_profiles)
tests_unit_encoding_test_SOURCES = tests/unit/encoding_test.c $(test_profiles)
tests_unit_encoding_test_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray
tests_unit_runtime_test_LDADD = libapi.la libcore.la libtracker.la $(CMOCKA_LIBS)
tests_unit_tracker_test_LDADD = libtracker.la $(LDADD)

## Built only by tests/fuzz/run. Wrapping keeps fuzzed input away from real hosts and files.

EXTRA_PROGRAMS = tests/fuzz/fuzz
tests_fuzz_fuzz_LDADD = libtracker.la $(command_libraries)
tests_fuzz_fuzz_LDFLAGS = -Xcompiler -fsanitize=fuzzer \
	-Wl,--wrap=getaddrinfo,--wrap=locate,--wrap=symbols_new,--wrap=discovery_connect
tests_fuzz_fuzz_SOURCES = \
	tests/fuzz/adb.c tests/fuzz/chunks.c tests/fuzz/client.c tests/fuzz/eh_frame.c \
	tests/fuzz/fuzz.h tests/fuzz/image.c tests/fuzz/ledger.c tests/fuzz/loop.c \
	tests/fuzz/main.c tests/fuzz/profiles.c tests/fuzz/server.c tests/fuzz/suppressions.c \
	tests/fuzz/typed.c tests/fuzz/visit.c
