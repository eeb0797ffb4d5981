"""Conversion of astropy's quantities, without importing astropy."""

from typing import Any

from unscatter.core.conversion import is_instance_of


def get_unit(data: Any) -> Any:
    """Return the unit of a quantity, or the first unit of an (x, y) pair of compatible ones."""
    if isinstance(data, tuple) and len(data) == 2:
        first, second = map(get_unit, data)
        is_shared = first is not None and second is not None and first.is_equivalent(second)
        return first if is_shared else None
    return data.unit if is_instance_of(data, "astropy.units", "Quantity") else None


def convert_to_unit(data: Any, unit: Any, name: str) -> Any:
    """Return a quantity, or a short sequence of them, as numbers in `unit`."""
    if isinstance(data, tuple | list) and len(data) <= 4:
        items = [convert_to_unit(item, unit, name) for item in data]
        return items if isinstance(data, list) else tuple(items)
    if (own_unit := get_unit(data)) is None:
        return data
    if unit is None or not own_unit.is_equivalent(unit):
        expected = "the data have no single unit" if unit is None else f"the data are in {unit}"
        raise ValueError(f"{name} is in {own_unit}, but {expected}; convert it to a number")
    return data.to_value(unit)


def convert_arguments(reference: Any, **arguments: Any) -> list[Any]:
    """Return the arguments as numbers in the unit of `reference`."""
    unit = get_unit(reference)
    return [convert_to_unit(value, unit, name) for name, value in arguments.items()]
