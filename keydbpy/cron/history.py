"""A job's history as people see it: its latest runs, and the rows that its dossier has kept."""

from keydbpy.datatypes.job_rows import FAILED, SKIPPED, SUCCEEDED, Row, unpack_row
from keydbpy.datatypes.job_tally import Tally, latest_runs


def rows_of(tally: Tally) -> list[Row]:
    """Newest first."""
    rows = latest_runs(tally)
    dossier = tally.dossier
    if dossier is None:
        return rows
    kept = [unpack_row(row) for row in dossier.rows()]
    # A run may be in both, and the dossier says more about it.
    twins = {row.runs for row in kept if _is_run(row)}
    rows = [row for row in rows if not (_is_run(row) and row.runs in twins)]
    return sorted(rows + kept, key=_position, reverse=True)


def latest_run(
    tally: Tally, statuses: tuple[int, ...] = (SUCCEEDED, FAILED, SKIPPED)
) -> Row | None:
    """Of the latest ten. The dossier's row is preferred, as it can hold any duration."""
    run = next((row for row in latest_runs(tally) if row.status in statuses), None)
    if run is not None and tally.dossier is not None:
        for kept in map(unpack_row, tally.dossier.successes[:1] + tally.dossier.failures[:1]):
            if (kept.status, kept.runs) == (run.status, run.runs):
                return kept
    return run


def last_success(tally: Tally) -> int:
    """When the latest run that succeeded ended, or 0."""
    run = latest_run(tally, (SUCCEEDED,))
    if run is not None:
        return _end_of(run)
    return 0 if tally.dossier is None else tally.dossier.last_success


def failures_in_a_row(tally: Tally) -> int:
    dossier = tally.dossier
    return dossier.streak if dossier is not None and dossier.streak_at == tally.runs else 0


def has_reported(tally: Tally, secret: int, status: int) -> bool:
    """Whether the holder of a token has already said so."""
    dossier = tally.dossier
    if dossier is None or not secret:
        return False
    rows = dossier.successes if status == SUCCEEDED else dossier.failures
    return any(unpack_row(row).secret == secret for row in rows)


def _is_run(row: Row) -> bool:
    return row.status in (SUCCEEDED, FAILED)


def _end_of(row: Row) -> int:
    return row.started + row.microseconds // 1000


def _position(row: Row) -> tuple[int, bool, int]:
    return row.runs, not _is_run(row), _end_of(row)
