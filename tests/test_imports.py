from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others_even_for_types():
    graph = grimp.build_graph("asklater", cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
