program writes_files
   use mpi
   implicit none
   real(8) :: field(100000) = 1
   integer :: error, i
   call MPI_Init(error)
   open (10, file='field.dat', access='stream')
   write (10) field
   close (10)
   open (10, file='field.dat', access='stream')
   read (10) field
   close (10)
   open (11, file='table.dat')
   write (11, '(i9)') (i, i=1, 5000)
   close (11)
   call MPI_Finalize(error)
end program
