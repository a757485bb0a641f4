import sys
import textwrap

import pytest


@pytest.fixture
def alone(harness):
    """Runs some source in a plain interpreter, which must end well. Returns the result."""

    def run(source, python=sys.executable, **options):
        result = harness.execute(
            python, harness.write("program.py", textwrap.dedent(source)), **options
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run
