# MPYPROF_FIND_VALGRIND: the emulator is built on Valgrind's static libraries, if they are there.
AC_DEFUN([MPYPROF_FIND_VALGRIND], [
AC_ARG_WITH([valgrind], [AS_HELP_STRING([--without-valgrind], [leave out the FLOP emulator])])
summary_valgrind=no
AS_IF([test "$with_valgrind" != no], [PKG_CHECK_MODULES([VALGRIND], [valgrind], [
  VALGRIND_PLATFORM=`$PKG_CONFIG --variable=platform valgrind`
  VALGRIND_ARCH=`$PKG_CONFIG --variable=arch valgrind`
  VALGRIND_ADDRESS=`$PKG_CONFIG --variable=valt_load_address valgrind`
  VALGRIND_CFLAGS="-isystem `$PKG_CONFIG --variable=includedir valgrind`"
  folder=`$PKG_CONFIG --variable=libdir valgrind`/valgrind
  AS_IF([test -f "$folder/libgcc-sup-$VALGRIND_PLATFORM.a"],
        [VALGRIND_LIBS="$VALGRIND_LIBS -lgcc-sup-$VALGRIND_PLATFORM"])
  AS_IF([test -f "$folder/libcoregrind-$VALGRIND_PLATFORM.a"], [summary_valgrind=yes])], [:])])
AS_IF([test $summary_valgrind = yes], [
  AC_DEFINE([HAVE_EMULATOR], [1], [The Valgrind tool is built.])
  AC_DEFINE_UNQUOTED([EMULATOR_PLATFORM], ["$VALGRIND_PLATFORM"], [As Valgrind names its tools.])
], [test "$with_valgrind" = yes], [AC_MSG_ERROR([Valgrind's libraries were not found: install valgrind])])
AC_SUBST([VALGRIND_PLATFORM])
AC_SUBST([VALGRIND_ARCH])
AC_SUBST([VALGRIND_ADDRESS])
AM_CONDITIONAL([HAVE_EMULATOR], [test $summary_valgrind = yes])
])
