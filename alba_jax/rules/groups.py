"""The times by which all, or any, of a group have finished."""

import math

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from alba_jax.accumulators.finishing_time import FinishingTime, Logs
from alba_jax.numerics.batch import Shape, float_type
from alba_jax.numerics.fusion import kept_apart
from alba_jax.numerics.logspace import exp, expm1, log, log_complement, log_sum_exp, weighted_sum
from alba_jax.rules.members import Members


def product_rule(log_pdf: Array, log_factor: Array, counts: Array | None) -> tuple[Array, Array]:
    """Logs of a product over axis 0, and of its rate of change: product * sum(pdf / factor)."""
    log_product = weighted_sum(log_factor, counts)
    log_rates = log_pdf - jnp.where(log_factor == -jnp.inf, 0, log_factor)
    return log_product, log_product + log_sum_exp(log_rates, counts)


def one_minus_product(log_product: Array, log_rests: Array, counts: Array | None) -> Array:
    """log(1 - product), where each factor is 1 - rest.

    Once the product is within eps of 1, one minus it is the sum of the rests, to within eps. That
    sum is still known where it underflows.
    """
    near_one = log_product > -jnp.finfo(log_product.dtype).eps
    inside = jnp.where(near_one, -1, log_product)
    small = inside < math.log(0.5)
    direct = jnp.where(small, log_complement(exp(inside)), log(-expm1(inside)))
    return kept_apart(jnp.where(near_one, log_sum_exp(log_rests, counts), direct))


class AllOf(Members, FinishingTime):
    """The time of the last member. See `all_of`."""

    def logs(self, t: Array) -> Logs:
        members = self.member_logs(t)
        log_cdf, log_pdf = product_rule(members.pdf, members.cdf, self.counts)
        return Logs(log_pdf, log_cdf, one_minus_product(log_cdf, members.sf, self.counts))

    def draw(self, key: Array, shape: Shape) -> Array:
        def later(latest: Array, times: Array, present: Array) -> Array:
            return jnp.maximum(latest, jnp.where(present, times, 0).max(-1))

        return self.fold_draws(key, shape, later, jnp.zeros(shape, float_type(self)))


class AnyOf(Members, FinishingTime):
    """The time of the first member. See `any_of`."""

    def logs(self, t: Array) -> Logs:
        members = self.member_logs(t)
        log_sf, log_pdf = product_rule(members.pdf, members.sf, self.counts)
        return Logs(log_pdf, one_minus_product(log_sf, members.cdf, self.counts), log_sf)

    def draw(self, key: Array, shape: Shape) -> Array:
        def earlier(earliest: Array, times: Array, present: Array) -> Array:
            return jnp.minimum(earliest, jnp.where(present, times, jnp.inf).min(-1))

        return self.fold_draws(key, shape, earlier, jnp.full(shape, jnp.inf, float_type(self)))


def all_of(times: FinishingTime, axis: int = -1, counts: ArrayLike | None = None) -> FinishingTime:
    """The time by which all of `times` along `axis` have finished.

    `counts` broadcasts against `times`: 0 leaves a member out, and k stands for k independent
    copies of it. A group with no members has finished at time 0.
    """
    return AllOf(times, axis, counts)


def any_of(times: FinishingTime, axis: int = -1, counts: ArrayLike | None = None) -> FinishingTime:
    """The time by which any of `times` along `axis` has finished.

    `counts` is as in `all_of`. A group with no members never finishes.
    """
    return AnyOf(times, axis, counts)
