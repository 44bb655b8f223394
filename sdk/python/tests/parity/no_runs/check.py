"""`disable_runs`."""

from parity.switches import check_which_routes_are_served  # noqa: F401
