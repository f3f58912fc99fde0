"""The package's shape. The order of its layers is import-linter's to check."""

from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import affect


def test_the_root_has_at_most_eight_files():
    assert len(list(Path(affect.__file__).parent.glob("*.py"))) <= 8


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("affect", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "affect.errors" in imports["affect.config"]
    # A cycle raises an error that names its modules.
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
