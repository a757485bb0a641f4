"""The pytest plugin. It imports nothing and wraps no test, unless one has the mark."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pytest


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line(
        "markers",
        'peak_memory(limit, space="host"): fail if the test has more than this alive at once; '
        'the space "resident" is the RSS of the process',
    )


def pytest_runtest_makereport(item: "pytest.Item") -> None:
    """This first comes after a test's fixtures, which may have added the mark."""
    plugins = item.config.pluginmanager
    if not plugins.has_plugin("peakline-budgets") and item.get_closest_marker("peak_memory"):
        from . import _budgets

        plugins.register(_budgets, "peakline-budgets")
