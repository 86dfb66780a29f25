# MPYPROF_OPTIONAL_LIBRARY(name, NAME, header, package, file): a library that is opened at run time, so
# only its header and its path are needed. On by default; missing, it is left out with a warning,
# unless it was asked for.
AC_DEFUN([MPYPROF_OPTIONAL_LIBRARY], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=PREFIX], [where $1 is; --without-$1 leaves it out])])
summary_$1=no
AS_IF([test "$with_$1" != no], [
  file=$5
  AS_CASE([$with_$1], [yes|""], [place=$CONDA_PREFIX; test -f "$place/include/$3" || place=], [place=$with_$1])
  AS_IF([test -n "$place"], [$2_CPPFLAGS="-isystem $place/include" path=$place/lib/$file],
        [path=`$CC $LDFLAGS -print-file-name=$file`])
  saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $$2_CPPFLAGS"
  AC_CHECK_HEADER([$3], [soname=`$OBJDUMP -p "$path" 2>/dev/null | sed -n 's/^ *SONAME *//p'`], [soname=])
  CPPFLAGS=$saved_CPPFLAGS
  AS_IF([test -n "$soname"], [
    summary_$1=${place:+$place/lib/}$soname
    AC_DEFINE([HAVE_$2], [1], [Built with $1.])
    AC_DEFINE_UNQUOTED([$2_LIBRARY], ["$summary_$1"], [The $1 to open.])
  ], [test -n "$with_$1"], [AC_MSG_ERROR([$1 was not found: install $4, or configure --without-$1])],
     [AC_MSG_WARN([$1 was not found and is left out: install $4])])
])
AC_SUBST([$2_CPPFLAGS])
])
