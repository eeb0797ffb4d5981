"""Training targets from a frozen teacher, which lack the noise of unpredictable detail."""

from collections.abc import Callable

from torch import Tensor

_REPEAT_INTERVAL = 81  # distinct batches between two uses of one
_MAX_TEACHER_ERROR = 1.05  # over the student's, as mean squares


def get_batch_index(step: int, repeat_count: int) -> int:
    """Map steps to batches, so that each batch is used `repeat_count` times, far apart."""
    cycle_index, use_index = divmod(step, repeat_count)
    return cycle_index + (repeat_count - 1 - use_index) * _REPEAT_INTERVAL


class PredictionCache:
    """Keeps the teacher's prediction of each batch until `get_batch_index` is past it."""

    def __init__(self, repeat_count: int) -> None:
        self._capacity = 2 * (repeat_count - 1) * (_REPEAT_INTERVAL + 1)
        self._predictions: dict[bytes, Tensor] = {}

    def get_prediction(self, crop_variates: Tensor, predict: Callable[[], Tensor]) -> Tensor:
        """Return the prediction for the batch that `crop_variates` identifies."""
        if not self._capacity:
            return predict()
        key = crop_variates.cpu().numpy().tobytes()
        if key not in self._predictions:
            if len(self._predictions) == self._capacity:
                del self._predictions[next(iter(self._predictions))]
            self._predictions[key] = predict()
        return self._predictions[key]


def blend_targets(
    target: Tensor, teacher_image: Tensor, image: Tensor, mask: Tensor, teacher_weight: float
) -> Tensor:
    """Move `target` towards `teacher_image`, except in crops where `image` is more accurate."""
    teacher_error, student_error = (
        ((each - target).square() * mask).sum((1, 2, 3), keepdim=True)
        for each in (teacher_image, image)
    )
    is_useful = teacher_error <= _MAX_TEACHER_ERROR * student_error
    return target.lerp(teacher_image, teacher_weight).where(is_useful, target)
