AC_PREREQ([2.69])
AC_INIT([mpyprof], [0.2.0])
AC_CONFIG_SRCDIR([pmpi/functions.txt])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: ${AR_FLAGS=cr} ${ARFLAGS=cr}
AC_SUBST([ARFLAGS])
AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AC_ARG_VAR([PYTHON], [Python 3.7 or later, to generate the MPI wrappers])
AC_CHECK_PROGS([PYTHON], [python3 python])
AS_IF([test -z "$PYTHON"], [AC_MSG_ERROR([Python 3 is needed to build: install python3])])
supported="mpyprof runs on Linux with glibc 2.28 or later, on x86-64 and aarch64"
AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [], [AC_MSG_ERROR([$supported, and not on $host])])
AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <features.h>
#if !defined __GLIBC__ || (__GLIBC__ == 2 && __GLIBC_MINOR__ < 28)
#error
#endif]])], [], [AC_MSG_ERROR([$supported, and not with this C library])])

# Before glibc 2.34 these are libraries of their own.
AC_SEARCH_LIBS([dlmopen], [dl])
AC_SEARCH_LIBS([pthread_timedjoin_np], [pthread])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_FLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

MPYPROF_FIND_MPI
MPYPROF_FIND_HDF5
MPYPROF_OPTIONAL_LIBRARY([papi], [PAPI], [papi.h], [libpapi-dev], [libpapi.so])
MPYPROF_OPTIONAL_LIBRARY([libunwind], [LIBUNWIND], [libunwind.h], [libunwind-dev], [libunwind-generic.so])

AC_ARG_WITH([libdw], [AS_HELP_STRING([--without-libdw], [leave out mpyprof-symbols])])
summary_libdw=no
AS_IF([test "$with_libdw" != no], [PKG_CHECK_MODULES([LIBDW], [libdw], [summary_libdw=yes], [
  AS_IF([test -n "$with_libdw"], [AC_MSG_ERROR([libdw was not found: install libdw-dev])],
        [AC_MSG_WARN([libdw was not found, so native functions get no names: install libdw-dev])])])])
AM_CONDITIONAL([HAVE_LIBDW], [test $summary_libdw = yes])

AC_ARG_WITH([isal], [AS_HELP_STRING([--without-isal], [compress traces with zlib, which is slower])])
summary_isal=no
AS_IF([test "$with_isal" != no], [PKG_CHECK_MODULES([ISAL], [libisal], [
  summary_isal=yes
  AC_DEFINE([HAVE_ISAL], [1], [Whether ISA-L compresses traces.])
  dnl A job must find the library without a search path.
  ISAL_LIBS=$(echo " $ISAL_LIBS" | $SED ['s/ -L\([^ ]*\)/& -Wl,-rpath,\1/g'])], [
  AS_IF([test -n "$with_isal"], [AC_MSG_ERROR([ISA-L was not found: install libisal-dev])],
        [AC_MSG_WARN([ISA-L was not found, so large traces are slower to write: install libisal-dev])])])])

AC_ARG_WITH([otf2], [AS_HELP_STRING([--without-otf2], [leave OTF2 out of mpyprof-export])])
summary_otf2=no
AS_IF([test "$with_otf2" != no], [PKG_CHECK_MODULES([OTF2], [otf2 >= 3], [summary_otf2=yes], [
  AS_IF([test -n "$with_otf2"],
        [AC_MSG_ERROR([OTF2 3 was not found: install libopen-trace-format2-dev])],
        [AC_MSG_WARN([OTF2 3 was not found and is left out: install libopen-trace-format2-dev])])])])
AM_CONDITIONAL([HAVE_OTF2], [test $summary_otf2 = yes])

MPYPROF_FIND_VALGRIND

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([mpyprof $PACKAGE_VERSION
  MPICH ABI:     $summary_mpich
  Open MPI:      $summary_openmpi
  standard ABI:  $summary_mpiabi
  PAPI:          $summary_papi
  libunwind:     $summary_libunwind
  libdw:         $summary_libdw
  ISA-L:         $summary_isal
  OTF2:          $summary_otf2
  emulator:      $summary_valgrind])
