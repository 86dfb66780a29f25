! One barrier and one exchange of 40 bytes through each of the three Fortran bindings.
subroutine with_header() bind(C)
  implicit none
  include "mpif.h"
  integer :: data(10), rank, error
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Sendrecv_replace(data, 10, MPI_INTEGER, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
end subroutine

subroutine with_module() bind(C)
  use mpi
  implicit none
  integer :: data(10), rank, error
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Sendrecv_replace(data, 10, MPI_INTEGER, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
end subroutine

subroutine with_f08() bind(C)
  use mpi_f08
  implicit none
  integer :: data(10), rank
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Sendrecv_replace(data, 10, MPI_INTEGER, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
end subroutine
