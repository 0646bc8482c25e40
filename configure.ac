AC_PREREQ([2.69])
AC_INIT([tickprof],
        m4_esyscmd_s([sed -n 's/^#define TICKPROF_VERSION "\(.*\)"/\1/p' include/tickprof/common.h]))
AC_CONFIG_SRCDIR([include/tickprof.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [cr])
LT_INIT([pic-only])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AS_CASE([$host],
        [x86_64-*linux-gnu | aarch64-*linux-gnu | x86_64-*-linux | aarch64-*-linux], [],
        [AC_MSG_ERROR([tickprof needs Linux with glibc on x86-64 or aarch64, not $host])])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <features.h>
#if !__GLIBC_PREREQ(2, 28)
#error
#endif
int supported;]])], [], [AC_MSG_ERROR([tickprof needs glibc 2.28 or later])])
# Before glibc 2.34, dlopen is in a library of its own.
AC_SEARCH_LIBS([dlopen], [dl])
PKG_CHECK_MODULES([ZLIB], [zlib], [],
                  [AC_MSG_ERROR([zlib is missing (Debian: zlib1g-dev)])])

# TICKPROF_OPTIONAL(VARIABLE, option, pkg-config modules, what it is for)
AC_DEFUN([TICKPROF_OPTIONAL], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [do without $4])], [], [with_$2=check])
  have_$2=no
  AS_IF([test "$with_$2" != no], [PKG_CHECK_MODULES([$1], [$3], [have_$2=yes], [
    AS_IF([test "$with_$2" = yes], [AC_MSG_ERROR([--with-$2 needs $3])])])])
  AS_IF([test "$have_$2" = yes], [AC_DEFINE([HAVE_$1], [1], [Define for $4.])])
  AM_CONDITIONAL([HAVE_$1], [test "$have_$2" = yes])
  optional_summary="$optional_summary
  $4 ($3): $have_$2"
])
TICKPROF_OPTIONAL([DW], [libdw], [libdw libelf], [source lines and separate debug files])
TICKPROF_OPTIONAL([CURL], [libcurl], [libcurl >= 7.66], [tickprof push])
TICKPROF_OPTIONAL([TRACEFS], [libtracefs], [libtracefs >= 1.6 libtraceevent], [kernel events])
TRACEFS_CFLAGS=$(echo " $TRACEFS_CFLAGS" | sed 's/ -I/ -isystem /g')
TICKPROF_OPTIONAL([JANSSON], [jansson], [jansson >= 2.13], [JSON in the benchmark harness])
TICKPROF_OPTIONAL([CMOCKA], [cmocka], [cmocka], [the unit tests])
TICKPROF_OPTIONAL([SERVICE], [service], [sqlite3 lua5.4], [the sample service])

# libiberty has no pkg-config file. Without it, libstdc++ demangles most names of C++.
AC_ARG_WITH([libiberty], [AS_HELP_STRING([--without-libiberty], [do without Rust names])],
            [], [with_libiberty=check])
have_libiberty=no
AS_IF([test "$with_libiberty" != no], [
  AC_CHECK_HEADERS([libiberty/demangle.h demangle.h],
                   [AC_CHECK_LIB([iberty], [rust_demangle_callback], [have_libiberty=yes])
                    break],
                   [], [#define HAVE_DECL_BASENAME 1])])
AS_IF([test "$have_libiberty" = yes],
      [DEMANGLE_LIBS=-liberty
       AC_DEFINE([HAVE_IBERTY], [1], [Define to demangle with libiberty.])],
      [test "$with_libiberty" = yes], [AC_MSG_ERROR([--with-libiberty needs libiberty])],
      [AC_CHECK_LIB([stdc++], [__cxa_demangle],
                    [DEMANGLE_LIBS=-lstdc++
                     AC_DEFINE([HAVE_DEMANGLE], [1], [Define to demangle with libstdc++.])])])
optional_summary="$optional_summary
  Rust names and long C++ names (libiberty): $have_libiberty"
AC_SUBST([DEMANGLE_LIBS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

# Outside the system's own directories, programs need to be told where the library is.
AS_IF([test "$prefix" != /usr], [PC_RPATH='-Wl,-rpath,${libdir}'])
AC_SUBST([PC_RPATH])

AC_CHECK_PROGS([PYTEST], [pytest-3 pytest])
AM_CONDITIONAL([HAVE_PYTEST], [test -n "$PYTEST"])

AC_CONFIG_FILES([Makefile lib/tickprof.pc lib/tickprof-instrument.pc lib/tickprof-reader.pc
                 lib/tickprof-heap.pc lib/tickprof-bench.pc])
AC_OUTPUT
AC_MSG_NOTICE([optional parts:$optional_summary])
