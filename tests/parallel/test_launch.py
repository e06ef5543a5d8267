"""Launches that MPI and the launcher disagree about."""

import sys
from types import SimpleNamespace

import pytest
from launch import run_script

from bandhpc.core.errors import InputError
from bandhpc.parallel.launch import refuse_split_launch, world


@pytest.fixture
def lone_world(monkeypatch, no_launcher):
    comm = SimpleNamespace(Get_size=lambda: 1)
    mpi = SimpleNamespace(COMM_WORLD=comm, get_vendor=lambda: ("MPICH", (4, 2, 0)))
    monkeypatch.setitem(sys.modules, "mpi4py", SimpleNamespace(MPI=mpi))
    return comm


@pytest.mark.parametrize("variable", ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_tasks_in_separate_worlds_are_refused(lone_world, monkeypatch, variable):
    monkeypatch.setenv(variable, "4")
    with pytest.raises(InputError, match=f"{variable}=4.*MPICH.*--mpi=pmi2"):
        refuse_split_launch(lone_world)


@pytest.mark.parametrize(
    "variables", [{}, {"SLURM_NTASKS": "4"}, {"PMI_SIZE": "1", "SLURM_STEP_NUM_TASKS": "4"}, {"PMI_SIZE": ""}]
)
def test_a_launch_of_one_task_is_accepted(lone_world, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    refuse_split_launch(world())


@pytest.mark.mpi
def test_one_rank_of_a_healthy_world_is_accepted(comm):
    from mpi4py import MPI

    assert world() == MPI.COMM_WORLD
    refuse_split_launch(comm)
    refuse_split_launch(MPI.COMM_SELF)


def test_without_an_mpi_library_only_a_launched_process_is_refused(tmp_path):
    source = """
        import os, sys
        from bandhpc.core.errors import InputError
        from bandhpc.parallel.launch import world

        class NoLibrary:
            def find_spec(self, name, *_):
                if name == "mpi4py.MPI":
                    raise RuntimeError("cannot load MPI library")

        sys.meta_path.insert(0, NoLibrary())
        print(world())
        os.environ["PMI_SIZE"] = "2"
        try:
            world()
        except InputError as error:
            print(error)
    """
    alone, launched = run_script(None, source, tmp_path).stdout.splitlines()
    assert alone == "None"
    assert "PMI_SIZE=2" in launched and "bandhpc[mpich]" in launched
