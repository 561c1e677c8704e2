"""One cluster is upgraded from each release while all of the scenarios go on in it."""
import pytest

import scenarios_output
import scenarios_state
import scenarios_tasks
from test_fetcher import site  # noqa: F401
from upgrading import RELEASES, Upgrade


@pytest.mark.parametrize("store", ["sqlite", "zookeeper"])
@pytest.mark.parametrize("version", RELEASES)
def test_an_upgrade_loses_nothing(private_machine, bare, request, monkeypatch, version, store):
    trio = request.getfixturevalue("trio") if store == "zookeeper" else None
    upgrade = Upgrade(bare, trio, request.getfixturevalue("site"), RELEASES[version], monkeypatch)
    # The comparisons are among the first, so at each stage they come before the others' changes.
    upgrade.play([*scenarios_state.scenarios(upgrade), *scenarios_tasks.scenarios(upgrade),
                  *scenarios_output.scenarios(upgrade)])
