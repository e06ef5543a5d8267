! A host with floating-point traps, which prints what the module gives it.
module strided
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
contains
  integer(c_int) function line(theta, outputs, team, user_data) bind(C)
    real(c_double), intent(in) :: theta(*)
    real(c_double), intent(out) :: outputs(*)
    integer(c_int), value :: team
    type(c_ptr), value :: user_data
    integer :: members
    call MPI_Comm_size(MPI_Comm(team), members)
    outputs(:4) = theta(1)*[0, 1, 2, 4] + theta(2)
    line = merge(0, 1, members == 1 .and. .not. c_associated(user_data))
  end function
end module

program trapping
  use, intrinsic :: ieee_exceptions
  use bandhpc
  use strided
  implicit none
  real(c_double), parameter :: y(4) = [1.1d0, 2.9d0, 5.2d0, 8.8d0]
  real(c_double) :: table(2, 4), cov(4, 4)
  character(20) :: padded = "η/s"
  type(bandhpc_calibration) :: calibration
  type(bandhpc_result) :: found
  logical :: halting(size(ieee_usual))
  integer :: status, row

  call MPI_Init()
  ! What -ffpe-trap=invalid,zero,overflow does, but after MPI_Init, which some MPI libraries cannot pass with it.
  call ieee_set_halting_mode(ieee_usual, .true.)
  table(1, :) = y
  table(2, :) = [0.2d0, 0.2d0, 0.2d0, 0.3d0]
  status = bandhpc_create(MPI_COMM_WORLD%MPI_VAL, calibration)
  status = bandhpc_set_simulator(calibration, line, 2, 4)
  status = bandhpc_add_parameter(calibration, padded, "normal", "mean sd", [1d0, 3d0])
  status = bandhpc_add_parameter(calibration, "offset", "normal", "mean sd", [0d0, 2d0])
  status = bandhpc_set_data(calibration, table(1, :), table(2, :))
  status = bandhpc_set_integer(calibration, "seed", 5_c_int64_t)
  status = bandhpc_set_text(calibration, "name", "fit  ")
  status = bandhpc_calibrate(calibration)
  call ieee_get_halting_mode(ieee_usual, halting)
  print "(i0, 1x, l1)", status, all(halting)

  print "(i0)", bandhpc_get_result(calibration, found, model=2)
  status = bandhpc_get_result(calibration, found)
  cov = 0
  do row = 1, 4
    cov(row, row) = 1
  end do
  print "(i0)", bandhpc_set_correlated_data(calibration, y, cov)
  print "(i0)", bandhpc_set_correlated_data(calibration, y, reshape(cov, [2, 8]))
  status = bandhpc_set_data(calibration, y, table(2, :3))
  print "(i0, 1x, a)", status, bandhpc_message()
  status = bandhpc_destroy(calibration)

  print "(*(a, '|'))", found%name, found%names(1)%text, found%names(2)%text, found%warnings
  print "(l1, 3(1x, i0))", found%converged, found%seed, found%chains, found%models
  print "(*(es25.16e3))", found%probability, found%log_evidence, found%log_evidence_error, found%theta
  call MPI_Finalize()
end program
