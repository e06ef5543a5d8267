! Half the ranks fit a straight line, while the others integrate for pi. Run it on 2 ranks or more.
! Given the path of a study file, such as line.toml, it takes the priors, data and options from there.
module line_fit
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use bandhpc
  implicit none
  private
  public :: fit

  integer, parameter :: points = 4

contains

  integer(c_int) function line(theta, outputs, team, user_data) bind(C)
    real(c_double), intent(in) :: theta(*)
    real(c_double), intent(out) :: outputs(*)
    integer(c_int), value :: team
    type(c_ptr), value :: user_data
    real(c_double), pointer :: x(:)
    call c_f_pointer(user_data, x, [points])
    outputs(:points) = theta(1)*x + theta(2)
    line = 0
  end function

  integer function fit(comm, rank) result(status)
    integer, intent(in) :: comm, rank
    real(c_double), target :: x(points)
    type(bandhpc_calibration) :: calibration
    type(bandhpc_result) :: found
    character(4096) :: study
    integer :: ignored  ! calibrating reports a mistake in any call that describes the problem

    x = [0, 1, 2, 4]
    call get_command_argument(1, study)
    status = bandhpc_create(comm, calibration)
    if (status == BANDHPC_SUCCESS) then
      ignored = bandhpc_set_simulator(calibration, line, 2, points, c_loc(x))
      if (study /= "") then
        status = bandhpc_calibrate_study(calibration, study)
      else
        ignored = bandhpc_add_parameter(calibration, "slope", "normal", "mean sd", [1d0, 3d0])
        ignored = bandhpc_add_parameter(calibration, "offset", "normal", "mean sd", [0d0, 2d0])
        ignored = bandhpc_set_data(calibration, [1.1d0, 2.9d0, 5.2d0, 8.8d0], [0.2d0, 0.2d0, 0.2d0, 0.3d0])
        ignored = bandhpc_set_integer(calibration, "seed", 1)
        status = bandhpc_calibrate(calibration)
      end if
    end if
    if (rank == 0 .and. status == BANDHPC_SUCCESS) then
      status = bandhpc_get_result(calibration, found)
      print "(a)", found%summary
      print "(3a, f6.4)", "P(", found%names(1)%text, " > 2) = ", count(found%theta(1, :) > 2)/dble(found%draws)
    else if (rank == 0) then
      write (error_unit, "(a)") bandhpc_message()
    end if
    ignored = bandhpc_destroy(calibration)
  end function

end module

program host
  use mpi
  use line_fit
  implicit none
  integer, parameter :: steps = 1000000
  integer :: world_rank, world_size, half, rank, ranks, step, error, status
  logical :: fits
  double precision :: share, pi

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, world_rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, world_size, error)
  fits = 2*world_rank < world_size
  call MPI_Comm_split(MPI_COMM_WORLD, merge(1, 0, fits), world_rank, half, error)
  call MPI_Comm_rank(half, rank, error)
  call MPI_Comm_size(half, ranks, error)

  status = 0
  pi = 0
  if (fits) then
    status = fit(half, rank)
  else
    share = 0
    do step = rank, steps - 1, ranks
      share = share + 4/(1 + ((step + 0.5d0)/steps)**2)/steps
    end do
    call MPI_Allreduce(share, pi, 1, MPI_DOUBLE_PRECISION, MPI_SUM, half, error)
  end if
  call MPI_Bcast(pi, 1, MPI_DOUBLE_PRECISION, world_size - 1, MPI_COMM_WORLD, error)
  if (world_rank == 0) print "(a, f10.8)", "The other half found pi = ", pi

  call MPI_Comm_free(half, error)
  call MPI_Finalize(error)
  if (status /= 0) error stop
end program
