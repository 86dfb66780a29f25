# MPYPROF_FIND_MPI: one back end for each ABI whose compiler wrapper is found or given.
# Sets <ABI>_CPPFLAGS, the conditional BACK_END_<ABI> and the define HAVE_BACK_END_<ABI>.

# MPYPROF_BACK_END(abi, ABI, description)
AC_DEFUN([MPYPROF_BACK_END], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=MPICC], [compiler wrapper of $3])])
AC_MSG_CHECKING([for $3])
AS_CASE([$with_$1], [no], [wrappers=], [yes|""], [wrappers=$mpyprof_wrappers], [wrappers=$with_$1])
summary_$1="no back end"
for wrapper in $wrappers; do
  if $2_CPPFLAGS=`CC="$CC" bash "$srcdir/scripts/probe-mpi.sh" flags $1 "$wrapper" 2>&AS_MESSAGE_LOG_FD`; then
    summary_$1=$wrapper
    mpyprof_any_mpi_flags=${mpyprof_any_mpi_flags:-$$2_CPPFLAGS}
    AC_DEFINE([HAVE_BACK_END_$2], [1], [Built for $3.])
    break
  fi
done
AC_MSG_RESULT([$summary_$1])
AS_IF([test -z "$$2_CPPFLAGS" && test -n "$with_$1" && test "$with_$1" != no],
      [AC_MSG_ERROR([--with-$1=$with_$1 is not a compiler wrapper of $3])])
AC_SUBST([$2_CPPFLAGS])
AM_CONDITIONAL([BACK_END_$2], [test -n "$$2_CPPFLAGS"])
])

AC_DEFUN([MPYPROF_FIND_MPI], [
AC_ARG_VAR([MPICC], [the one MPI compiler wrapper to look at, whatever its ABI])
mpyprof_wrappers=${MPICC:-"mpicc mpicc.mpich mpicc.openmpi mpicc_abi"}
MPYPROF_BACK_END([mpich], [MPICH], [an MPI with MPICH's ABI])
MPYPROF_BACK_END([openmpi], [OPENMPI], [Open MPI])
MPYPROF_BACK_END([mpiabi], [MPIABI], [an MPI with the standard ABI])
AS_IF([test -z "$mpyprof_any_mpi_flags"],
      [AC_MSG_ERROR([no MPI was found: install libmpich-dev (or libopenmpi-dev), or set MPICC])])
])
