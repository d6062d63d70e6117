! Fortran with arrays on the stack, OpenMP, record files, and an internal procedure passed as an argument.
! flags: -O0 -Wl,-z,execstack
program heat
    use iso_fortran_env, only: real64
    implicit none
    integer, parameter :: n = 400
    real(real64) :: grid(n, n), next(n, n), row(n), weight
    integer :: step, i, j, unit

    grid = 0
    grid(1, :) = 100
    next = grid
    do step = 1, 10
        !$omp parallel do num_threads(3) private(i)
        do j = 2, n - 1
            do i = 2, n - 1
                next(i, j) = (grid(i - 1, j) + grid(i + 1, j) + grid(i, j - 1) + grid(i, j + 1)) / 4
            end do
        end do
        grid = next
    end do

    open (newunit=unit, status='scratch', access='direct', recl=8 * n)
    do i = n, 1, -1
        write (unit, rec=i) grid(i, :)
    end do
    read (unit, rec=3) row
    close (unit)

    weight = 0.5
    print '(2f16.6)', sum(grid), total(weighted, row)
    flush (6)
    call execute_command_line('echo from a shell')

contains

    ! It uses a variable of its host, so gfortran builds a trampoline on the stack.
    real(real64) function weighted(x)
        real(real64), intent(in) :: x
        weighted = weight * x
    end function

    real(real64) function total(f, values)
        procedure(weighted) :: f
        real(real64), intent(in) :: values(:)
        integer :: k
        total = sum([(f(values(k)), k=1, size(values))])
    end function
end program
