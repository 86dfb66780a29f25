# MPYPROF_FIND_HDF5: any HDF5 for the commands, and a parallel one for each back end that has one.

# MPYPROF_TRY_HDF5(candidates, extra CPPFLAGS, test): leaves in hdf5_name, hdf5_cppflags and hdf5_libs
# the first candidate that links and passes the test; hdf5_name is empty if none does.
# A candidate is a prefix, a pkg-config name, or "default" for what the compiler finds by itself.
AC_DEFUN([MPYPROF_TRY_HDF5], [
saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS hdf5_name=
for candidate in $1; do
  AS_CASE([$candidate],
    [default], [hdf5_cppflags= hdf5_libs=-lhdf5],
    [*/*], [test -f "$candidate/include/hdf5.h" || continue
            hdf5_cppflags="-isystem $candidate/include"
            hdf5_libs="-L$candidate/lib -Wl,-rpath,$candidate/lib -lhdf5"],
    [test -n "$PKG_CONFIG" && $PKG_CONFIG --exists "$candidate" || continue
     hdf5_cppflags=`$PKG_CONFIG --cflags-only-I "$candidate" | sed 's/^-I/-isystem /; s/ -I/ -isystem /g'`
     hdf5_libs="`$PKG_CONFIG --libs-only-L "$candidate"` -lhdf5"])
  hdf5_cppflags="$2 $hdf5_cppflags"
  CPPFLAGS="$hdf5_cppflags $saved_CPPFLAGS" LIBS="$hdf5_libs $saved_LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <hdf5.h>]], [[return H5open();]])],
                 [if $3; then hdf5_name=$candidate; fi])
  test -n "$hdf5_name" && break
done
CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
])

# MPYPROF_PARALLEL_HDF5(abi)
AC_DEFUN([MPYPROF_PARALLEL_HDF5], [
AC_ARG_WITH([hdf5-$1], [AS_HELP_STRING([--with-hdf5-$1=PREFIX], [parallel HDF5 for the $1 back end])])
hdf5_name=
AS_IF([test -n "$$1_CPPFLAGS"], [
  AS_CASE([$with_hdf5_$1], [no], [candidates=], [yes|""], [candidates="$hdf5_prefixes hdf5-$1 hdf5 default"],
          [candidates=$with_hdf5_$1])
  AC_MSG_CHECKING([for parallel HDF5 over $1])
  MPYPROF_TRY_HDF5([$candidates], [$$1_CPPFLAGS],
    [HDF5_$1_MPI=`bash "$srcdir/scripts/probe-mpi.sh" library $1 ./conftest$EXEEXT 2>&AS_MESSAGE_LOG_FD`])
  AC_MSG_RESULT([${hdf5_name:-no}])
  AS_IF([test -n "$hdf5_name"], [summary_$1="$summary_$1, parallel HDF5 from $hdf5_name"],
        [test -n "$with_hdf5_$1" && test "$with_hdf5_$1" != no],
        [AC_MSG_ERROR([no parallel HDF5 over $1 was found: install libhdf5-$1-dev])],
        [summary_$1="$summary_$1, serial collector only (for the parallel one, install libhdf5-$1-dev)"])
])
AC_SUBST([HDF5_$1_CPPFLAGS], [$hdf5_cppflags])
AC_SUBST([HDF5_$1_LIBS], [$hdf5_libs])
AC_SUBST([HDF5_$1_MPI])
AS_IF([test -n "$hdf5_name"], [WRITER_ABIS="$WRITER_ABIS $1"])
AC_SUBST([WRITER_ABIS])
])

AC_DEFUN([MPYPROF_FIND_HDF5], [
AC_ARG_WITH([hdf5], [AS_HELP_STRING([--with-hdf5=PREFIX], [where HDF5 1.10.2 or later is installed])])
AS_CASE([$with_hdf5],
  [yes|""], [hdf5_prefixes="$HDF5_ROOT $CONDA_PREFIX"
             candidates="$hdf5_prefixes hdf5-serial hdf5 hdf5-mpich hdf5-openmpi default"],
  [no], [candidates=],
  [hdf5_prefixes=$with_hdf5 candidates=$with_hdf5])
AC_MSG_CHECKING([for HDF5])
MPYPROF_TRY_HDF5([$candidates], [], [true])
# A parallel HDF5 serves the commands too, but its header needs MPI's.
AS_IF([test -z "$hdf5_name"], [MPYPROF_TRY_HDF5([$candidates], [$mpyprof_any_mpi_flags], [true])])
AC_MSG_RESULT([${hdf5_name:-no}])
AS_IF([test -z "$hdf5_name"],
      [AC_MSG_ERROR([no HDF5 was found: install libhdf5-mpich-dev (or libhdf5-dev), or give --with-hdf5=PREFIX])])
AC_SUBST([HDF5_CPPFLAGS], [$hdf5_cppflags])
AC_SUBST([HDF5_LIBS], [$hdf5_libs])
MPYPROF_PARALLEL_HDF5([mpich])
MPYPROF_PARALLEL_HDF5([openmpi])
MPYPROF_PARALLEL_HDF5([mpiabi])
])
