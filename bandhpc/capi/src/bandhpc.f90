! bandhpc from Fortran: the functions of bandhpc.h, with Fortran's strings and arrays.
! Communicators are integers, as in `use mpi`. With mpi_f08, that is comm%MPI_VAL.
module bandhpc
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: bandhpc_simulator, bandhpc_create, bandhpc_destroy, bandhpc_set_simulator, bandhpc_add_parameter, &
            bandhpc_set_data, bandhpc_set_correlated_data, bandhpc_set_integer, bandhpc_set_text, &
            bandhpc_calibrate, bandhpc_calibrate_study, bandhpc_get_result, bandhpc_message

  integer, parameter, public :: BANDHPC_SUCCESS = 0, BANDHPC_FAILURE = 1, BANDHPC_BAD_INPUT = 2, &
                                BANDHPC_NOT_CONVERGED = 3, BANDHPC_STOPPED = 4

  type, public :: bandhpc_calibration
    type(c_ptr), private :: address = c_null_ptr
  end type

  type, public :: bandhpc_name
    character(:), allocatable :: text
  end type

  ! A copy, which outlives the calibration.
  type, public :: bandhpc_result
    logical :: converged = .false.
    character(:), allocatable :: warnings, summary, name
    real(c_double) :: probability = 0, log_evidence = 0, log_evidence_error = 0
    integer(c_int64_t) :: seed = 0
    integer :: models = 0, parameters = 0, chains = 0, draws = 0
    type(bandhpc_name), allocatable :: names(:)
    real(c_double), allocatable :: theta(:, :)  ! (parameters, draws)
  end type

  type, bind(C) :: c_result
    integer(c_int) :: converged
    type(c_ptr) :: warnings, summary
    integer(c_int) :: models
    type(c_ptr) :: name
    real(c_double) :: probability, log_evidence, log_evidence_error
    integer(c_int64_t) :: seed
    integer(c_int) :: parameters, chains, draws
    type(c_ptr) :: names, theta
  end type

  abstract interface
    integer(c_int) function bandhpc_simulator(theta, outputs, team, user_data) bind(C)
      import
      real(c_double), intent(in) :: theta(*)
      real(c_double), intent(out) :: outputs(*)
      integer(c_int), value :: team
      type(c_ptr), value :: user_data
    end function
  end interface

  interface bandhpc_set_integer
    module procedure set_integer_32, set_integer_64
  end interface

  interface
    integer(c_int) function c_create(comm, calibration) bind(C, name="bandhpc_fortran_create")
      import
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: calibration
    end function

    integer(c_int) function c_destroy(calibration) bind(C, name="bandhpc_destroy")
      import
      type(c_ptr), value :: calibration
    end function

    integer(c_int) function c_set_simulator(calibration, simulator, parameters, outputs, user_data) &
      bind(C, name="bandhpc_fortran_set_simulator")
      import
      type(c_ptr), value :: calibration, user_data
      type(c_funptr), value :: simulator
      integer(c_int), value :: parameters, outputs
    end function

    integer(c_int) function c_add_parameter(calibration, name, family, keys, count, values) &
      bind(C, name="bandhpc_add_parameter")
      import
      type(c_ptr), value :: calibration
      character(kind=c_char), intent(in) :: name(*), family(*), keys(*)
      integer(c_int), value :: count
      real(c_double), intent(in) :: values(*)
    end function

    integer(c_int) function c_set_data(calibration, count, y, errors, sd) bind(C, name="bandhpc_fortran_set_data")
      import
      type(c_ptr), value :: calibration
      integer(c_int), value :: count, errors
      real(c_double), intent(in) :: y(*), sd(*)
    end function

    integer(c_int) function c_set_correlated_data(calibration, count, y, rows, columns, cov) &
      bind(C, name="bandhpc_fortran_set_correlated_data")
      import
      type(c_ptr), value :: calibration
      integer(c_int), value :: count, rows, columns
      real(c_double), intent(in) :: y(*), cov(*)
    end function

    integer(c_int) function c_set_integer(calibration, option, number) bind(C, name="bandhpc_set_integer")
      import
      type(c_ptr), value :: calibration
      character(kind=c_char), intent(in) :: option(*)
      integer(c_int64_t), value :: number
    end function

    integer(c_int) function c_set_text(calibration, option, text) bind(C, name="bandhpc_set_text")
      import
      type(c_ptr), value :: calibration
      character(kind=c_char), intent(in) :: option(*), text(*)
    end function

    integer(c_int) function c_calibrate(calibration) bind(C, name="bandhpc_calibrate")
      import
      type(c_ptr), value :: calibration
    end function

    integer(c_int) function c_calibrate_study(calibration, file) bind(C, name="bandhpc_calibrate_study")
      import
      type(c_ptr), value :: calibration
      character(kind=c_char), intent(in) :: file(*)
    end function

    integer(c_int) function c_get_result(calibration, model, found) bind(C, name="bandhpc_get_result")
      import
      type(c_ptr), value :: calibration
      integer(c_int), value :: model
      type(c_result), intent(out) :: found
    end function

    type(c_ptr) function c_message() bind(C, name="bandhpc_message")
      import
    end function

    integer(c_size_t) function c_length(text) bind(C, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  integer function bandhpc_create(comm, calibration) result(status)
    integer, intent(in) :: comm
    type(bandhpc_calibration), intent(out) :: calibration
    status = c_create(int(comm, c_int), calibration%address)
  end function

  integer function bandhpc_destroy(calibration) result(status)
    type(bandhpc_calibration), intent(inout) :: calibration
    status = c_destroy(calibration%address)
    if (status == BANDHPC_SUCCESS) calibration%address = c_null_ptr
  end function

  integer function bandhpc_set_simulator(calibration, simulator, parameters, outputs, user_data) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    procedure(bandhpc_simulator) :: simulator
    integer, intent(in) :: parameters, outputs
    type(c_ptr), intent(in), optional :: user_data
    type(c_ptr) :: passed
    passed = c_null_ptr
    if (present(user_data)) passed = user_data
    status = c_set_simulator(calibration%address, c_funloc(simulator), int(parameters, c_int), &
                             int(outputs, c_int), passed)
  end function

  integer function bandhpc_add_parameter(calibration, name, family, keys, values) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    character(*), intent(in) :: name, family, keys
    real(c_double), intent(in) :: values(:)
    status = c_add_parameter(calibration%address, to_c(name), to_c(family), to_c(keys), &
                             size(values, kind=c_int), values)
  end function

  integer function bandhpc_set_data(calibration, y, sd) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    real(c_double), intent(in) :: y(:), sd(:)
    status = c_set_data(calibration%address, size(y, kind=c_int), y, size(sd, kind=c_int), sd)
  end function

  integer function bandhpc_set_correlated_data(calibration, y, cov) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    real(c_double), intent(in) :: y(:), cov(:, :)
    ! C's rows are Fortran's columns, which makes no difference to a symmetric matrix.
    status = c_set_correlated_data(calibration%address, size(y, kind=c_int), y, size(cov, 2, c_int), &
                                   size(cov, 1, c_int), cov)
  end function

  integer function set_integer_32(calibration, option, value) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    character(*), intent(in) :: option
    integer(c_int32_t), intent(in) :: value
    status = set_integer_64(calibration, option, int(value, c_int64_t))
  end function

  integer function set_integer_64(calibration, option, value) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    character(*), intent(in) :: option
    integer(c_int64_t), intent(in) :: value
    status = c_set_integer(calibration%address, to_c(option), value)
  end function

  integer function bandhpc_set_text(calibration, option, value) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    character(*), intent(in) :: option, value
    status = c_set_text(calibration%address, to_c(option), to_c(value))
  end function

  integer function bandhpc_calibrate(calibration) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    status = c_calibrate(calibration%address)
  end function

  integer function bandhpc_calibrate_study(calibration, file) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    character(*), intent(in) :: file
    status = c_calibrate_study(calibration%address, to_c(file))
  end function

  ! Models count from 1, which is the default.
  integer function bandhpc_get_result(calibration, found, model) result(status)
    type(bandhpc_calibration), intent(in) :: calibration
    type(bandhpc_result), intent(out) :: found
    integer, intent(in), optional :: model
    type(c_result) :: view
    type(c_ptr), pointer :: names(:)
    real(c_double), pointer :: theta(:, :)
    integer :: earlier_models, column

    earlier_models = 0
    if (present(model)) earlier_models = model - 1
    status = c_get_result(calibration%address, int(earlier_models, c_int), view)
    found%converged = view%converged /= 0
    found%warnings = from_c(view%warnings)
    found%summary = from_c(view%summary)
    found%models = view%models
    found%name = from_c(view%name)
    found%probability = view%probability
    found%log_evidence = view%log_evidence
    found%log_evidence_error = view%log_evidence_error
    found%seed = view%seed
    found%parameters = view%parameters
    found%chains = view%chains
    found%draws = view%draws
    allocate (found%names(view%parameters), found%theta(view%parameters, view%draws))
    if (status /= BANDHPC_SUCCESS) return

    call c_f_pointer(view%theta, theta, shape(found%theta))
    found%theta = theta
    call c_f_pointer(view%names, names, shape(found%names))
    do column = 1, size(names)
      found%names(column)%text = from_c(names(column))
    end do
  end function

  function bandhpc_message() result(text)
    character(:), allocatable :: text
    text = from_c(c_message())
  end function

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: to_c
    to_c = trim(text)//c_null_char
  end function

  function from_c(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: bytes(:)
    call c_f_pointer(address, bytes, [c_length(address)])
    allocate (character(size(bytes)) :: text)
    if (size(bytes) > 0) text = transfer(bytes, text)
  end function

end module
