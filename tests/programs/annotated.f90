program annotated
    use iso_c_binding
    use mpi
    implicit none
    interface
        subroutine mpyprof_push(name) bind(C)
            import :: c_char
            character(kind=c_char) :: name(*)
        end subroutine
        subroutine mpyprof_pop(name) bind(C)
            import :: c_char
            character(kind=c_char) :: name(*)
        end subroutine
    end interface
    integer :: error
    call MPI_Init(error)
    call mpyprof_push("solve" // c_null_char)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call mpyprof_pop("solve" // c_null_char)
    call MPI_Pcontrol(0)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Pcontrol(1)
    call MPI_Finalize(error)
end program
