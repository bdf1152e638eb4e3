"""Dividing orders by date, so that a policy is always judged on later days than it learnt from."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Tree
from jaxrl.envs.saoe.market import Market, format_date
from jaxrl.envs.saoe.orders import Order, check_orders, completed


class Fold(NamedTuple):
    """Three batches of orders, in this order in time."""

    train: Order
    validation: Order
    test: Order


def split_by_date(
    orders: Order,
    market: Market,
    validation: float = 0.15,
    test: float = 0.2,
    *,
    validation_from: str | None = None,
    test_from: str | None = None,
) -> tuple[Order, Order, Order]:
    """Training, validation and test orders, in that order in time, with no date in two of them.

    `validation` and `test` are shares of the distinct dates; each gets at least one. A first date,
    written as 2024-06-28, takes the place of its share.
    """
    check_orders(orders, market, batch=True)
    check_number("validation", validation, high=1)
    check_number("test", test, high=1)
    orders = jax.tree.map(np.array, completed(orders, market))
    dates, rank = np.unique(dates_of(orders, market), return_inverse=True)

    def first(date: str | None, share: float, end: int) -> int:
        if date is None:
            return end - max(1, round(share * len(dates)))
        return int(np.searchsorted(dates, date_number(date)))

    tested = first(test_from, test, len(dates))
    validated = first(validation_from, validation, tested)
    for name, count in (
        ("the test", len(dates) - tested),
        ("validation", tested - validated),
        ("training", validated),
    ):
        if count < 1:
            remedy = "other first dates" if validation_from or test_from else "smaller shares"
            raise InputError(
                f"the orders fall on {len(dates)} dates, from {format_date(int(dates[0]))} to "
                f"{format_date(int(dates[-1]))}, which leaves none for {name}; give more days, "
                f"or {remedy}"
            )
    part = np.digitize(rank, (validated, tested))
    return jax.device_put((orders[part == 0], orders[part == 1], orders[part == 2]))


def walk_forward(first: Fold, market: Market, count: int) -> list[Fold]:
    """`count` folds, each tested on the next part of `first`'s test dates.

    Each validates on as many dates as `first`, just before its own, and trains on all earlier ones.
    """
    tested, validated = (np.unique(dates_of(x, market)) for x in (first.test, first.validation))
    check_count("folds, which need a test date each,", count, high=len(tested))
    if count == 1:
        return [first]
    if dates_of(first.train, market).max() >= validated[0] or validated[-1] >= tested[0]:
        raise InputError("folds need the training, validation and test orders to follow each other")
    orders = joined(*first)
    dates = dates_of(orders, market)
    every, folds = np.unique(dates), []
    for block in np.array_split(tested, count):
        start = every[np.searchsorted(every, block[0]) - len(validated)]
        part = np.digitize(dates, (start, block[0], block[-1] + 1))
        folds.append(Fold(*(orders[part == number] for number in range(3))))
    return folds


def between_dates(orders: Order, market: Market, first: str | None, last: str | None) -> Order:
    dates = dates_of(orders, market)
    kept = (dates >= date_number(first or "0001-01-01")) & (
        dates <= date_number(last or "9999-12-31")
    )
    if not kept.any():
        raise InputError("no order lies between --first-date and --last-date")
    return jax.device_put(jax.device_get(orders)[kept])


def joined(*batches: Tree) -> Tree:
    """Batches of orders, or their backtests, as one."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)


def stacked(batches: Sequence[Order]) -> Order:
    """Batches of any sizes as leaves `[batches, orders]`, each repeated to fill its row.

    A row holds eight repeats or more, so a last, partial one hardly favours its orders in a draw.
    """
    sizes = {len(batch.day) for batch in batches}
    size = max(sizes) * (1 if len(sizes) == 1 else 8)
    return jax.tree.map(lambda *parts: np.stack([np.resize(x, size) for x in parts]), *batches)


def dates_of(orders: Order, market: Market) -> np.ndarray:
    return np.asarray(market.date)[np.asarray(orders.day)]


def date_number(date: object) -> int:
    """A date, or text such as 2024-06-28, as yyyymmdd."""
    try:
        day = date if isinstance(date, datetime.date) else datetime.date.fromisoformat(str(date))
    except ValueError:
        raise InputError(f"{date!r} is not a date such as 2024-06-28") from None
    return 10_000 * day.year + 100 * day.month + day.day
