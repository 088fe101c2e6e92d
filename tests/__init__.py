import pytest

pytest.register_assert_rewrite("tests.sim.promises", "tests.support.site")
