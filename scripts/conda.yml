channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14
  - pip
  - mpich
  - mpi4py
  - petsc4py
  - petsc=*=*real*
  - libblas=*=*openblas  # the solver's default, BLIS, runs at half the speed
  - numpy
  - scipy
  - h5py
  - cmake
  - make
  - c-compiler
  - cxx-compiler
  - fortran-compiler  # MPICH's Fortran modules can be read only by conda-forge's gfortran
