ACLOCAL_AMFLAGS = -I build-aux
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_srcdir)/src \
	$(CORE_CFLAGS) $(COMMANDS_CFLAGS)
AM_CFLAGS = -std=gnu11 -fvisibility=hidden -ffunction-sections $(WARNINGS)
AM_LDFLAGS = -Wl,--as-needed -Wl,--gc-sections

noinst_LTLIBRARIES = libcore.la libcommands.la
lib_LTLIBRARIES =
check_PROGRAMS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE packages.txt setup.cfg .clang-format .clang-tidy .ci docs examples tests
TESTS = $(check_PROGRAMS)

# What the command and the embedded library share: no libdw, demangler or JSON.
libcore_la_LIBADD = $(CORE_LIBS) -lm
libcore_la_SOURCES =

# What only the command uses.
libcommands_la_LIBADD = libcore.la $(COMMANDS_LIBS)
libcommands_la_SOURCES =

bin_PROGRAMS = heapwire
heapwire_SOURCES = src/cli/main.c
heapwire_LDADD = libcommands.la -liberty

# A unit test tests/unit/NAME_test.c needs only its row in check_PROGRAMS.
LDADD = libcommands.la -liberty $(CMOCKA_LIBS)

include build-aux/parts/tracker.am
include build-aux/parts/server.am
include build-aux/parts/ddms.am
include build-aux/parts/reports.am
include build-aux/parts/run.am
include build-aux/parts/graph.am
include build-aux/parts/web.am
include build-aux/parts/embed.am
