"""pytest loads this file in the process that prints, even when no test is named."""

import pytest


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Ends the run with one plain line."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        count = {kind: len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error")}
        reporter.write_line(f"{count['passed']} passed, {count['failed'] + count['error']} failed")
