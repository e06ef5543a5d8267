# Builds by itself against an installed bandhpc: cmake -S . -B build -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 3.20)
project(bandhpc_hosts LANGUAGES C)

if(NOT TARGET bandhpc::bandhpc)
  include(CheckLanguage)
  foreach(language IN ITEMS CXX Fortran)
    check_language(${language})
    if(CMAKE_${language}_COMPILER)
      enable_language(${language})
    endif()
  endforeach()
  find_package(bandhpc REQUIRED)
  enable_testing()
endif()

function(add_host name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${name}>)
  # These let MPICH and Open MPI run 4 ranks on fewer cores.
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "MPIR_CVAR_ENABLE_HEAVY_YIELD=1;PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe;OMPI_MCA_rmaps_base_oversubscribe=1")
endfunction()

add_host(line_c line.c bandhpc::bandhpc)
if(TARGET MPI::MPI_CXX)
  add_host(team_cpp team.cpp bandhpc::bandhpc MPI::MPI_CXX)
  target_compile_features(team_cpp PRIVATE cxx_std_17)
endif()
if(TARGET bandhpc::fortran AND TARGET MPI::MPI_Fortran)
  add_host(line_fortran line.f90 bandhpc::fortran)
endif()
