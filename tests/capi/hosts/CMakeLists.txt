# The examples and the tests' own hosts, against an installed bandhpc.
cmake_minimum_required(VERSION 3.20)
project(test_hosts LANGUAGES C CXX Fortran)
find_package(bandhpc REQUIRED COMPONENTS Fortran)
enable_testing()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_subdirectory(../../../bandhpc/examples/hosts examples)

add_library(line SHARED line.c)
target_link_libraries(line PUBLIC bandhpc::bandhpc)
# Not position-independent, where the address of a library's function is one in the executable.
add_executable(scenarios scenarios.c)
target_compile_options(scenarios PRIVATE -fno-pie)
# Nor may it lend its search path to Python's extensions, as conda's compilers would have it do.
target_link_options(scenarios PRIVATE -no-pie LINKER:--enable-new-dtags)
target_link_libraries(scenarios PRIVATE line m)

add_executable(trapping trapping.f90)
target_link_libraries(trapping PRIVATE bandhpc::fortran)

add_library(other_mpi SHARED other_mpi.c)
