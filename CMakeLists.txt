# The C library and the Fortran module. They run the Python package, which pip installs: see docs/embedding.md.
cmake_minimum_required(VERSION 3.20)

file(STRINGS bandhpc/core/version.py version_line REGEX "^__version__")
string(REGEX REPLACE ".*\"(.*)\".*" "\\1" package_version "${version_line}")
string(REGEX MATCH "^[0-9]+\\.[0-9]+\\.[0-9]+" release "${package_version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bandhpc/core/version.py)
project(bandhpc VERSION ${release} LANGUAGES C)

option(BANDHPC_FORTRAN "Build the Fortran module, if there is a compiler" ON)
option(BANDHPC_EXAMPLES "Build the example hosts, which ctest runs" ON)
if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(CheckLanguage)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
include(GNUInstallDirs)

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Embed)
if(NOT Python_LIBRARIES MATCHES "\\.so")
  message(FATAL_ERROR "${Python_EXECUTABLE} has no shared libpython. Choose another with -DPython_EXECUTABLE=.")
endif()

foreach(language IN ITEMS CXX Fortran)
  if(language STREQUAL CXX OR BANDHPC_FORTRAN)
    check_language(${language})
    if(CMAKE_${language}_COMPILER)
      enable_language(${language})
    endif()
  endif()
endforeach()

# An MPI in Python's own environment is the one that its mpi4py uses.
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_folder)
if(NOT MPI_C_COMPILER AND NOT MPI_HOME AND EXISTS "${python_folder}/mpicc")
  cmake_path(GET python_folder PARENT_PATH MPI_HOME)
endif()
find_package(MPI)  # for each language that has a compiler, of which only C is needed
if(NOT MPI_C_FOUND)
  message(FATAL_ERROR "No MPI was found. Name the one that mpi4py uses with -DMPI_C_COMPILER=/path/to/mpicc.")
endif()
find_package(Threads REQUIRED)

set(sources ${PROJECT_SOURCE_DIR}/bandhpc/capi/src)
add_library(bandhpc SHARED
  ${sources}/bandhpc.c ${sources}/host_state.c ${sources}/interpreter.c ${sources}/loaded.c ${sources}/message.c
  ${sources}/simulator.c)
add_library(bandhpc::bandhpc ALIAS bandhpc)
target_compile_features(bandhpc PRIVATE c_std_11)
target_compile_definitions(bandhpc PRIVATE
  BANDHPC_VERSION="${package_version}" BANDHPC_BUILT_WITH_PYTHON="${Python_EXECUTABLE}")
target_include_directories(bandhpc PUBLIC $<BUILD_INTERFACE:${sources}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# The installed package finds MPI for the languages that the host has.
target_link_libraries(bandhpc
  PUBLIC $<BUILD_INTERFACE:MPI::MPI_C> PRIVATE Python::Python Threads::Threads ${CMAKE_DL_LIBS} m)
set_target_properties(bandhpc PROPERTIES C_VISIBILITY_PRESET hidden PUBLIC_HEADER ${sources}/bandhpc.h)
set(libraries bandhpc)

set(BANDHPC_HAS_FORTRAN FALSE)
if(BANDHPC_FORTRAN AND MPI_Fortran_FOUND)
  set(BANDHPC_HAS_FORTRAN TRUE)
  set(modules ${PROJECT_BINARY_DIR}/modules)
  add_library(bandhpc_fortran SHARED ${sources}/bandhpc.f90)
  add_library(bandhpc::fortran ALIAS bandhpc_fortran)
  set_target_properties(bandhpc_fortran PROPERTIES EXPORT_NAME fortran Fortran_MODULE_DIRECTORY ${modules})
  target_include_directories(bandhpc_fortran PUBLIC
    $<BUILD_INTERFACE:${modules}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(bandhpc_fortran PRIVATE bandhpc INTERFACE $<BUILD_INTERFACE:MPI::MPI_Fortran>)
  # The source too, since only the compiler that made a module can read it.
  install(FILES ${modules}/bandhpc.mod ${sources}/bandhpc.f90 TYPE INCLUDE)
  list(APPEND libraries bandhpc_fortran)
else()
  message(STATUS "Leaving out the Fortran module, which needs a Fortran compiler and MPI's Fortran bindings")
endif()

set_target_properties(${libraries} PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH TRUE)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/bandhpc)
install(TARGETS ${libraries} EXPORT bandhpcTargets)
install(EXPORT bandhpcTargets NAMESPACE bandhpc:: DESTINATION ${package_folder})
configure_package_config_file(${sources}/bandhpcConfig.cmake.in bandhpcConfig.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(bandhpcConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/bandhpcConfig.cmake ${PROJECT_BINARY_DIR}/bandhpcConfigVersion.cmake
  DESTINATION ${package_folder})

if(BANDHPC_EXAMPLES)
  enable_testing()
  add_subdirectory(bandhpc/examples/hosts)
endif()
