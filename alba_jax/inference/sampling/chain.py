"""One chain's draws, as a compiled loop around NumPyro's No-U-Turn transition.

Trajectories use the likelihood in float32, which is about twice as fast. A Metropolis test with the
ratio of the exact density to that one then corrects each, so the chain's target is the exact
posterior (Christen and Fox, 2005). The two densities are so close that it seldom rejects.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.infer.hmc_util import (
    IntegratorState,
    build_tree,
    euclidean_kinetic_energy,
    velocity_verlet,
)

from alba_jax.inference.sampling.diagnostics import Draws
from alba_jax.inference.sampling.jumps import Ridges, jump
from alba_jax.inference.sampling.learning import Lesson, lesson
from alba_jax.inference.sampling.target import Target
from alba_jax.inference.sampling.transport import (
    Surrogate,
    Transported,
    residuals_after_move,
    transport,
)
from alba_jax.numerics.batch import zeros_like_shapes

MOST_DRAWS = 25
DEEPEST = 10
UNKNOWN_ENERGY = 1e30


class Tuning(NamedTuple):
    surrogate: Surrogate
    ridges: Ridges
    inverse_mass: Any
    step_size: Any


class Job(NamedTuple):
    """`depths` caps each row's tree."""

    position: Any
    key: Any
    count: Any
    depths: Any
    tuning: Tuning


class Trace(NamedTuple):
    """What warm-up learns from, with an axis for draws."""

    position: Any
    energy_slope: Any
    lesson: Lesson


class _Point(NamedTuple):
    state: IntegratorState
    moved: Transported
    prior_energy: Array
    stats: dict[str, Array]

    @property
    def rough_log_likelihood(self) -> Array:
        return self.prior_energy - self.moved.log_volume - self.state.potential_energy


def transported_energy(target: Target, surrogate: Surrogate, standard: Array) -> Array:
    moved = transport(target, surrogate, standard)
    return target.energy(moved.position) - moved.log_volume


@jax.jit
def _trajectory(
    rough: Target, tuning: Tuning, key: Array, start: IntegratorState, depth: Array
) -> _Point:
    """Depth 0 takes one step of length 0. That evaluates a new position without a second copy of
    the gradient to compile."""
    energy = functools.partial(transported_energy, rough, tuning.surrogate)
    momentum_key, tree_key = jax.random.split(key)
    tree = build_tree(
        velocity_verlet(energy, euclidean_kinetic_energy)[1],
        euclidean_kinetic_energy,
        start._replace(
            r=jax.random.normal(momentum_key, start.z.shape) / jnp.sqrt(tuning.inverse_mass),
            potential_energy=jnp.where(depth > 0, start.potential_energy, UNKNOWN_ENERGY),
        ),
        tuning.inverse_mass,
        jnp.where(depth > 0, tuning.step_size, 0),
        tree_key,
        max_tree_depth=(jnp.maximum(depth, 1), DEEPEST),
    )
    stats = {
        "energy": tree.z_proposal_energy,
        "acceptance_rate": tree.sum_accept_probs / tree.num_proposals,
        "diverging": tree.diverging,
        "n_steps": tree.num_proposals,
        "tree_depth": tree.depth,
        "step_size": tuning.step_size,
    }
    state = IntegratorState(tree.z_proposal, None, tree.z_proposal_pe, tree.z_proposal_grad)
    moved = transport(rough, tuning.surrogate, state.z)
    return _Point(state, moved, rough.prior_energy(moved.position), stats)


def run_chain(_: None, target: Target, job: Job) -> tuple[Draws, Trace]:
    """Row 0 only evaluates the start, and rows 1 to `count` are draws."""
    rough, (surrogate, ridges) = target.in_float32(), job.tuning[:2]
    key = jax.random.wrap_key_data(job.key, impl="threefry2x32")

    def transition(index: Array, point: _Point, exact: Array) -> tuple[_Point, Array]:
        jump_key, tree_key, test_key = jax.random.split(jax.random.fold_in(key, index), 3)
        jumps = jnp.where(index > 0, ridges.count, 0)
        position = point.moved.position
        subjects, exact = jump(target, ridges._replace(count=jumps), jump_key, position, exact)
        shift = jnp.where(
            jumps > 0, residuals_after_move(target, surrogate.frame, point.moved, subjects), 0
        )
        standard = point.state.z.at[-shift.size :].add(shift.ravel())

        def advance(turn: Array, points: tuple[_Point, _Point]) -> tuple[_Point, _Point]:
            depth = turn * job.depths[index]
            return points[1], _trajectory(rough, job.tuning, tree_key, points[1].state, depth)

        # After jumps, turn 0 evaluates where they landed.
        point = point._replace(state=point.state._replace(z=standard))
        old, new = lax.fori_loop(jnp.where(jumps > 0, 0, 1), 2, advance, (point, point))
        proposed = target.log_likelihoods(target.values(new.moved.position.subjects))
        gain = (proposed - exact).sum() - new.rough_log_likelihood + old.rough_log_likelihood
        accepted = (jnp.log(jax.random.uniform(test_key)) < gain) | (index == 0)
        return jax.tree.map(
            functools.partial(jnp.where, accepted),
            (new, proposed),
            (old._replace(stats=new.stats), exact),
        )

    def describe(point: _Point, exact: Array) -> tuple[Draws, Trace]:
        stats = point.stats | {"lp": exact.sum() - point.prior_energy}
        told = lesson(target, surrogate, point.moved, point.state.z_grad)
        trace = Trace(point.state.z, point.state.z_grad, told)
        return Draws(target.outcome(point.moved.position), stats), trace

    def add_row(index: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        where = transition(index, *carry[0])
        return where, jax.tree.map(
            lambda rows, x: rows.at[index].set(x), carry[1], describe(*where)
        )

    state = IntegratorState(job.position, None, 0 * job.position[0], 0 * job.position)
    blank = zeros_like_shapes(
        jax.eval_shape(_trajectory, rough, job.tuning, key, state, job.depths[0])
    )
    start = blank._replace(state=state), jnp.zeros_like(target.log_copies)
    rows = zeros_like_shapes(jax.eval_shape(describe, *start), MOST_DRAWS + 1)
    return lax.fori_loop(0, job.count + 1, add_row, (start, rows))[1]
