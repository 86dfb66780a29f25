# MPYPROF_FIND_MPI: one back end for each ABI whose compiler wrapper is found or given.
# Sets <abi>_CPPFLAGS, and lists the ABIs in BACK_END_ABIS and in the macro BACK_ENDS.

# MPYPROF_BACK_END(abi, description)
AC_DEFUN([MPYPROF_BACK_END], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=MPICC], [compiler wrapper of $2])])
AC_MSG_CHECKING([for $2])
AS_CASE([$with_$1], [no], [wrappers=], [yes|""], [wrappers=$mpyprof_wrappers], [wrappers=$with_$1])
summary_$1="no back end"
for wrapper in $wrappers; do
  if $1_CPPFLAGS=`CC="$CC" bash "$srcdir/scripts/probe-mpi.sh" flags $1 "$wrapper" 2>&AS_MESSAGE_LOG_FD`; then
    summary_$1=$wrapper
    mpyprof_any_mpi_flags=${mpyprof_any_mpi_flags:-$$1_CPPFLAGS}
    BACK_END_ABIS="$BACK_END_ABIS $1"
    break
  fi
done
AC_MSG_RESULT([$summary_$1])
AS_IF([test -z "$$1_CPPFLAGS" && test -n "$with_$1" && test "$with_$1" != no],
      [AC_MSG_ERROR([--with-$1=$with_$1 is not a compiler wrapper of $2])])
AC_SUBST([$1_CPPFLAGS])
])

AC_DEFUN([MPYPROF_FIND_MPI], [
AC_ARG_VAR([MPICC], [the one MPI compiler wrapper to look at, whatever its ABI])
mpyprof_wrappers=${MPICC:-"mpicc mpicc.mpich mpicc.openmpi mpicc_abi"}
MPYPROF_BACK_END([mpich], [an MPI with MPICH's ABI])
MPYPROF_BACK_END([openmpi], [Open MPI])
MPYPROF_BACK_END([mpiabi], [an MPI with the standard ABI])
AS_IF([test -z "$mpyprof_any_mpi_flags"],
      [AC_MSG_ERROR([no MPI was found: install libmpich-dev (or libopenmpi-dev), or set MPICC])])
AC_SUBST([BACK_END_ABIS])
AC_DEFINE_UNQUOTED([BACK_ENDS(X)], [`printf 'X(%s) ' $BACK_END_ABIS`], [Applies X to each ABI that is built.])
])
