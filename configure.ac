AC_PREREQ([2.69])
AC_INIT([heapwire], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_INSTALLDIR

AS_CASE([$host], [x86_64-*linux-gnu], [],
        [AC_MSG_ERROR([heapwire runs on x86-64 Linux with glibc, not on $host])])
AC_CHECK_FUNC([_dl_find_object], [], [AC_MSG_ERROR([glibc 2.35 or later is needed])])

PKG_CHECK_MODULES([CORE], [libevent_core libevent_pthreads libdeflate libutf8proc])
PKG_CHECK_MODULES([COMMANDS], [libevent_extra libdw libelf jansson])
AC_CHECK_HEADER([xxhash.h], [], [AC_MSG_ERROR([xxhash.h is needed (libxxhash-dev)])])
AC_CHECK_LIB([iberty], [rust_demangle], [:],
             [AC_MSG_ERROR([libiberty is needed (libiberty-dev)])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
