"""The plans, no-op tools and databases that the runtime's benchmarks share."""

import uuid
from contextlib import contextmanager

from acm_runtime import capability


@capability
def step(n: int) -> dict[str, int]:
    return {"n": n}


@capability(name="step")
async def async_step(n: int) -> dict[str, int]:
    return {"n": n}


def chain(size):
    """Each task binds its input from the one before."""
    tasks = [{"id": "t0", "capability": "step", "input": {"n": 0}}]
    tasks += [{"id": f"t{n}", "capability": "step", "input": {"n": f"${{outputs.t{n - 1}.n}}"}} for n in range(1, size)]
    return {"tasks": tasks, "edges": [{"from": f"t{n - 1}", "to": f"t{n}"} for n in range(1, size)]}


def fan_out(size):
    return {"tasks": [{"id": f"t{n}", "capability": "step", "input": {"n": n}} for n in range(size)]}


def for_each(size):
    """One task with as many items."""
    task = {"id": "t0", "capability": "step", "forEach": "${params.items}", "input": {"n": "${item}"}}
    return {"tasks": [task], "parameters": {"items": {"type": "array", "default": [*range(size)]}}}


SHAPES = {"chain": chain, "fan-out": fan_out, "forEach": for_each}


@contextmanager
def new_database(url):
    """The URL of an empty PostgreSQL database beside this one."""
    import psycopg

    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{url.rpartition('/')[0]}/{name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
