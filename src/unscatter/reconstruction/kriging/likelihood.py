"""The restricted likelihood of a covariance, summed over blocks of samples."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.matern import MaternCorrelation
from unscatter.reconstruction.kriging.system import KrigingSystem, pack_triangle
from unscatter.reconstruction.sample_groups import get_weights

_MIN_SILL = 1e-30  # for blocks of equal values


class Parameters(NamedTuple):
    """A covariance apart from its sill, in the coordinates in which it is optimized."""

    log_range: float
    axial_anisotropy: float
    diagonal_anisotropy: float
    log_smoothness: float
    log_nugget: float  # of a sample of weight 1, relative to the sill

    def compute_metric(self) -> tuple[Array, Array]:
        """Return (a, b, c), and its (3, 3) derivatives by the first three parameters.

        An offset (x, y) has the squared distance a x^2 + 2 b x y + c y^2, in ranges.
        """
        axial, diagonal = self.axial_anisotropy, self.diagonal_anisotropy
        mean = np.sqrt(1 + axial**2 + diagonal**2)  # gives a determinant of 1 at unit range
        metric = np.array([mean + axial, diagonal, mean - axial])
        by_axial = axial / mean + 1, 0, axial / mean - 1
        by_diagonal = diagonal / mean, 1, diagonal / mean
        scale = np.exp(-2 * self.log_range)
        return scale * metric, scale * np.array([-2 * metric, by_axial, by_diagonal])


class Block:
    """Samples of one channel, with the products of their offsets in packed storage."""

    def __init__(self, samples: Samples) -> None:
        self.samples, self.variances = samples, 1 / get_weights(samples)
        dx, dy = (pack_triangle((axis[:, None] - axis).T) for axis in samples.xy.T)
        self.offset_products = dx * dx, 2 * dx * dy, dy * dy


class _BlockSolution:
    """One block's covariance K at unit sill, with precision P and coefficients a."""

    def __init__(self, block: Block, parameters: Parameters) -> None:
        (a, b, c), self._metric_derivatives = parameters.compute_metric()
        self._offset_products = xx, xy, yy = block.offset_products
        self._squares = (a * xx + b * xy + c * yy).clip(min=1e-100)
        self._correlation = MaternCorrelation(self._squares, np.exp(parameters.log_smoothness))
        self._nuggets = np.exp(parameters.log_nugget) * block.variances
        self.system = KrigingSystem(
            self._correlation.evaluate(), self._nuggets, block.samples.values
        )

    def differentiate(self) -> Array:
        """Return the (7, 5) rows trace(P K_i), a K_i a and a K_i P K_j a, for derivatives K_i."""
        by_square, by_smoothness = self._correlation.differentiate()
        by_square /= self._squares
        precision, coefficients = self.system.compute_precision(), self.system.coefficients[:, 0]
        packed_precision, count = pack_triangle(precision), len(coefficients)
        traces, products = [], []
        for packed in (*(by_square * part for part in self._offset_products), by_smoothness):
            traces.append(2 * (packed_precision @ packed))  # the diagonal of `packed` is zero
            products.append(blas.dspmv(count, 1.0, packed, coefficients, lower=True))
        jacobian = np.eye(5)
        jacobian[:3, :3] = self._metric_derivatives
        rows = jacobian @ [*products, self._nuggets * coefficients]
        information = rows @ blas.dsymm(1.0, precision, rows.T, lower=True)
        trace_row = jacobian @ [*traces, precision.diagonal() @ self._nuggets]
        return np.vstack([trace_row, rows @ coefficients, information])


class Deviance:
    """Minus twice the log likelihood at the best sill, for which the nugget is at least `noise`.

    The blocks are treated as independent, each with its own mean.
    """

    def __init__(self, blocks: list[Block], parameters: Parameters) -> None:
        self._solutions = [_BlockSolution(block, parameters) for block in blocks]
        systems = [solution.system for solution in self._solutions]
        self._count = sum(len(block.variances) - 1 for block in blocks)
        self._norm = sum(np.square(system.whitened_residuals).sum() for system in systems)
        self._free_sill = max(self._norm / max(self._count, 1), _MIN_SILL)
        min_sill = blocks[0].samples.noise ** 2 / np.exp(parameters.log_nugget)
        self.sill = max(self._free_sill, min_sill)
        log_determinant = sum(system.compute_log_determinant() for system in systems)
        self.value = self._count * np.log(self.sill) + log_determinant + self._norm / self.sill

    def differentiate(self) -> tuple[Array, Array]:
        """Return the gradient, and the average of the observed and the expected Hessian."""
        terms = np.sum([solution.differentiate() for solution in self._solutions], axis=0)
        traces, forms, information = terms[0], terms[1], terms[2:]
        norm, sill = self._norm, self.sill
        # The derivative of the log sill by the parameters, at the optimum or along the constraint.
        slope = -np.eye(5)[-1] if sill > self._free_sill else -forms / max(norm, _MIN_SILL)
        coupling = np.outer(forms, slope)
        hessian = (information + coupling + coupling.T + norm * np.outer(slope, slope)) / sill
        return traces - forms / sill + (self._count - norm / sill) * slope, hessian
